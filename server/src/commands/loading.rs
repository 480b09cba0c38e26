//! Loads the model that the flags ask for.

use std::path::PathBuf;
use std::time::Duration;

use ear_engine::{Model, ModelSetup};

use crate::cli::{EngineChoice, ModelOptions};

/// Blocks, and downloads what is not cached. `kv_disk` is a folder for documents' KV, and its size in bytes.
pub fn load(options: &ModelOptions, kv_disk: Option<(PathBuf, u64)>) -> anyhow::Result<Model> {
    let mut setup = ModelSetup::default();
    setup.model = options.model.clone();
    setup.engine = match options.engine {
        EngineChoice::Auto => ear_engine::EngineChoice::Auto,
        EngineChoice::Mistralrs => ear_engine::EngineChoice::Mistralrs,
        EngineChoice::Native => ear_engine::EngineChoice::Native,
        EngineChoice::Remote => ear_engine::EngineChoice::Remote,
    };
    setup.remote.url = options.remote_url.clone();
    setup.remote.model = options.remote_model.clone();
    setup.remote.kind = options.remote_kind;
    setup.remote.timeout = Duration::from_secs(options.remote_timeout);
    setup.adapter = options.adapter.clone();
    setup.judge = options.judge.clone();
    setup.judge_model = options.judge_model.clone();
    setup.precision = options.precision;
    setup.read_budget = options.read_budget.map(usize::from);
    setup.word_matching = options.word_matching;
    setup.native.max_context = options.max_context.map(usize::from);
    setup.native.max_batch = options.max_batch.into();
    setup.native.threads = options.threads.map_or(0, usize::from);
    setup.native.kv_memory = options.kv_memory.map(|mebibytes| (mebibytes as usize) << 20);
    setup.native.kv_disk = kv_disk;
    Ok(Model::load(&setup)?)
}
