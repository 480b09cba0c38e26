//! What every client of another server needs. No error holds the URL, which may have a password, or the key.

use std::net::IpAddr;

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};

/// `url` without a last `/v1`, if it is a whole HTTP address.
pub fn base(url: &str) -> Option<Url> {
    let mut base = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let path = base.path().trim_end_matches('/').trim_end_matches("/v1").to_owned();
    base.set_path(&path);
    Some(base)
}

/// `path` starts with a slash.
pub fn route(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}{path}", base.path().trim_end_matches('/')));
    url
}

/// The key in the environment's `variable` as a bearer token, if there is one.
pub fn key_headers(variable: &str) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    if let Some(key) = std::env::var(variable).ok().filter(|key| !key.trim().is_empty()) {
        let bearer = HeaderValue::try_from(format!("Bearer {}", key.trim()));
        let mut bearer = bearer.map_err(|_| format!("{variable} holds a character that no key has"))?;
        bearer.set_sensitive(true);
        headers.insert(AUTHORIZATION, bearer);
    }
    Ok(headers)
}

/// A proxy's loopback is not ours.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
