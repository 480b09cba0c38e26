//! Checkpoints as the Hugging Face hub lays them out, their tokenizer and chat template, and the
//! transformer that runs them.

mod backend;
mod chat_template;
mod checkpoint;
mod config;
mod device;
mod error;
mod hub;
mod kernels;
mod tokenizer;
mod tokenizer_file;
mod transformer;
mod weights;

pub use backend::{Backend, LayerKv, Plain, Precision, Tuned};
pub use chat_template::{ChatTemplate, Rendering};
pub use checkpoint::Checkpoint;
pub use config::{Architecture, ModelConfig};
pub use device::{free_memory, gpu};
pub use error::ModelError;
pub use hub::fetch_data_file;
pub use tokenizer::ModelTokenizer;
pub use transformer::{Adapter, KvCache, Segment, Transformer, Weights};
pub use weights::StoredTensor;
