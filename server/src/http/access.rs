//! Decides whether a request is let in, and as whom, before its body is read.

mod origins;
mod rate;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use axum::middleware::Next;
use axum::response::Response;

use super::{App, body};
use crate::account::Account;
use crate::cli::ServeOptions;
use crate::owner::{Caller, Owner};
use crate::problem::{Code, Problem};
use crate::store::Store;
use crate::tally::Tally;
pub use origins::Origins;
use rate::Rates;

/// They hold nothing of any owner, and are asked by names that the server cannot know.
pub const PROBES: [&str; 3] = ["/healthz", "/readyz", "/metrics"];
const API: &str = "/v1/";
/// How many an owner's requests under way may hold together.
const LARGEST_BODIES: usize = 8;

pub struct Access {
    pub origins: Origins,
    rates: Rates,
    bytes: Tally,
    /// Once true, always true: losing the table must not open the server.
    has_keys: AtomicBool,
}

pub async fn admit(State(app): State<Arc<App>>, request: Request, next: Next) -> Result<Response, Problem> {
    let (mut parts, body) = request.into_parts();
    let caller = match app.access.caller(&app.store, &parts).await {
        Ok(Some(caller)) => caller,
        // Nothing outside the API reads a body, so nobody without a key gets one into memory.
        Ok(None) => {
            body::discard_unread(&parts, body);
            return Ok(next.run(Request::from_parts(parts, Body::empty())).await);
        }
        Err(problem) => {
            body::discard_unread(&parts, body);
            return Err(problem);
        }
    };
    let byte_limit = if caller.limits.is_some() { LARGEST_BODIES * body::limit(&app) } else { usize::MAX };
    let account = Account { owner: caller.owner.clone(), bytes: app.access.bytes.open(&caller.owner), byte_limit };
    parts.extensions.insert(caller);
    let mut response = account.charge_for(next.run(Request::from_parts(parts, body))).await;
    // A proxy's cache does not know that `x-api-key` tells owners apart.
    response.headers_mut().insert(header::CACHE_CONTROL, header::HeaderValue::from_static("no-store"));
    Ok(response)
}

impl Access {
    pub fn new(options: &ServeOptions) -> Self {
        Self {
            origins: Origins::new(options),
            rates: Rates::default(),
            bytes: Tally::default(),
            has_keys: false.into(),
        }
    }

    pub async fn has_keys(&self, store: &Store) -> sqlx::Result<bool> {
        if !self.has_keys.load(Ordering::SeqCst) && store.has_keys().await? {
            self.has_keys.store(true, Ordering::SeqCst);
        }
        Ok(self.has_keys.load(Ordering::SeqCst))
    }

    /// None outside the API. Keys are looked up at every request, so that one is revoked at once on all replicas.
    async fn caller(&self, store: &Store, parts: &Parts) -> Result<Option<Caller>, Problem> {
        let (path, is_local) = (parts.uri.path(), self.origins.check(parts));
        if PROBES.contains(&path) || (!path.starts_with(API) && (is_local.is_ok() || self.has_keys(store).await?)) {
            return Ok(None);
        }
        if !self.has_keys(store).await? {
            return is_local.map(|()| Some(Caller { owner: Owner::local(), limits: None, retry: None }));
        }
        let refused = |detail| Problem::new(Code::Unauthorized, detail);
        let secret = sent_key(&parts.headers)
            .ok_or_else(|| refused("an API key is needed, in `Authorization: Bearer` or in `x-api-key`"))?;
        let key = store.key(secret).await?.ok_or_else(|| refused("the API key is unknown, or was revoked"))?;
        self.rates.take(&key.name, key.limits.rate, Instant::now())?;
        Ok(Some(Caller { owner: key.owner, limits: Some(key.limits), retry: None }))
    }
}

/// `x-api-key` comes first, as a proxy may use `Authorization` for a login of its own.
fn sent_key(headers: &HeaderMap) -> Option<&[u8]> {
    let bearer = || {
        let (scheme, key) = headers.get(header::AUTHORIZATION)?.as_bytes().split_at_checked("bearer ".len())?;
        scheme.eq_ignore_ascii_case(b"bearer ").then(|| key.trim_ascii())
    };
    headers.get("x-api-key").map(|key| key.as_bytes()).filter(|key| !key.is_empty()).or_else(bearer)
}
