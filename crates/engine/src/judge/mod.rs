//! Judges of evidence: an adapter on the model's own base, or another server.

mod local;
mod remote;
mod verdict;

use std::error::Error;
use std::path::Path;

use ear_core::Ballot;
use ear_model::{Adapter, Checkpoint};

pub use remote::RemoteJudge;

use crate::on_demand::OnDemand;
use crate::{EngineError, NativeOptions, starter};
use local::LocalJudge;

pub enum Judge {
    Local(Box<LocalJudge>),
    Remote(RemoteJudge),
    Starter(Box<OnDemand<LocalJudge>>),
}

impl Judge {
    /// `place` is a URL, at which `model` is asked for, or the folder of an adapter for `base`.
    pub fn open(
        place: &str,
        model: Option<&str>,
        base: &Checkpoint,
        options: &NativeOptions,
    ) -> Result<Self, Box<dyn Error>> {
        Ok(if place.contains("://") {
            Self::Remote(RemoteJudge::new(place, model)?)
        } else {
            Self::Local(Box::new(LocalJudge::load(base, Adapter::open(Path::new(place))?, options)?))
        })
    }

    pub fn starter(base: &Checkpoint, options: &NativeOptions) -> Self {
        Self::Starter(Box::new(OnDemand::new(base, options.clone())))
    }

    /// One score for each set shown.
    pub fn scores(&self, ballot: &Ballot, is_cancelled: &dyn Fn() -> bool) -> Result<Vec<f32>, EngineError> {
        match self {
            Self::Local(judge) => judge.scores(ballot, is_cancelled),
            Self::Remote(judge) => judge.scores(ballot),
            Self::Starter(judge) => {
                let judge = judge.get(|base, options| {
                    LocalJudge::load(base, starter::judge()?, options).inspect(|_| tracing::info!("judge loaded"))
                });
                let judge = judge.map_err(|error| EngineError::Judge(format!("it cannot be loaded: {error}")))?;
                judge.scores(ballot, is_cancelled)
            }
        }
    }
}
