//! Judges of evidence: an adapter on the model's own base, or another server.

mod local;
mod remote;
mod verdict;

use std::error::Error;
use std::path::Path;

use ear_core::Ballot;
use ear_model::{Adapter, Checkpoint};

pub use remote::RemoteJudge;

use crate::{EngineError, NativeOptions};
use local::LocalJudge;

pub enum Judge {
    Local(Box<LocalJudge>),
    Remote(RemoteJudge),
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

    /// One score for each set shown.
    pub fn scores(&self, ballot: &Ballot, is_cancelled: &dyn Fn() -> bool) -> Result<Vec<f32>, EngineError> {
        match self {
            Self::Local(judge) => judge.scores(ballot, is_cancelled),
            Self::Remote(judge) => judge.scores(ballot),
        }
    }
}
