//! Loads the models that the flags ask for.

use std::path::PathBuf;
use std::time::Duration;

use ear_pipeline::{Answerer, AnswererSetup};

use crate::cli::{EngineChoice, ModelOptions};

/// Blocks, and downloads what is not cached. `kv_disk` is a folder for documents' KV, and its size in bytes.
pub fn load(options: &ModelOptions, kv_disk: Option<(PathBuf, u64)>) -> anyhow::Result<Answerer> {
    let mut setup = AnswererSetup::default();
    setup.model = options.model.clone();
    setup.engine = match options.engine {
        EngineChoice::Auto => ear_pipeline::EngineChoice::Auto,
        EngineChoice::Mistralrs => ear_pipeline::EngineChoice::Mistralrs,
        EngineChoice::Native => ear_pipeline::EngineChoice::Native,
        EngineChoice::Remote => ear_pipeline::EngineChoice::Remote,
    };
    setup.remote.url = options.remote_url.clone();
    setup.remote.model = options.remote_model.clone();
    setup.remote.kind = options.remote_kind;
    setup.remote.timeout = Duration::from_secs(options.remote_timeout);
    setup.adapter = options.adapter.clone();
    setup.judge = options.judge.clone();
    setup.judge_model = options.judge_model.clone();
    setup.precision = options.precision.0;
    setup.native.has_int8_kv = options.kv_precision == "int8";
    setup.read_budget = options.read_budget.map(usize::from);
    setup.embedder = options.embedder.clone();
    setup.picker = options.picker.clone();
    setup.native.max_context = options.max_context.map(usize::from);
    setup.native.max_batch = options.max_batch.map_or(setup.native.max_batch, usize::from);
    setup.native.threads = options.threads.map_or(0, usize::from);
    setup.native.kv_memory = options.kv_memory.map(|mebibytes| (mebibytes as usize) << 20);
    setup.native.kv_disk = kv_disk;
    Ok(Answerer::load(&setup)?.with_checker(options.checker.as_deref())?)
}
