//! Gives each request an id, a log line and a count.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, header};
use axum::middleware::Next;
use axum::response::Response;
use tracing::Instrument;

use super::access::PROBES;
use crate::service::metrics::Metrics;

const REQUEST_ID: &str = "x-request-id";
const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

#[derive(Clone, Default)]
pub struct RequestId(pub String);

pub async fn observe(State(metrics): State<Arc<Metrics>>, mut request: Request, next: Next) -> Response {
    let started = Instant::now();
    let is_tame = |id: &&str| {
        (1..=128).contains(&id.len()) && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
    };
    let sent = request.headers().get(REQUEST_ID).and_then(|id| id.to_str().ok()).filter(is_tame);
    let id = sent.map_or_else(|| uuid::Uuid::new_v4().simple().to_string(), str::to_owned);
    // The route's pattern and a known method, never the client's own words.
    let route = request.extensions().get::<MatchedPath>().map_or("unknown", MatchedPath::as_str).to_owned();
    let method = METHODS.into_iter().find(|&known| request.method() == known).unwrap_or("other");

    request.extensions_mut().insert(RequestId(id.clone()));
    let span = tracing::info_span!("request", request_id = id);
    let mut response = next.run(request).instrument(span.clone()).await;
    let (status, elapsed) = (response.status(), started.elapsed());
    metrics.record_request(method, &route, status.as_str(), elapsed);
    if !PROBES.contains(&route.as_str()) {
        tracing::info!(parent: &span, method, route, status = status.as_u16(), ms = elapsed.as_millis() as u64, "responded");
    }
    let headers = response.headers_mut();
    headers.extend(HeaderValue::try_from(id).ok().map(|id| (header::HeaderName::from_static(REQUEST_ID), id)));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    // A foreign page's `img` or `script` sends no `Origin`.
    headers.insert("cross-origin-resource-policy", HeaderValue::from_static("same-origin"));
    response
}
