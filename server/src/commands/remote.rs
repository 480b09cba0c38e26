//! A running server, as `ear-server add` talks to it. All of it blocks.

use std::time::Duration;

use anyhow::Context;
use ear_retry::{Retryable, asked_pause, is_passing, retrying, root_cause};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use serde::Deserialize;
use serde_json::{Value, json};

use super::folder::Filed;
use crate::error::{ApiError, Code};
use crate::http::wire::Outcome;
use crate::service::records::Metadata;

const PROBE_PATIENCE: Duration = Duration::from_secs(5);

pub struct RemoteServer {
    url: String,
    client: Client,
    key: Option<String>,
}

struct Failure {
    error: ApiError,
    /// None if trying again would not help.
    pause: Option<Duration>,
}

#[derive(Deserialize)]
struct Problem {
    code: Code,
    detail: String,
}

#[derive(Deserialize)]
struct FiledDocument {
    outcome: Outcome,
    document: Document,
}

#[derive(Deserialize)]
struct Document {
    id: String,
    warnings: Vec<String>,
}

impl Retryable for Failure {
    fn passing(&self) -> Option<(&str, Duration)> {
        self.pause.map(|pause| (self.error.detail.as_str(), pause))
    }
}

impl RemoteServer {
    pub fn new(url: &str) -> anyhow::Result<Self> {
        let parsed = reqwest::Url::parse(url).ok().filter(|url| url.scheme().starts_with("http"));
        let parsed = parsed.context("--url must be a server's address, such as http://127.0.0.1:8080")?;
        // A long scan takes hours, and the server has its own limit. A redirect would take the key elsewhere.
        let mut client = Client::builder().timeout(None).redirect(reqwest::redirect::Policy::none());
        if matches!(parsed.host_str(), Some("127.0.0.1" | "localhost")) {
            client = client.no_proxy();
        }
        let key = std::env::var("EAR_API_KEY").ok().filter(|key| !key.is_empty());
        Ok(Self { url: url.trim_end_matches('/').to_owned(), client: client.build()?, key })
    }

    /// Asked with no key, since another program may have the port.
    pub fn is_ear(&self) -> bool {
        let reply = self.client.get(format!("{}/openapi.json", self.url)).timeout(PROBE_PATIENCE).send();
        let specification = reply.ok().and_then(|reply| serde_json::from_reader::<_, Value>(reply).ok());
        specification.is_some_and(|specification| specification["info"]["title"] == "EAR")
    }

    pub fn put_file(
        &self,
        collection: &str,
        (name, bytes): (&str, &[u8]),
        metadata: Option<&Metadata>,
    ) -> Result<Filed, ApiError> {
        let url = format!("{}/v1/collections/{}/files", self.url, utf8_percent_encode(collection, NON_ALPHANUMERIC));
        let title = HeaderValue::from_bytes(name.as_bytes());
        let title = title.map_err(|_| ApiError::invalid("its name holds a control character"))?;
        let attempt = || {
            let request = self.client.post(&url).header(CONTENT_TYPE, "application/octet-stream");
            let mut request = request.header("x-document-title", &title).body(bytes.to_vec());
            if let Some(metadata) = metadata {
                request = request.header("x-document-metadata", json!(metadata).to_string().into_bytes());
            }
            send(self.key.iter().fold(request, |request, key| request.header("x-api-key", key.trim())))
        };
        let FiledDocument { outcome, document } = retrying(&|| false, attempt).map_err(|failure| failure.error)?;
        Ok(Filed { outcome, id: document.id, warnings: document.warnings })
    }
}

fn send(request: RequestBuilder) -> Result<FiledDocument, Failure> {
    let failure = |code, detail: String, pause| Failure { error: ApiError::new(code, detail), pause };
    let away = |error: reqwest::Error| {
        let detail = format!("the server cannot be reached: {}", root_cause(&error));
        failure(Code::EngineUnavailable, detail, Some(Duration::ZERO))
    };
    let response = request.send().map_err(away)?;
    let (status, pause) = (response.status(), asked_pause(response.headers().get(RETRY_AFTER)));
    let (body, pause) = (response.bytes().map_err(away)?, is_passing(status.as_u16()).then_some(pause));
    serde_json::from_slice(&body).map_err(|_| match serde_json::from_slice(&body) {
        Ok(Problem { code: Code::Unauthorized, detail }) => {
            failure(Code::Unauthorized, format!("{detail}; set EAR_API_KEY"), None)
        }
        Ok(Problem { code, detail }) => failure(code, detail, pause),
        // A proxy's own limit.
        Err(_) if status == 413 => failure(Code::TooLarge, format!("the server answered {status}"), None),
        Err(_) => failure(Code::EngineUnavailable, format!("the server answered {status}, and not as EAR does"), pause),
    })
}
