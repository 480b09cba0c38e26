use std::fmt::Display;

use ear_engine::EngineError;
use ear_retrieval::RetrievalError;

use crate::reading::ReadingError;

#[derive(Debug, thiserror::Error)]
pub enum PipelineError {
    #[error("{0}")]
    Load(String),
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Reading(#[from] ReadingError),
    #[error(transparent)]
    Retrieval(#[from] RetrievalError),
    #[error("`samples` above 1 needs a judge, and there is none; name one with `--judge` or `--picker`")]
    NoJudge,
    #[error("`answer_type` cannot be used: {0}")]
    AnswerType(String),
    #[error("{0} needs a checker, and there is none; name one with `--checker`")]
    NoChecker(&'static str),
    #[error("the checker failed: {0}")]
    Checker(#[from] ear_model::ModelError),
    /// The cause holds none of the text that was judged.
    #[error("the judge failed: {0}")]
    Judge(String),
}

impl PipelineError {
    pub(crate) fn cannot_load(what: &str, cause: impl Display) -> Self {
        Self::Load(format!("cannot load {what}: {cause}"))
    }
}
