//! Judges of evidence: an adapter on the model's own base, or another server.

mod local;
mod remote;
mod verdict;

use std::error::Error;
use std::path::Path;
use std::sync::{Arc, Mutex};

use ear_core::Ballot;
use ear_model::{Adapter, Checkpoint};

pub use remote::RemoteJudge;

use crate::{EngineError, NativeOptions, lock, starter};
use local::LocalJudge;

pub enum Judge {
    Local(Box<LocalJudge>),
    Remote(RemoteJudge),
    Starter(Box<Starter>),
}

/// It is loaded for its first ballot, since most servers never get one.
pub struct Starter {
    base: Checkpoint,
    options: NativeOptions,
    loaded: Mutex<Option<Arc<LocalJudge>>>,
}

impl Starter {
    /// A failure, such as a lack of memory, is not remembered.
    fn load(&self) -> Result<Arc<LocalJudge>, Box<dyn Error>> {
        let mut loaded = lock(&self.loaded);
        if let Some(judge) = &*loaded {
            return Ok(judge.clone());
        }
        let judge = LocalJudge::load(&self.base, starter::judge()?, &self.options)?;
        tracing::info!("judge loaded");
        Ok(loaded.insert(Arc::new(judge)).clone())
    }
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
        Self::Starter(Box::new(Starter { base: base.clone(), options: options.clone(), loaded: Mutex::default() }))
    }

    /// One score for each set shown.
    pub fn scores(&self, ballot: &Ballot, is_cancelled: &dyn Fn() -> bool) -> Result<Vec<f32>, EngineError> {
        match self {
            Self::Local(judge) => judge.scores(ballot, is_cancelled),
            Self::Remote(judge) => judge.scores(ballot),
            Self::Starter(starter) => {
                let judge = starter.load().map_err(|error| EngineError::Judge(format!("it cannot be loaded: {error}")));
                judge?.scores(ballot, is_cancelled)
            }
        }
    }
}
