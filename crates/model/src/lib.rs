//! Checkpoints as the Hugging Face hub lays them out, their tokenizer and chat template, and the
//! transformer and the encoders that run and train them.

mod assets;
mod backend;
mod chat_template;
mod config;
mod device;
mod encoder;
mod error;
mod gguf;
mod hub;
mod kernels;
mod model_files;
mod tokenizer;
mod tokenizer_file;
mod transformer;
mod weights;

pub use backend::{
    Accuracy, Backend, BackendUser, CandleBackend, CpuBackend, Differentiable, LayerKv, Precision, PrecisionChoice,
    gpu_has_kernels, on_backend_with_int8_kv, on_best_backend,
};
pub use chat_template::{ChatTemplate, Rendering};
pub use config::{Architecture, ModelConfig};
pub use device::{free_memory, gpu, total_main_memory};
pub use encoder::{
    CrossEncoder, CrossEncoderBase, CrossEncoderGradients, Embedder, EntailmentModel, ScoredPair, TrainingCrossEncoder,
};
pub use error::ModelError;
pub use hub::{cache_folder, fetch_data_file};
pub use model_files::ModelFiles;
pub use tokenizer::ModelTokenizer;
pub use transformer::{Adapter, KvCache, Segment, Transformer, WeightSource, training};
pub use weights::StoredTensor;
