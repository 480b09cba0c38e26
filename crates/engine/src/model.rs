//! Chooses and loads a model with its adapter, its engine and its judge.

use std::error::Error;
use std::path::{Path, PathBuf};

use ear_core::Tokenizer;
use ear_model::{Adapter, ChatTemplate, Checkpoint, ModelError, ModelTokenizer, Precision};

use crate::judge::Judge;
use crate::remote::RemoteEngine;
use crate::{Engine, EngineError, Framing, NativeOptions, RemoteJudge, RemoteOptions, load_native, starter};

const GPU_MODEL: &str = "Qwen/Qwen3-4B-Instruct-2507";
const CPU_MODEL: &str = "Qwen/Qwen3-0.6B";
const FALLBACK_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

/// What a CPU reads in well under a minute.
const CPU_READ_BUDGET: usize = 2048;
const NONE: &str = "none";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum EngineChoice {
    /// Remote if there is a URL for it; otherwise mistralrs on a GPU where it can serve the model, and else native.
    #[default]
    Auto,
    Mistralrs,
    Native,
    Remote,
}

/// The command line's flags of the same names. Each that is left out takes its default.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ModelSetup {
    pub model: Option<String>,
    pub engine: EngineChoice,
    /// A folder, or `none`. By default the starter adapter, for the model that it fits.
    pub adapter: Option<PathBuf>,
    /// A folder, a URL, or `none`. By default the starter's judge, likewise.
    pub judge: Option<String>,
    pub judge_model: Option<String>,
    pub precision: Option<Precision>,
    pub read_budget: Option<usize>,
    /// By default, with the starter adapter only.
    pub word_matching: Option<bool>,
    /// Its adapter and its precision are replaced by those above. Its context and its batch hold for every engine.
    pub native: NativeOptions,
    pub remote: RemoteOptions,
}

/// All that it takes to answer a question.
pub struct Model {
    /// Names the adapter too.
    pub name: String,
    pub tokenizer: ModelTokenizer,
    pub framing: Framing,
    pub engine: Box<dyn Engine>,
    pub read_budget: usize,
    /// Whether it reads narrowly, and its first quote leans toward the question's words.
    pub(crate) matches_words: bool,
    /// Only the starter adapter has one apart from its policy.
    pub(crate) reader: Option<starter::Reader>,
    has_starter: bool,
    pub(crate) judge: Option<Judge>,
}

impl Model {
    /// Blocks, and downloads what is not cached.
    pub fn load(setup: &ModelSetup) -> Result<Self, EngineError> {
        if setup.engine == EngineChoice::Remote || setup.remote.url.is_some() {
            return Self::load_remote(setup);
        }
        let mut native = setup.native.clone();
        let folder = setup.adapter.as_deref().filter(|&folder| folder != Path::new(NONE));
        native.adapter = folder.map(Adapter::open).transpose().map_err(|error| cannot_load("the adapter", &error))?;
        native.precision = setup.precision.unwrap_or(Precision::Bf16);

        let (name, checkpoint) = open(setup.model.as_deref());
        let mut name = folder.map_or(name.to_owned(), |folder| format!("{name} + {}", folder.display()));
        let checkpoint = checkpoint.map_err(|error| cannot_load(&format!("the model {name}"), &error))?;
        let mut fits_starter = (setup.adapter.is_none() || setup.judge.is_none()) && starter::is_for(&checkpoint);
        if fits_starter && setup.engine == EngineChoice::Mistralrs {
            tracing::warn!("mistralrs takes no adapters, so the starter adapter and its judge are not used");
            fits_starter = false;
        }
        let has_starter = fits_starter && setup.adapter.is_none();
        if has_starter {
            native.adapter = Some(starter::policy().map_err(|error| cannot_load("the starter adapter", &error))?);
            name = format!("{name} + {}", starter::NAME);
        }
        // The judge comes first, so that the model's KV is sized by what is left.
        let judge = match setup.judge.as_deref() {
            None => fits_starter.then(|| Judge::starter(&checkpoint, &native)),
            Some(NONE) => None,
            Some(place) => {
                let judge = Judge::open(place, setup.judge_model.as_deref(), &checkpoint, &native);
                Some(judge.map_err(|error| cannot_load("the judge", &*error))?)
            }
        };
        let read_budget = setup.read_budget.or(has_starter.then_some(starter::READ_BUDGET));
        let word_matching = setup.word_matching.or(Some(has_starter));
        let setup = &ModelSetup { read_budget, word_matching, ..setup.clone() };
        let model = Self::start(&name, &checkpoint, setup, &native);
        let model = model.map_err(|error| cannot_load(&format!("the model {name}"), &*error))?;
        let reader = has_starter.then(|| starter::Reader::new(&checkpoint, &native, model.engine.info()));
        Ok(Self { judge, reader, has_starter, ..model })
    }

