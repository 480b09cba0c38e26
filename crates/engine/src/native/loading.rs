//! Loads a checkpoint into the native engine, sized for the device.

use std::path::PathBuf;

use ear_model::{Adapter, Backend, BackendUser, Differentiable, ModelConfig, ModelFiles, Precision, Transformer};

use super::NativeEngine;
use super::batcher::Batcher;
use super::disk::Disk;
use super::prefix_cache::{PrefixCache, SLACK};
use crate::{Engine, EngineError, EngineInfo, KvMemory, checked, wanted_context};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NativeOptions {
    pub adapter: Option<Adapter>,
    pub precision: Precision,
    pub max_context: Option<usize>,
    /// How many generations run in one batch.
    pub max_batch: usize,
    /// 0 takes every core.
    pub threads: usize,
    /// Bytes for the KV of running generations and cached documents; else half of what is free after loading.
    pub kv_memory: Option<usize>,
    /// A folder for documents' KV, and the most bytes in it.
    pub kv_disk: Option<(PathBuf, u64)>,
}

impl Default for NativeOptions {
    fn default() -> Self {
        Self {
            adapter: None,
            precision: Precision::Bf16,
            max_context: None,
            max_batch: 8,
            threads: 0,
            kv_memory: None,
            kv_disk: None,
        }
    }
}

/// On the GPU if there is one, and else on the tuned CPU kernels.
pub fn load_native(files: &ModelFiles, options: &NativeOptions) -> Result<Box<dyn Engine>, EngineError> {
    struct Loading<'a>(&'a ModelFiles, &'a NativeOptions);
    impl BackendUser for Loading<'_> {
        type Output = Result<Box<dyn Engine>, EngineError>;

        fn run<B: Differentiable>(self, backend: B) -> Self::Output {
            load_native_on(backend, self.0, self.1)
        }
    }
    ear_model::on_best_backend(&files.config, options.precision, Loading(files, options))
        .map_err(|error| EngineError::Load(error.to_string()))?
}

pub fn load_native_on<B: Backend>(
    backend: B,
    files: &ModelFiles,
    options: &NativeOptions,
) -> Result<Box<dyn Engine>, EngineError> {
    let failed = |error: &dyn std::fmt::Display| EngineError::Load(error.to_string());
    let context = wanted_context(&files.config, options.max_context)?;
    check_weights_fit(files, options.precision, ear_model::free_memory(backend.device()))?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(options.threads).build().map_err(|error| failed(&error))?;
    let model = pool.install(|| Transformer::load(backend, files, options.adapter.as_ref()));
    let model = model.map_err(|error| failed(&error))?;

    let (device, empty) = (model.backend().device(), model.new_kv());
    let free = ear_model::free_memory(device).saturating_sub(working_bytes(model.config(), options.max_batch));
    let (bytes, bytes_per_token) = (options.kv_memory.unwrap_or(free / 2), empty.bytes_per_token());
    let info = EngineInfo {
        name: "native",
        on_gpu: !device.is_cpu(),
        context,
        concurrency: options.max_batch,
        vocabulary_size: model.config().vocabulary_size,
        has_logits: true,
        memory: Some(KvMemory { bytes, bytes_per_token, slack: SLACK }),
    };
    let open = |(folder, limit): &(PathBuf, u64)| {
        Disk::open(folder, *limit).map_err(|error| failed(&format!("cannot create {}: {error}", folder.display())))
    };
    let engine = NativeEngine {
        info,
        fingerprint: model.fingerprint().to_owned(),
        empty,
        memory: PrefixCache::new(bytes / bytes_per_token),
        disk: options.kv_disk.as_ref().map(open).transpose()?,
        batcher: Batcher::start(model, pool),
    };
    // Finds damaged weights at start, not in the first user's request.
    let tried =
        engine.batcher.slot().step(engine.empty.clone(), &[0, 0], 1).and_then(|(_, rows)| checked(rows.concat()));
    tried.map_err(|error| failed(&error))?;
    Ok(Box::new(engine))
}

fn check_weights_fit(files: &ModelFiles, precision: Precision, free: usize) -> Result<(), EngineError> {
    let values: usize = files.tensors.values().map(|tensor| tensor.shape.iter().product::<usize>()).sum();
    let needed = values * precision.bytes_per_weight();
    if needed > free {
        let (name, needed, free) = (precision.name(), needed >> 20, free >> 20);
        return Err(EngineError::Load(format!("its weights need {needed} MiB in {name}, and {free} MiB are free")));
    }
    Ok(())
}

/// A generous bound on what one batch holds besides the KV: a few f32 rows a token, each as wide as an MLP.
fn working_bytes(config: &ModelConfig, max_batch: usize) -> usize {
    let tokens = super::CPU_CHUNK + max_batch * super::SHORT_CHUNK;
    tokens * 32 * config.hidden_size * size_of::<f32>()
}
