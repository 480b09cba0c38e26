//! Errors as responses. Codes map to statuses here and nowhere else.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::error::{ApiError, Code};

pub fn status_of(code: Code) -> StatusCode {
    match code {
        Code::MalformedRequest => StatusCode::BAD_REQUEST,
        Code::InvalidRequest | Code::NotSupported | Code::ContextExceeded | Code::MemoryExceeded => {
            StatusCode::UNPROCESSABLE_ENTITY
        }
        Code::DamagedDocument | Code::PasswordRequired | Code::IdempotencyKeyReused => StatusCode::UNPROCESSABLE_ENTITY,
        Code::Unauthorized => StatusCode::UNAUTHORIZED,
        Code::ForeignOrigin => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
        Code::TooLarge | Code::StorageExceeded => StatusCode::PAYLOAD_TOO_LARGE,
        Code::UnsupportedDocument => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        Code::UploadStalled => StatusCode::REQUEST_TIMEOUT,
        Code::QueueFull | Code::RateLimited => StatusCode::TOO_MANY_REQUESTS,
        Code::ModelLoading | Code::ShuttingDown | Code::DatabaseUnavailable => StatusCode::SERVICE_UNAVAILABLE,
        Code::DiskFull | Code::EngineUnavailable => StatusCode::SERVICE_UNAVAILABLE,
        Code::Timeout => StatusCode::GATEWAY_TIMEOUT,
        Code::EngineFailed | Code::WorkerCrashed | Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

// RFC 9457's.
/// An error, sent as `application/problem+json`.
#[derive(Serialize, ToSchema)]
#[schema(as = Problem)]
pub struct ProblemDetails {
    /// Always `about:blank`; `code` tells problems apart.
    #[serde(rename = "type")]
    kind: &'static str,
    title: &'static str,
    status: u16,
    code: Code,
    /// The cause, with its numbers, for people.
    detail: String,
}

impl From<ApiError> for ProblemDetails {
    fn from(ApiError { code, detail, .. }: ApiError) -> Self {
        let status = status_of(code);
        let title = status.canonical_reason().unwrap_or_default();
        Self { kind: "about:blank", title, status: status.as_u16(), code, detail }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        self.log();
        let (status, body) = (status_of(self.code), Json(ProblemDetails::from(self.clone())));
        let mut response = (status, [(header::CONTENT_TYPE, "application/problem+json")], body).into_response();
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
