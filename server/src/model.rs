//! Chooses and loads the model.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use ear_core::Tokenizer;
use ear_engine::{Engine, Framing, NativeOptions};
use ear_model::{Adapter, ChatTemplate, Checkpoint, ModelError, ModelTokenizer, Precision};

use crate::cli::{EngineChoice, ModelOptions};

const GPU_MODEL: &str = "Qwen/Qwen3-4B-Instruct-2507";
const CPU_MODEL: &str = "Qwen/Qwen3-0.6B";
const FALLBACK_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

/// What a CPU reads in well under a minute.
const CPU_READ_BUDGET: usize = 2048;

pub struct Model {
    pub name: String,
    pub tokenizer: ModelTokenizer,
    pub framing: Framing,
    pub engine: Box<dyn Engine>,
    pub read_budget: usize,
}

impl Model {
    /// Blocks, and downloads what is not cached. `kv_disk` is a folder for documents' KV, and its size in bytes.
    pub fn load(options: &ModelOptions, kv_disk: Option<(PathBuf, u64)>) -> anyhow::Result<Self> {
        let mut native = NativeOptions::default();
        let adapter = options.adapter.as_deref().filter(|&folder| folder != Path::new("none"));
        native.adapter = adapter.map(Adapter::open).transpose().context("cannot load the adapter")?;
        native.precision = options.precision.unwrap_or(Precision::Bf16);
        native.max_context = options.max_context.map(usize::from);
        native.max_batch = options.max_batch.into();
        native.threads = options.threads.map_or(0, usize::from);
        native.kv_memory = options.kv_memory.map(|mebibytes| (mebibytes as usize) << 20);
        native.kv_disk = kv_disk;

        let default = if ear_model::gpu().is_some() { GPU_MODEL } else { CPU_MODEL };
        let mut name = options.model.as_deref().unwrap_or(default);
        let mut checkpoint = Checkpoint::open(name);
        if let (None, Err(ModelError::Unavailable(cause))) = (&options.model, &checkpoint) {
            tracing::warn!("{name} is not available ({cause}); taking {FALLBACK_MODEL} instead");
            name = FALLBACK_MODEL;
            checkpoint = Checkpoint::open(name);
        }
        let name = adapter.map_or(name.to_owned(), |adapter| format!("{name} + {}", adapter.display()));
        let start = |checkpoint| Self::start(&name, &checkpoint, options, &native);
        checkpoint.map_err(anyhow::Error::from).and_then(start).with_context(|| format!("cannot load the model {name}"))
    }

    fn start(
        name: &str,
        checkpoint: &Checkpoint,
        options: &ModelOptions,
        native: &NativeOptions,
    ) -> anyhow::Result<Self> {
        let tokenizer = ModelTokenizer::of(checkpoint, native.adapter.as_ref())?;
        let framing = Framing::new(&ChatTemplate::read(&checkpoint.folder)?, &tokenizer)?;
        let engine = start_engine(checkpoint, &tokenizer, options, native)?;
        let (info, tokens) = (engine.info(), tokenizer.vocabulary().tokens().len());
        ensure!(
            tokens <= info.vocabulary_size,
            "the tokenizer has {tokens} tokens, but the model has {}",
            info.vocabulary_size
        );

        let by_hardware = if info.on_gpu { info.context } else { CPU_READ_BUDGET };
        let read_budget = options.read_budget.map_or(by_hardware, usize::from).min(info.longest_job());
        tracing::info!(
            model = name,
            engine = info.name,
            gpu = info.on_gpu,
            context = info.longest_job(),
            read_budget,
            "model loaded"
        );
        Ok(Self { name: name.to_owned(), tokenizer, framing, engine, read_budget })
    }
}

#[cfg(feature = "mistralrs")]
fn start_engine(
    checkpoint: &Checkpoint,
    tokenizer: &ModelTokenizer,
    options: &ModelOptions,
    native: &NativeOptions,
) -> anyhow::Result<Box<dyn Engine>> {
    use ear_engine::MistralEngine;

    let needs_native = native.adapter.is_some() || options.precision.is_some();
    let takes_mistralrs = match options.engine {
        EngineChoice::Auto => ear_model::gpu().is_some() && !needs_native && MistralEngine::can_serve(checkpoint),
        choice => choice == EngineChoice::Mistralrs,
    };
    if !takes_mistralrs {
        return Ok(ear_engine::load_native(checkpoint, native)?);
    }
    ensure!(!needs_native, "--adapter and --precision need the native engine");
    Ok(Box::new(MistralEngine::load(checkpoint, tokenizer.vocabulary(), native.max_context)?))
}

#[cfg(not(feature = "mistralrs"))]
fn start_engine(
    checkpoint: &Checkpoint,
    _: &ModelTokenizer,
    options: &ModelOptions,
    native: &NativeOptions,
) -> anyhow::Result<Box<dyn Engine>> {
    ensure!(
        options.engine != EngineChoice::Mistralrs,
        "this build has no mistralrs; build with `--features mistralrs`"
    );
    Ok(ear_engine::load_native(checkpoint, native)?)
}
