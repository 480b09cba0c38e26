//! Loads the checker that the flag asks for.

use ear_model::{EntailmentModel, ModelError};

use super::NONE;
use crate::{Answerer, Checker, PipelineError};

const DEFAULT_CHECKER: &str = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7";

impl Answerer {
    /// Takes a hub name, a folder or `none`. Blocks, and downloads what is not cached. A default that cannot be had is
    /// left out, with a warning in every answer; one that is named never is.
    pub fn with_checker(mut self, named: Option<&str>) -> Result<Self, PipelineError> {
        let name = named.unwrap_or(DEFAULT_CHECKER);
        match (name != NONE).then(|| EntailmentModel::load(name)) {
            None => {}
            Some(Ok(model)) => {
                tracing::info!(checker = name, "checker loaded");
                self.checker = Some(Checker { model });
            }
            Some(Err(ModelError::Unavailable(cause))) if named.is_none() => {
                tracing::warn!("the checker {name} is not available ({cause}); answering without it");
                self.checker_warning = Some(format!(
                    "The answer was not checked against its quotes, because {name} was not available at start."
                ));
            }
            Some(Err(error)) => return Err(PipelineError::cannot_load(&format!("the checker {name}"), error)),
        }
        Ok(self)
    }
}
