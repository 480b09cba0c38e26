//! Checkpoints as the Hugging Face hub lays them out: finding and checking them, their
//! tokenizer and their chat template.

mod chat_template;
mod checkpoint;
mod config;
mod error;
mod hub;
mod tokenizer;
mod tokenizer_file;
mod weights;

pub use chat_template::{ChatTemplate, Rendering};
pub use checkpoint::Checkpoint;
pub use config::{Architecture, ModelConfig};
pub use error::ModelError;
pub use tokenizer::ModelTokenizer;
pub use weights::StoredTensor;
