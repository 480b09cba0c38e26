//! Decides whether a request is let in, and as whom, before its body is read.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use axum::middleware::Next;
use axum::response::Response;

use super::origins::Origins;
use super::state::HttpSettings;
use super::{body, mcp};
use crate::error::{ApiError, Code};
use crate::owner::{Caller, Owner};
use crate::service::access::Access;

/// They hold nothing of any owner, and are asked by names that the server cannot know.
pub const PROBES: [&str; 3] = ["/healthz", "/readyz", "/metrics"];
const API: &str = "/v1/";

pub async fn admit(
    State(access): State<Arc<Access>>,
    State(settings): State<Arc<HttpSettings>>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let (mut parts, body) = request.into_parts();
    let caller = match identify(&access, &settings.origins, &parts).await {
        Ok(Some(caller)) => caller,
        // Nothing outside the API reads a body, so nobody without a key gets one into memory.
        Ok(None) => {
            body::discard_unread(&parts, body);
            return Ok(next.run(Request::from_parts(parts, Body::empty())).await);
        }
        Err(error) => {
            body::discard_unread(&parts, body);
            return Err(error);
        }
    };
    let account = access.open_account(&caller, settings.max_held_bytes());
    parts.extensions.insert(caller);
    let mut response = account.charge_for(next.run(Request::from_parts(parts, body))).await;
    // A proxy's cache does not know that `x-api-key` tells owners apart.
    response.headers_mut().insert(header::CACHE_CONTROL, header::HeaderValue::from_static("no-store"));
    Ok(response)
}

/// None outside the API.
async fn identify(access: &Access, origins: &Origins, parts: &Parts) -> Result<Option<Caller>, ApiError> {
    let (path, is_local) = (parts.uri.path(), origins.check(parts));
    let is_api = path.starts_with(API) || path == mcp::PATH;
    if PROBES.contains(&path) || (!is_api && (is_local.is_ok() || access.has_keys().await?)) {
        return Ok(None);
    }
    if !access.has_keys().await? {
        return is_local.map(|()| Some(Caller::unlimited(Owner::local())));
    }
    let needed =
        || ApiError::new(Code::Unauthorized, "an API key is needed, in `Authorization: Bearer` or in `x-api-key`");
    access.admit(sent_key(&parts.headers).ok_or_else(needed)?).await.map(Some)
}

/// `x-api-key` comes first, as a proxy may use `Authorization` for a login of its own.
fn sent_key(headers: &HeaderMap) -> Option<&[u8]> {
    let bearer = || {
        let (scheme, key) = headers.get(header::AUTHORIZATION)?.as_bytes().split_at_checked("bearer ".len())?;
        scheme.eq_ignore_ascii_case(b"bearer ").then(|| key.trim_ascii())
    };
    headers.get("x-api-key").map(|key| key.as_bytes()).filter(|key| !key.is_empty()).or_else(bearer)
}
