//! Reads each request's body, within limits of size and time, before its route sees it.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::header;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;
use futures::StreamExt;
use tokio::time::timeout;

use super::state::HttpSettings;
use crate::error::{ApiError, Code};
use crate::owner::{Caller, IdempotencyKey};
use crate::service::account;
use crate::service::compute::Compute;

const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const DISCARD_TIME: Duration = Duration::from_secs(10);

pub async fn buffer(
    State(settings): State<Arc<HttpSettings>>,
    State(compute): State<Compute>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let limit = settings.max_body_bytes();
    let (mut parts, body) = request.into_parts();
    let declared = body.size_hint().lower() as usize;
    let too_large =
        |size: String| ApiError::new(Code::TooLarge, format!("the body has {size} bytes, and the limit is {limit}"));
    if declared > limit {
        discard_unread(&parts, body);
        return Err(too_large(declared.to_string()));
    }

    let stalled = |_| {
        ApiError::new(Code::UploadStalled, format!("no part of the body came for {} seconds", LONGEST_PAUSE.as_secs()))
    };
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = timeout(LONGEST_PAUSE, chunks.next()).await.map_err(stalled)? {
        let chunk =
            chunk.map_err(|error| ApiError::new(Code::MalformedRequest, format!("the body broke off: {error}")))?;
        bytes.extend_from_slice(&chunk);
        let is_over = (bytes.len() > limit).then(|| too_large(format!("at least {}", bytes.len())));
        if let Some(error) = is_over.or_else(|| account::hold(chunk.len()).err()) {
            discard(chunks);
            return Err(error);
        }
    }
    let bytes = Bytes::from(bytes);
    if let Some(key) = parts.headers.get("idempotency-key").cloned()
        && let Some(caller) = parts.extensions.get_mut::<Caller>()
    {
        let (uri, bytes) = (parts.uri.clone(), bytes.clone());
        caller.idempotency_key =
            Some(compute.run(move || IdempotencyKey::new(key.as_bytes(), uri.path(), &bytes)).await?);
    }
    Ok(next.run(Request::from_parts(parts, Body::from(bytes))).await)
}

/// For a request whose head is all that is needed.
pub fn discard_unread(parts: &Parts, body: Body) {
    // Such a client has not started sending, and reading would invite it to.
    if !parts.headers.contains_key(header::EXPECT) && !body.is_end_stream() {
        discard(body.into_data_stream());
    }
}

/// Most clients read no reply until they have sent everything, and would see only a reset.
fn discard(chunks: BodyDataStream) {
    tokio::spawn(timeout(DISCARD_TIME, chunks.take_while(|chunk| std::future::ready(chunk.is_ok())).count()));
}
