//! Problems in the vendors' shapes, whichever layer they come from.

use axum::Json;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::error::{ApiError, Code};
use crate::http::errors::status_of;
use crate::http::observe::RequestId;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    Anthropic,
    OpenAi,
}

impl Vendor {
    /// Also of the paths below a route, so that a client can read that they do not exist.
    pub fn of(path: &str) -> Option<Self> {
        match path.strip_prefix("/v1/")?.split('/').next()? {
            "messages" => Some(Self::Anthropic),
            "chat" | "models" => Some(Self::OpenAi),
            _ => None,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct AnthropicError {
    /// Always `error`.
    #[serde(rename = "type")]
    kind: &'static str,
    error: AnthropicCause,
    request_id: String,
}

#[derive(Serialize, ToSchema)]
struct AnthropicCause {
    #[serde(rename = "type")]
    kind: &'static str,
    message: String,
    code: Code,
}

impl AnthropicError {
    pub fn new(error: ApiError, RequestId(request_id): RequestId) -> Self {
        let kind = match status(error.code).as_u16() {
            401 => "authentication_error",
            403 => "permission_error",
            404 => "not_found_error",
            413 => "request_too_large",
            429 => "rate_limit_error",
            503 => "overloaded_error",
            504 => "timeout_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        Self { kind: "error", error: AnthropicCause { kind, message: error.detail, code: error.code }, request_id }
    }
}

#[derive(Serialize, ToSchema)]
pub struct OpenAiError {
    error: OpenAiCause,
}

#[derive(Serialize, ToSchema)]
struct OpenAiCause {
    message: String,
    #[serde(rename = "type")]
    kind: &'static str,
    /// Always null; the message names the field.
    #[schema(required)]
    param: Option<String>,
    /// A problem's `code`, but `context_length_exceeded` for `context_exceeded`, and `invalid_api_key` for `unauthorized`.
    #[schema(value_type = String)]
    code: serde_json::Value,
}

impl From<ApiError> for OpenAiError {
    fn from(error: ApiError) -> Self {
        let kind = match status(error.code).as_u16() {
            429 => "rate_limit_error",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        let code = match error.code {
            Code::ContextExceeded => "context_length_exceeded".into(),
            Code::Unauthorized => "invalid_api_key".into(),
            code => serde_json::json!(code),
        };
        Self { error: OpenAiCause { message: error.detail, kind, param: None, code } }
    }
}

/// Programs written for either vendor expect 400 for a request that cannot be served as it is.
fn status(code: Code) -> StatusCode {
    match status_of(code) {
        StatusCode::UNPROCESSABLE_ENTITY | StatusCode::UNSUPPORTED_MEDIA_TYPE => StatusCode::BAD_REQUEST,
        status => status,
    }
}

pub async fn reshape(request: Request, next: Next) -> Response {
    let Some(vendor) = Vendor::of(request.uri().path()) else {
        return next.run(request).await;
    };
    let id = request.extensions().get::<RequestId>().cloned().unwrap_or_default();
    let (mut parts, mut body) = next.run(request).await.into_parts();
    if let (Vendor::Anthropic, Ok(id)) = (vendor, HeaderValue::try_from(&id.0)) {
        parts.headers.insert("request-id", id);
    }
    if let Some(error) = parts.extensions.remove::<ApiError>() {
        parts.status = status(error.code);
        parts.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        parts.headers.remove(header::CONTENT_LENGTH);
        body = match vendor {
            Vendor::Anthropic => Json(AnthropicError::new(error, id)).into_response().into_body(),
            Vendor::OpenAi => Json(OpenAiError::from(error)).into_response().into_body(),
        };
    }
    Response::from_parts(parts, body)
}
