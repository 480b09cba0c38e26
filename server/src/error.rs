//! Every error that a user sees. `http` maps the codes to statuses.

use std::time::Duration;

use ear_engine::EngineError;
use ear_pipeline::{PipelineError, ReadingError};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const RETRY_AFTER_SECONDS: u32 = 5;
/// A detail may repeat a field's name or value, which can be as long as the body.
const DETAIL_BYTES: usize = 1000;
const SELECT_INSTEAD: &str = "; `reading: \"select\"` reads the best passages instead";

/// What went wrong, for programs. Codes keep their meaning; new ones may be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    MalformedRequest,
    InvalidRequest,
    NotSupported,
    ContextExceeded,
    MemoryExceeded,
    NotFound,
    MethodNotAllowed,
    TooLarge,
    UnsupportedDocument,
    DamagedDocument,
    PasswordRequired,
    UploadStalled,
    QueueFull,
    ModelLoading,
    ShuttingDown,
    DatabaseUnavailable,
    Timeout,
    EngineFailed,
    Internal,
    Unauthorized,
    ForeignOrigin,
    RateLimited,
    StorageExceeded,
    IdempotencyKeyReused,
    DiskFull,
    EngineUnavailable,
    WorkerCrashed,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{detail}")]
pub struct ApiError {
    pub code: Code,
    /// The cause, with its numbers, for people.
    pub detail: String,
    /// In seconds, for what passes by itself.
    pub retry_after: u32,
}

impl ApiError {
    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        let mut detail = detail.into();
        if detail.len() > DETAIL_BYTES {
            let middle = detail.floor_char_boundary(DETAIL_BYTES / 2)
                ..detail.ceil_char_boundary(detail.len() - DETAIL_BYTES / 2);
            detail.replace_range(middle, "…");
        }
        Self { code, detail, retry_after: RETRY_AFTER_SECONDS }
    }

    pub fn retry_after(self, retry_after: u32) -> Self {
        Self { retry_after, ..self }
    }

    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::new(Code::InvalidRequest, detail)
    }

    pub fn not_found(what: &str, id: &str) -> Self {
        Self::new(Code::NotFound, format!("there is no {what} with the id {id:?}"))
    }

    pub fn no_collection(name: &str) -> Self {
        Self::new(Code::NotFound, format!("there is no collection named {name:?}"))
    }

    pub fn timed_out(limit: Duration) -> Self {
        Self::new(Code::Timeout, format!("the request took longer than the limit of {} seconds", limit.as_secs()))
    }

    pub fn shutting_down() -> Self {
        Self::new(Code::ShuttingDown, "the server is shutting down")
    }

    /// Says which part of the request the error is in.
    pub fn within(self, part: &str) -> Self {
        Self::new(self.code, format!("{part}: {}", self.detail))
    }

    /// Only the server's own faults are logged: other details may repeat what the user sent.
    pub fn log(&self) {
        let is_away = matches!(self.code, Code::DatabaseUnavailable | Code::DiskFull | Code::EngineUnavailable);
        if is_away || matches!(self.code, Code::EngineFailed | Code::WorkerCrashed | Code::Internal) {
            tracing::error!(code = ?self.code, detail = self.detail, "request failed");
        }
    }
}

impl From<ReadingError> for ApiError {
    fn from(error: ReadingError) -> Self {
        let advice = match error {
            ReadingError::TooLong { .. } => SELECT_INSTEAD,
            ReadingError::NoRoom { .. } => "",
        };
        Self::new(Code::ContextExceeded, format!("{error}{advice}"))
    }
}

impl From<EngineError> for ApiError {
    fn from(error: EngineError) -> Self {
        match error {
            EngineError::OutOfMemory { .. } => Self::new(Code::MemoryExceeded, format!("{error}{SELECT_INSTEAD}")),
            EngineError::Unavailable(_) => Self::new(Code::EngineUnavailable, error.to_string()),
            _ => Self::new(Code::EngineFailed, error.to_string()),
        }
    }
}

impl From<PipelineError> for ApiError {
    fn from(error: PipelineError) -> Self {
        match error {
            PipelineError::Engine(error) => error.into(),
            PipelineError::Reading(error) => error.into(),
            PipelineError::NoJudge | PipelineError::NoChecker(_) => Self::new(Code::NotSupported, error.to_string()),
            PipelineError::AnswerType(_) => Self::invalid(error.to_string()),
            _ => Self::new(Code::EngineFailed, error.to_string()),
        }
    }
}

impl From<ear_retrieval::RetrievalError> for ApiError {
    fn from(error: ear_retrieval::RetrievalError) -> Self {
        PipelineError::Retrieval(error).into()
    }
}

impl From<tokio::task::JoinError> for ApiError {
    fn from(_: tokio::task::JoinError) -> Self {
        Self::new(Code::Internal, "the request's worker crashed; the server's log says where")
    }
}
