//! Which web pages may use the server. With no keys, nothing else keeps a foreign page out.

use std::net::IpAddr;
use std::time::Duration;

use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderName, Method, header};
use tower_http::cors::{AllowHeaders, CorsLayer};

use crate::error::{ApiError, Code};

pub struct Origins {
    hosts: Vec<String>,
    pages: Vec<String>,
}

impl Origins {
    /// `hosts` are the server's own names, and `pages` the other origins that may call it.
    pub fn new<'a>(hosts: impl Iterator<Item = &'a String>, pages: Vec<String>) -> Self {
        Self { hosts: hosts.map(|host| host.to_ascii_lowercase()).collect(), pages }
    }

    pub fn cors(&self) -> Option<CorsLayer> {
        let layer = CorsLayer::new()
            .allow_origin(self.pages.iter().filter_map(|page| page.parse().ok()).collect::<Vec<_>>())
            .allow_methods([Method::GET, Method::POST, Method::DELETE])
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers([header::RETRY_AFTER, header::LOCATION, HeaderName::from_static("x-request-id")])
            .max_age(Duration::from_secs(600));
        (!self.pages.is_empty()).then_some(layer)
    }

    pub fn check(&self, request: &Parts) -> Result<(), ApiError> {
        let text =
            |name| request.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase());
        let host = text(header::HOST).or_else(|| request.uri.authority().map(Authority::to_string));
        let refused =
            |detail| Err(ApiError::new(Code::ForeignOrigin, format!("this server has no API keys, {detail}")));
        if let Some(host) = host.as_ref().filter(|host| !self.is_own_host(host)) {
            return refused(format!("and {host:?} is not its name; create a key, or add `--allowed-host`"));
        }
        match text(header::ORIGIN) {
            Some(origin) if !self.is_own_page(&origin, host.as_deref()) => {
                refused(format!("and a page of {origin:?} may not use it; add `--cors-origin` to allow that"))
            }
            _ => Ok(()),
        }
    }

    /// A foreign site can point its name at this machine, but not an address or `localhost`.
    fn is_own_host(&self, host: &str) -> bool {
        let Some(authority) = host.parse::<Authority>().ok().filter(|_| !host.contains('@')) else { return false };
        let name = authority.host();
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || name == "localhost"
            || self.hosts.iter().any(|own| own == name)
    }

    fn is_own_page(&self, origin: &str, host: Option<&str>) -> bool {
        let site = origin.strip_prefix("http://").or_else(|| origin.strip_prefix("https://"));
        // A proxy may have rewritten `Host`.
        let is_proxy = origin.strip_prefix("https://").is_some_and(|name| self.hosts.iter().any(|own| own == name));
        (site.is_some() && site == host) || is_proxy || self.pages.iter().any(|page| page == origin)
    }
}
