//! Every error that a user sees, as an RFC 9457 problem. Codes map to statuses here and nowhere else.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use ear_core::ReadingError;
use ear_engine::EngineError;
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

impl Code {
    pub fn status(self) -> StatusCode {
        match self {
            Self::MalformedRequest => StatusCode::BAD_REQUEST,
            Self::InvalidRequest | Self::NotSupported | Self::ContextExceeded | Self::MemoryExceeded => {
                StatusCode::UNPROCESSABLE_ENTITY
            }
            Self::DamagedDocument | Self::PasswordRequired | Self::IdempotencyKeyReused => {
                StatusCode::UNPROCESSABLE_ENTITY
            }
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::ForeignOrigin => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::TooLarge | Self::StorageExceeded => StatusCode::PAYLOAD_TOO_LARGE,
            Self::UnsupportedDocument => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::UploadStalled => StatusCode::REQUEST_TIMEOUT,
            Self::QueueFull | Self::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            Self::ModelLoading | Self::ShuttingDown | Self::DatabaseUnavailable => StatusCode::SERVICE_UNAVAILABLE,
            Self::DiskFull | Self::EngineUnavailable => StatusCode::SERVICE_UNAVAILABLE,
            Self::Timeout => StatusCode::GATEWAY_TIMEOUT,
            Self::EngineFailed | Self::WorkerCrashed | Self::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

/// An error, sent as `application/problem+json`.
#[derive(Clone, Debug, Serialize, ToSchema, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    /// Always `about:blank`; `code` tells problems apart.
    #[serde(rename = "type")]
    kind: &'static str,
    title: &'static str,
    status: u16,
    pub code: Code,
    /// The cause, with its numbers, for people.
    pub detail: String,
    /// In seconds, for a 429 or a 503.
    #[serde(skip)]
    retry_after: u32,
}

impl Problem {
    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        let (status, mut detail) = (code.status(), detail.into());
        if detail.len() > DETAIL_BYTES {
            let middle = detail.floor_char_boundary(DETAIL_BYTES / 2)
                ..detail.ceil_char_boundary(detail.len() - DETAIL_BYTES / 2);
            detail.replace_range(middle, "…");
        }
        let title = status.canonical_reason().unwrap_or_default();
        Self { kind: "about:blank", title, status: status.as_u16(), code, detail, retry_after: RETRY_AFTER_SECONDS }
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

    /// Says which part of the request the problem is in.
    pub fn within(self, part: &str) -> Self {
        Self::new(self.code, format!("{part}: {}", self.detail))
    }

    /// Only the server's own faults are logged: other details may repeat what the user sent.
    pub fn log(&self) {
        if self.status >= 500 && !matches!(self.code, Code::ModelLoading | Code::ShuttingDown | Code::Timeout) {
            tracing::error!(code = ?self.code, detail = self.detail, "request failed");
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        self.log();
        let status = self.code.status();
        let mut response =
            (status, [(header::CONTENT_TYPE, "application/problem+json")], axum::Json(&self)).into_response();
        if matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
            response.headers_mut().insert(header::RETRY_AFTER, self.retry_after.into());
        } else if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        // For the routes that give their errors another shape.
        response.extensions_mut().insert(self);
        response
    }
}

impl From<ReadingError> for Problem {
    fn from(error: ReadingError) -> Self {
        let advice = match error {
            ReadingError::TooLong { .. } => SELECT_INSTEAD,
            ReadingError::NoRoom { .. } => "",
        };
        Self::new(Code::ContextExceeded, format!("{error}{advice}"))
    }
}

impl From<EngineError> for Problem {
    fn from(error: EngineError) -> Self {
        match error {
            EngineError::OutOfMemory { .. } => Self::new(Code::MemoryExceeded, format!("{error}{SELECT_INSTEAD}")),
            EngineError::Reading(error) => error.into(),
            EngineError::Unavailable(_) => Self::new(Code::EngineUnavailable, error.to_string()),
            EngineError::NoJudge => Self::new(Code::NotSupported, error.to_string()),
            _ => Self::new(Code::EngineFailed, error.to_string()),
        }
    }
}

impl From<tokio::task::JoinError> for Problem {
    fn from(_: tokio::task::JoinError) -> Self {
        Self::new(Code::Internal, "the request's worker crashed; the server's log says where")
    }
}
