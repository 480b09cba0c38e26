//! Chooses and loads a model with its adapter, its engine, its judge and its retriever.

mod checker;
mod default_model;
mod engines;
mod retriever;

use std::error::Error;
use std::path::{Path, PathBuf};

use ear_core::Tokenizer;
use ear_engine::{Engine, NativeOptions, RemoteEngine, RemoteOptions};
use ear_model::{ChatTemplate, ModelError, ModelFiles, ModelTokenizer, Precision};

pub use retriever::{PickerParts, load_retriever};

use crate::adapters::AdapterFolder;
use crate::companions;
use crate::judge::Judge;
use crate::reader::Reader;
use crate::support::SelfCheck;
use crate::{Answerer, ChatFrames, Manifest, PipelineError, Planner, Prompting, RemoteJudge, Role};

/// What a CPU reads in well under a minute.
const CPU_READ_BUDGET: usize = 2048;
/// A narrower model copies worked examples rather than learn from them.
const LEAST_WIDTH_FOR_EXAMPLES: u64 = 1024;
/// In a shorter context they would crowd the documents out.
const LEAST_CONTEXT_FOR_EXAMPLES: usize = 4096;
/// The picker's choice, as a hint. The worked examples show such a list too.
const BEST_SENTENCES_WITH_EXAMPLES: usize = 4;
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
pub struct AnswererSetup {
    pub model: Option<String>,
    pub engine: EngineChoice,
    /// A folder, or `none`. By default the built-in one that is for the model, if any is.
    pub adapter: Option<PathBuf>,
    /// A folder, a URL, or `none`. By default the one in the adapter's manifest, or else the picker.
    pub judge: Option<String>,
    pub judge_model: Option<String>,
    /// As in [`load_retriever`].
    pub embedder: Option<String>,
    pub picker: Option<String>,
    pub precision: Option<Precision>,
    pub read_budget: Option<usize>,
    /// Its adapter and its precision are replaced by those above. Its context and its batch hold for every engine.
    pub native: NativeOptions,
    pub remote: RemoteOptions,
}

impl Answerer {
    /// Blocks, and downloads what is not cached.
    pub fn load(setup: &AnswererSetup) -> Result<Self, PipelineError> {
        let is_remote = setup.engine == EngineChoice::Remote || setup.remote.url.is_some();
        let mut answerer = if is_remote { Self::load_remote(setup) } else { Self::load_local(setup) }?;
        answerer.planner.retriever = load_retriever(setup.embedder.as_deref(), setup.picker.as_deref())?;
        if setup.judge.is_none() && answerer.judge.is_none() {
            answerer.judge = Judge::of_search(&answerer.planner.retriever);
        }
        Ok(answerer)
    }

    fn load_local(setup: &AnswererSetup) -> Result<Self, PipelineError> {
        let bad_adapter = |error| PipelineError::cannot_load("the adapter", error);
        let folder = setup.adapter.as_deref().filter(|&folder| folder != Path::new(NONE));
        let named = folder.map(|folder| AdapterFolder::open(folder, &[Role::Policy, Role::Reader]));
        let named = named.transpose().map_err(bad_adapter)?;
        let mut native = NativeOptions::clone(&setup.native);
        native.adapter = named.as_ref().map(AdapterFolder::weights).transpose().map_err(bad_adapter)?;

        let own_base = named.as_ref().and_then(|named| named.manifest.base.clone());
        let own_base = own_base.or_else(|| Some(native.adapter.as_ref()?.base_model()?.to_owned()));
        let (model, files) = match setup.model.as_deref().or(own_base.as_deref()) {
            Some(name) => (name, ModelFiles::open_for_chat(name)),
            None => default_model::open(),
        };
        let name_with = |adapter: Option<&AdapterFolder>| match adapter {
            Some(adapter) => format!("{model} + {}", adapter.name()),
            None => model.to_owned(),
        };
        let files = files.map_err(|error| bad_model(&name_with(named.as_ref()), error))?;
        native.precision = setup.precision.unwrap_or_else(|| Precision::auto(&files));
        let built_in = || {
            let adapter = AdapterFolder::built_in_policy_for(&files)?;
            if setup.engine == EngineChoice::Mistralrs {
                tracing::warn!("mistralrs takes no adapters, so {} is not used", adapter.name());
            }
            (setup.engine != EngineChoice::Mistralrs).then_some(adapter)
        };
        let adapter = if setup.adapter.is_some() { named } else { built_in() };
        if let Some(adapter) = &adapter {
            adapter.warn_unless_for(model, &files);
            if native.adapter.is_none() {
                native.adapter = Some(adapter.weights().map_err(bad_adapter)?);
            }
        }
        let name = name_with(adapter.as_ref());
        // Weights with an adapter merged into them keep its manifest.
        let trained = adapter.map_or_else(|| AdapterFolder::open(&files.folder, &[]), Ok);
        let trained = trained.map_err(|error| bad_model(&name, error))?;

        let start = || -> Result<_, Box<dyn Error>> {
            let tokenizer = ModelTokenizer::of(&files, native.adapter.as_ref())?;
            // A broken template is found before the weights are read.
            ChatTemplate::read(&files.folder)?.render("-", false)?;
            let engine = engines::start(&files, &tokenizer, setup, &native)?;
            let (tokens, logits) = (tokenizer.vocabulary().tokens().len(), engine.info().vocabulary_size);
            if tokens > logits {
                return Err(format!("the tokenizer has {tokens} tokens, but the model has {logits}").into());
            }
            if engine.base().is_some() {
                tracing::info!(precision = native.precision.name(), "weights loaded");
            }
            let asked = setup.read_budget.or(trained.manifest.read_budget);
            let by_hardware = (asked.is_none() && !engine.info().on_gpu).then_some(CPU_READ_BUDGET);
            let (folder, has_adapter) = (&files.folder, native.adapter.is_some());
            let (name, budget) = (name.clone(), asked.or(by_hardware));
            let mut answerer = Self::assemble(name, folder, has_adapter, tokenizer, engine, &trained.manifest, budget)?;
            answerer.prompting.stops_early = by_hardware.is_some();
            Ok(answerer)
        };
        let answerer = start().map_err(|error| bad_model(&name, error))?;

        let base = companions::base_of(&*answerer.engine, &files, &native);
        let bad_judge = |error| PipelineError::cannot_load("the judge", error);
        let judge = match setup.judge.as_deref() {
            None => trained.judge().map_err(bad_judge)?.map(|folder| Judge::on_demand(folder, &files, &base)),
            Some(NONE) => None,
            Some(folder_or_url) => {
                Some(Judge::open(folder_or_url, setup.judge_model.as_deref(), &files, &base).map_err(bad_judge)?)
            }
        };
        let reader = trained.reader().map_err(|error| PipelineError::cannot_load("the reader", error))?;
        Ok(Self { judge, reader: reader.map(|folder| Reader::new(folder, base)), ..answerer })
    }

