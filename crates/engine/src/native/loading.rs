//! Loads a checkpoint into the native engine, sized for the device.

use std::path::PathBuf;
use std::sync::Arc;

use ear_model::{Adapter, Backend, BackendUser, Differentiable, ModelConfig, ModelFiles, Precision, Transformer};
use rayon::ThreadPool;

use super::NativeEngine;
use super::batcher::Batcher;
use super::disk::Disk;
use super::kv_pool::{KvPool, SLACK};
use super::kv_size;
use super::seats::Chunks;
use crate::{Engine, EngineError, EngineInfo, KvMemory, checked, wanted_context};

/// A sequence's own recurrent state, and the snapshots after its instructions, its documents and its question.
const STATES_A_SEQUENCE: usize = 4;

/// What another adapter on an engine's base is for.
#[derive(Clone, Copy)]
pub enum Companion {
    /// It takes the requests that the engine takes.
    Writer,
    /// The engine's generations wait for it, so it never waits for them. It takes up to so many tokens.
    Judge(usize),
}

/// Makes an engine that shares another's weights, threads and memory for KV. It saves nothing to disk.
pub type SharedBase = Arc<dyn Fn(&Adapter, Companion) -> Result<Box<dyn Engine>, EngineError> + Send + Sync>;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NativeOptions {
    pub adapter: Option<Adapter>,
    pub precision: Precision,
    /// Whether keys and values take 8 bits. They also do on a GPU that needs it.
    pub has_int8_kv: bool,
    pub max_context: Option<usize>,
    /// How many generations run in one batch. The default's activations fit in the memory kept spare beside a GPU's KV.
    pub max_batch: usize,
    /// 0 takes every core.
    pub threads: usize,
    /// Bytes for the KV of running generations and cached documents. By default it goes by what is free after loading.
    pub kv_memory: Option<usize>,
    /// A folder for documents' KV, and the most bytes in it.
    pub kv_disk: Option<(PathBuf, u64)>,
}

impl Default for NativeOptions {
    fn default() -> Self {
        Self {
            adapter: None,
            precision: Precision::Bf16,
            has_int8_kv: false,
            max_context: None,
            max_batch: 16,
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
    let on_backend = if kv_size::takes_int8_kv(files, options) {
        ear_model::on_backend_with_int8_kv
    } else {
        ear_model::on_best_backend
    };
    on_backend(&files.config, options.precision, Loading(files, options)).map_err(failed)?
}

pub fn load_native_on<B: Backend>(
    backend: B,
    files: &ModelFiles,
    options: &NativeOptions,
) -> Result<Box<dyn Engine>, EngineError> {
    let mut files = files.clone();
    files.config = files.config.for_context(options.max_context.unwrap_or(0)).map_err(failed)?;
    let context = wanted_context(&files.config, options.max_context)?;
    // Mapped weights count as free memory, since the system could drop them.
    let (needed, free) = (options.precision.weight_bytes(&files), ear_model::free_memory(backend.device()));
    if needed > free {
        let (name, needed, free) = (options.precision.name(), needed >> 20, free >> 20);
        return Err(failed(format!("its weights need {needed} MiB in {name}, and {free} MiB are free")));
    }
    let threads = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(options.threads).build().map_err(failed)?);
    let model =
        Arc::new(threads.install(|| Transformer::load(backend, &files, options.adapter.as_ref())).map_err(failed)?);

    let (device, empty) = (model.backend().device(), model.new_kv());
    let free = ear_model::free_memory(device)
        .min(free - needed)
        .saturating_sub(working_bytes(model.config(), options.max_batch));
    let bytes_per_token = empty.bytes_per_token();
    let bytes = options.kv_memory.unwrap_or(kv_size::default_bytes(free, !device.is_cpu(), context, bytes_per_token));
    let slack = SLACK + (STATES_A_SEQUENCE * empty.state_bytes()).div_ceil(bytes_per_token);
    let info = EngineInfo {
        name: "native",
        on_gpu: !device.is_cpu(),
        context,
        concurrency: options.max_batch,
        vocabulary_size: model.config().vocabulary_size,
        has_logits: true,
        memory: Some(KvMemory { bytes, bytes_per_token, slack }),
    };
    let open = |(folder, limit): &(PathBuf, u64)| {
        Disk::open(folder, *limit)
            .map(Arc::new)
            .map_err(|error| failed(format!("cannot create {}: {error}", folder.display())))
    };
    let (disk, memory) =
        (options.kv_disk.as_ref().map(open).transpose()?, Arc::new(KvPool::new(bytes / bytes_per_token, slack)));
    let engine = start(&model, &threads, &memory, info)?;
    let base: SharedBase = Arc::new(move |adapter, companion| {
        let model = Arc::new(threads.install(|| model.with_adapter(&files, adapter)).map_err(failed)?);
        let info = EngineInfo { vocabulary_size: model.config().vocabulary_size, ..info };
        let (info, is_urgent) = match companion {
            Companion::Writer => (info, false),
            Companion::Judge(tokens) => {
                (EngineInfo { context: tokens.min(files.config.positions), memory: None, ..info }, true)
            }
        };
        Ok(Box::new(NativeEngine { is_urgent, ..start(&model, &threads, &memory, info)? }))
    });
    Ok(Box::new(NativeEngine { disk, base: Some(base), ..engine }))
}

fn start<B: Backend>(
    model: &Arc<Transformer<B>>,
    threads: &Arc<ThreadPool>,
    memory: &Arc<KvPool<B::Kv>>,
    info: EngineInfo,
) -> Result<NativeEngine<B::Kv>, EngineError> {
    let (batcher, empty) = (Batcher::start(model.clone(), threads.clone()), model.new_kv());
    // Finds damaged weights at start, not in the first user's request.
    batcher.slot(true).step(empty.clone(), &[0, 0], 1).and_then(|(_, rows)| checked(rows.concat())).map_err(failed)?;
    let (fingerprint, memory) = (model.fingerprint().to_owned(), memory.clone());
    Ok(NativeEngine { info, fingerprint, empty, batcher, memory, is_urgent: false, disk: None, base: None })
}

fn failed(error: impl std::fmt::Display) -> EngineError {
    EngineError::Load(error.to_string())
}

/// A generous bound on what one batch holds besides the KV: a few f32 rows a token, each as wide as an MLP.
fn working_bytes(config: &ModelConfig, max_batch: usize) -> usize {
    // A GPU's longer steps are paid from its spare memory.
    let Chunks { long, short, .. } = Chunks::on(false);
    let tokens = long + max_batch * short;
    tokens * 32 * config.hidden_size * size_of::<f32>()
}