    /// What the model was trained on instead, if that is known and `text` is in another script.
    pub fn trained_on_other_than(&self, text: &str) -> Option<&'static str> {
        (self.has_starter && !starter::knows_script_of(text)).then_some("English, and only a little Chinese")
    }

    pub fn has_judge(&self) -> bool {
        self.judge.is_some()
    }

    /// No weights are downloaded or read.
    fn load_remote(setup: &ModelSetup) -> Result<Self, EngineError> {
        refuse_what_remote_lacks(setup).map_err(|cause| EngineError::Load(cause.into()))?;
        let name = setup.model.as_deref().unwrap_or_default();
        let read = || -> Result<_, ModelError> {
            let folder = Checkpoint::folder_without_weights(name)?;
            let tokenizer = ModelTokenizer::read(&folder)?;
            Ok((Framing::new(&ChatTemplate::read(&folder)?, &tokenizer)?, tokenizer))
        };
        let (framing, tokenizer) = read().map_err(|error| cannot_load(&format!("the model {name}"), &error))?;
        let engine = RemoteEngine::connect(&setup.remote, &tokenizer, setup.native.max_context, setup.native.max_batch);
        let engine = engine.map_err(|cause| EngineError::Load(format!("cannot use the remote server: {cause}")))?;
        let judge = setup.judge.as_deref().filter(|&url| url != NONE);
        let judge = judge.map(|url| RemoteJudge::new(url, setup.judge_model.as_deref())).transpose();
        let judge = judge.map_err(|error| cannot_load("the judge", &error))?.map(Judge::Remote);

        let (name, context) = (setup.remote.model.as_deref().unwrap_or(name).to_owned(), engine.info().context);
        let read_budget = setup.read_budget.unwrap_or(context).min(context);
        tracing::info!(model = name, engine = engine.info().name, context, read_budget, "model loaded");
        let (engine, matches_words) = (Box::new(engine), setup.word_matching == Some(true));
        Ok(Self {
            name,
            tokenizer,
            framing,
            engine,
            read_budget,
            matches_words,
            reader: None,
            has_starter: false,
            judge,
        })
    }

    fn start(
        name: &str,
        checkpoint: &Checkpoint,
        setup: &ModelSetup,
        native: &NativeOptions,
    ) -> Result<Self, Box<dyn Error>> {
        let tokenizer = ModelTokenizer::of(checkpoint, native.adapter.as_ref())?;
        let framing = Framing::new(&ChatTemplate::read(&checkpoint.folder)?, &tokenizer)?;
        let engine = start_engine(checkpoint, &tokenizer, setup, native)?;
        let (info, tokens) = (engine.info(), tokenizer.vocabulary().tokens().len());
        if tokens > info.vocabulary_size {
            return Err(format!("the tokenizer has {tokens} tokens, but the model has {}", info.vocabulary_size).into());
        }

        let by_hardware = if info.on_gpu { info.context } else { CPU_READ_BUDGET };
        let read_budget = setup.read_budget.unwrap_or(by_hardware).min(info.longest_job());
        tracing::info!(
            model = name,
            engine = info.name,
            gpu = info.on_gpu,
            context = info.longest_job(),
            read_budget,
            "model loaded"
        );
        let (name, matches_words) = (name.to_owned(), setup.word_matching == Some(true));
        Ok(Self {
            name,
            tokenizer,
            framing,
            engine,
            read_budget,
            matches_words,
            reader: None,
            has_starter: false,
            judge: None,
        })
    }
}

/// A model that is named is never swapped; the default is, if it cannot be had.
fn open(named: Option<&str>) -> (&str, Result<Checkpoint, ModelError>) {
    let name = named.unwrap_or_else(|| if ear_model::gpu().is_some() { GPU_MODEL } else { CPU_MODEL });
    match Checkpoint::open(name) {
        Err(ModelError::Unavailable(cause)) if named.is_none() => {
            tracing::warn!("{name} is not available ({cause}); taking {FALLBACK_MODEL} instead");
            (FALLBACK_MODEL, Checkpoint::open(FALLBACK_MODEL))
        }
        checkpoint => (name, checkpoint),
    }
}

fn refuse_what_remote_lacks(setup: &ModelSetup) -> Result<(), &'static str> {
    Err(if !matches!(setup.engine, EngineChoice::Auto | EngineChoice::Remote) {
        "--remote-url is for the remote engine, and --engine names another"
    } else if setup.remote.url.is_none() {
        "--engine remote needs --remote-url"
    } else if setup.model.is_none() {
        "the remote engine needs --model, for the tokenizer and the chat template of what the server runs"
    } else if setup.adapter.as_deref().is_some_and(|folder| folder != Path::new(NONE)) {
        "--adapter needs the native engine; have the remote server run the weights of `ear-trainer export --merge`"
    } else if setup.precision.is_some() {
        "--precision needs the native engine; the remote server has its own"
    } else if setup.judge.as_deref().is_some_and(|place| place != NONE && !place.contains("://")) {
        "with the remote engine, --judge takes a URL; a judge's folder needs the weights here"
    } else {
        return Ok(());
    })
}

fn cannot_load(what: &str, cause: &dyn Error) -> EngineError {
    EngineError::Load(format!("cannot load {what}: {cause}"))
}

#[cfg(feature = "mistralrs")]
fn start_engine(
    checkpoint: &Checkpoint,
    tokenizer: &ModelTokenizer,
    setup: &ModelSetup,
    native: &NativeOptions,
) -> Result<Box<dyn Engine>, EngineError> {
    use crate::MistralEngine;

    let needs_native = native.adapter.is_some() || setup.precision.is_some();
    let takes_mistralrs = match setup.engine {
        EngineChoice::Auto => ear_model::gpu().is_some() && !needs_native && MistralEngine::can_serve(checkpoint),
        choice => choice == EngineChoice::Mistralrs,
    };
    if !takes_mistralrs {
        return load_native(checkpoint, native);
    }
    if needs_native {
        return Err(EngineError::Load("--adapter and --precision need the native engine".into()));
    }
    Ok(Box::new(MistralEngine::load(checkpoint, tokenizer.vocabulary(), native.max_context)?))
}

#[cfg(not(feature = "mistralrs"))]
fn start_engine(
    checkpoint: &Checkpoint,
    _: &ModelTokenizer,
    setup: &ModelSetup,
    native: &NativeOptions,
) -> Result<Box<dyn Engine>, EngineError> {
    if setup.engine == EngineChoice::Mistralrs {
        return Err(EngineError::Load("this build has no mistralrs; build with `--features mistralrs`".into()));
    }
    load_native(checkpoint, native)
}
