//! Judges of evidence: a picker, an adapter on the model's own base, or another server.

mod local;
mod picker;
mod remote;
mod verdict;

use std::path::Path;

use ear_core::JudgePrompt;
use ear_engine::SharedBase;
use ear_model::{CrossEncoder, ModelFiles};
use ear_retrieval::Retriever;

pub use picker::ExpectedF1;
pub use remote::RemoteJudge;

use crate::adapters::AdapterFolder;
use crate::on_demand::OnDemand;
use crate::{PickerParts, PipelineError, Role};
use local::LocalJudge;

pub enum Judge {
    Picker(OnDemand<Retriever>),
    Local(OnDemand<LocalJudge>),
    Remote(RemoteJudge),
}

impl Judge {
    /// `model` is asked for at a URL. A folder holds a picker, or an adapter for `files`, and is loaded at once.
    pub fn open(
        folder_or_url: &str,
        model: Option<&str>,
        files: &ModelFiles,
        base: &SharedBase,
    ) -> Result<Self, String> {
        if folder_or_url.contains("://") {
            return RemoteJudge::new(folder_or_url, model).map(Self::Remote).map_err(|error| error.to_string());
        }
        let adapter = AdapterFolder::open(Path::new(folder_or_url), &[Role::Judge, Role::Picker])?;
        let judge = Self::on_demand(adapter, files, base);
        match &judge {
            Self::Picker(picker) => drop(picker.get()?),
            Self::Local(local) => drop(local.get()?),
            Self::Remote(_) => {}
        }
        Ok(judge)
    }

    /// For a judge that nobody named, and that may never be asked.
    pub fn on_demand(adapter: AdapterFolder, files: &ModelFiles, base: &SharedBase) -> Self {
        match adapter.manifest.roles.contains(&Role::Picker) {
            true => Self::Picker(picker_in(adapter)),
            false => Self::Local(local(adapter, files, base)),
        }
    }

    /// The search's own picker, if it has one.
    pub fn of_search(retriever: &Retriever) -> Option<Self> {
        let own = retriever.clone();
        retriever.has_picker().then(|| Self::Picker(OnDemand::new(move || Ok(own.clone()))))
    }

    /// One score for each set shown.
    pub fn scores(&self, prompt: &JudgePrompt, is_cancelled: &dyn Fn() -> bool) -> Result<Vec<f32>, PipelineError> {
        let unloaded = |error| PipelineError::Judge(format!("it cannot be loaded: {error}"));
        match self {
            Self::Picker(judge) => picker::scores(&*judge.get().map_err(unloaded)?, prompt),
            Self::Local(judge) => judge.get().map_err(unloaded)?.scores(prompt, is_cancelled),
            Self::Remote(judge) => judge.scores(prompt, is_cancelled),
        }
    }
}

fn picker_in(folder: AdapterFolder) -> OnDemand<Retriever> {
    OnDemand::new(move || {
        let PickerParts { base, adapter, languages } = PickerParts::in_folder(&folder)?;
        let picker = CrossEncoder::load(&base, adapter.as_ref()).map_err(|error| error.to_string())?;
        Ok(Retriever::default().with_picker(picker, languages))
    })
}

fn local(adapter: AdapterFolder, files: &ModelFiles, base: &SharedBase) -> OnDemand<LocalJudge> {
    let (files, base) = (files.clone(), base.clone());
    OnDemand::new(move || {
        let judge = LocalJudge::load(&files, &adapter.weights()?, &base);
        judge.inspect(|_| tracing::info!("judge loaded")).map_err(|error| error.to_string())
    })
}
