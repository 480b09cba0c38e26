//! Chooses and loads the model.

use anyhow::Context;
use ear_core::Tokenizer;
use ear_engine::{Engine, Framing, MistralEngine};
use ear_model::{ChatTemplate, Checkpoint, ModelError, ModelTokenizer};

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
    /// Blocks, and downloads what is not cached.
    pub fn load(options: &ModelOptions) -> anyhow::Result<Self> {
        let default = if MistralEngine::has_gpu() { GPU_MODEL } else { CPU_MODEL };
        let mut name = options.model.as_deref().unwrap_or(default);
        let mut checkpoint = Checkpoint::open(name);
        if let (None, Err(ModelError::Unavailable(cause))) = (&options.model, &checkpoint) {
            tracing::warn!("{name} is not available ({cause}); taking {FALLBACK_MODEL} instead");
            name = FALLBACK_MODEL;
            checkpoint = Checkpoint::open(name);
        }
        let model =
            checkpoint.map_err(anyhow::Error::from).and_then(|checkpoint| Self::start(name, &checkpoint, options));
        model.with_context(|| format!("cannot load the model {name}"))
    }

    fn start(name: &str, checkpoint: &Checkpoint, options: &ModelOptions) -> anyhow::Result<Self> {
        let tokenizer = ModelTokenizer::read(&checkpoint.folder)?;
        let framing = Framing::new(&ChatTemplate::read(&checkpoint.folder)?, &tokenizer)?;
        let engine = match options.engine {
            EngineChoice::Auto | EngineChoice::Mistralrs => {
                Box::new(MistralEngine::load(checkpoint, tokenizer.vocabulary(), options.max_context.map(usize::from))?)
            }
        };
        let info = engine.info();
        let by_hardware = if info.on_gpu { info.context } else { CPU_READ_BUDGET };
        let read_budget = options.read_budget.map_or(by_hardware, usize::from).min(info.context);
        tracing::info!(
            model = name,
            engine = info.name,
            gpu = info.on_gpu,
            context = info.context,
            read_budget,
            "model loaded"
        );
        Ok(Self { name: name.to_owned(), tokenizer, framing, engine, read_budget })
    }
}