    /// None of the answering model's weights are downloaded or read.
    fn load_remote(setup: &AnswererSetup) -> Result<Self, PipelineError> {
        engines::refuse_what_remote_lacks(setup).map_err(|cause| PipelineError::Load(cause.into()))?;
        let name = setup.model.as_deref().unwrap_or_default();
        let read = || -> Result<_, Box<dyn Error>> {
            let folder = ModelFiles::folder_without_weights(name)?;
            let tokenizer = ModelTokenizer::read(&folder)?;
            Ok((tokenizer, Manifest::read(&folder)?, folder))
        };
        let (tokenizer, manifest, folder) = read().map_err(|error| bad_model(name, error))?;
        let engine = RemoteEngine::connect(&setup.remote, &tokenizer, setup.native.max_context, setup.native.max_batch);
        let engine = engine.map_err(|cause| PipelineError::Load(format!("cannot use the remote server: {cause}")))?;
        let judge = setup.judge.as_deref().filter(|&url| url != NONE);
        let judge = judge.map(|url| RemoteJudge::new(url, setup.judge_model.as_deref())).transpose();
        let judge = judge.map_err(|error| PipelineError::cannot_load("the judge", error))?.map(Judge::Remote);

        let served = setup.remote.model.as_deref().unwrap_or(name).to_owned();
        let budget = setup.read_budget.or(manifest.read_budget);
        let answerer = Self::assemble(served, &folder, false, tokenizer, Box::new(engine), &manifest, budget);
        Ok(Self { judge, ..answerer.map_err(|error| bad_model(name, error))? })
    }

    /// With no judge, reader or checker, and a search by words. `folder` is the model's.
    fn assemble(
        name: String,
        folder: &Path,
        has_adapter: bool,
        tokenizer: ModelTokenizer,
        engine: Box<dyn Engine>,
        manifest: &Manifest,
        read_budget: Option<usize>,
    ) -> Result<Self, ModelError> {
        let (info, context) = (engine.info(), engine.info().longest_request());
        let is_trained = has_adapter || !manifest.roles.is_empty() || tokenizer.vocabulary().has_ear_tags();
        let is_capable = ModelFiles::hidden_size_in(folder).is_none_or(|width| width >= LEAST_WIDTH_FOR_EXAMPLES);
        let shows_examples = !is_trained && is_capable && context >= LEAST_CONTEXT_FOR_EXAMPLES;
        let frames = if shows_examples { ChatFrames::with_examples } else { ChatFrames::new };
        let template = ChatTemplate::read(folder)?;
        let frames = frames(&template, &tokenizer)?;
        let self_check = if shows_examples && info.has_logits { SelfCheck::new(&template, &tokenizer)? } else { None };
        let truncation = ModelFiles::truncation_in(folder)?;
        let read_budget = read_budget.unwrap_or(context).min(context);
        tracing::info!(model = name, engine = info.name, gpu = info.on_gpu, context, read_budget, "model loaded");
        let (retriever, grammars) = Default::default();
        Ok(Self {
            name,
            planner: Planner {
                tokenizer,
                frames,
                retriever,
                grammars,
                context: info.context,
                longest_request: context,
            },
            prompting: Prompting {
                read_budget,
                best_sentences: if shows_examples { BEST_SENTENCES_WITH_EXAMPLES } else { manifest.best_sentences },
                in_turns: manifest.roles == [Role::Reader],
                stops_early: false,
            },
            template,
            engine,
            languages: manifest.languages.clone(),
            truncation,
            reader: None,
            judge: None,
            self_check,
            checker: None,
            checker_warning: None,
        })
    }
}

fn bad_model(name: &str, cause: impl std::fmt::Display) -> PipelineError {
    PipelineError::cannot_load(&format!("the model {name}"), cause)
}
