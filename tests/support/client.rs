//! HTTP, as a client sees it.

use std::io::{BufRead, BufReader, Lines};
use std::sync::LazyLock;

use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use super::{PATIENCE, Server, eventually};

static CLIENT: LazyLock<Client> =
    LazyLock::new(|| Client::builder().no_proxy().pool_max_idle_per_host(0).timeout(PATIENCE).build().unwrap());

/// Takes even the tiny model far longer to read than a test that uses it runs.
pub fn endless() -> Value {
    json!({"question": "Why?", "documents": [{"text": "Word upon word. ".repeat(8400)}], "reading": "whole"})
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    pub fn to(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Self { status, headers, text: String::from_utf8(response.bytes().unwrap().into()).unwrap() }
    }

    /// The body of a success.
    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(self.status < 300, "{}: {}", self.status, self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn assert_problem(&self, status: u16, code: &str, causes: &[&str]) {
        assert_eq!(self.status, status, "{}", self.text);
        assert_eq!(self.headers["content-type"], "application/problem+json");
        let problem: Value = serde_json::from_str(&self.text).unwrap();
        assert_eq!((&problem["status"], &problem["code"]), (&status.into(), &code.into()), "{problem}");
        assert!(causes.iter().all(|cause| problem["detail"].as_str().unwrap().contains(cause)), "{problem}");
    }
}

/// Server-sent events as (name, data); a comment has the name `:`. Dropping it hangs up.
pub struct Events(Lines<BufReader<Response>>);

impl Events {
    pub fn of(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self(BufReader::new(response).lines())
    }
}

impl Iterator for Events {
    type Item = (String, Value);

    fn next(&mut self) -> Option<Self::Item> {
        let block: Vec<String> = self.0.by_ref().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let field = |name: &str| block.iter().find_map(|line| line.strip_prefix(name)).unwrap();
        if block.first()?.starts_with(':') {
            return Some((":".into(), Value::Null));
        }
        Some((field("event: ").into(), serde_json::from_str(field("data: ")).unwrap()))
    }
}

impl Server {
    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let request = CLIENT.request(method.parse().unwrap(), format!("{}{path}", self.url));
        match self.key.lock().unwrap().as_str() {
            "" => request,
            key => request.bearer_auth(key),
        }
    }

    /// For this request and all later ones.
    pub fn with_key(&self, key: &str) -> &Self {
        *self.key.lock().unwrap() = key.to_owned();
        self
    }

    pub fn get(&self, path: &str) -> Reply {
        Reply::to(self.request("GET", path))
    }

    pub fn delete(&self, path: &str) -> Reply {
        Reply::to(self.request("DELETE", path))
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.post_bytes(path, "application/json", body.to_string())
    }

    pub fn post_bytes(&self, path: &str, content_type: &str, body: impl Into<Vec<u8>>) -> Reply {
        Reply::to(self.request("POST", path).header("content-type", content_type).body(body.into()))
    }

    #[track_caller]
    pub fn answer(&self, request: &Value) -> Value {
        self.post("/v1/answers", request).json()
    }

    #[track_caller]
    pub fn search(&self, query: &str, documents: Value) -> Value {
        self.post("/v1/search", &json!({"query": query, "documents": documents})).json()
    }

    /// Waits until a stored document's index is ready, and returns the document.
    #[track_caller]
    pub fn indexed(&self, document: &Value) -> Value {
        let path = format!("/v1/documents/{}", document["id"].as_str().unwrap());
        eventually("the index", || Some(self.get(&path).json()).filter(|document| document["index"] == "ready"))
    }

    /// Returns once the question has its place in the queue.
    pub fn stream(&self, request: &Value) -> Events {
        let mut request = request.clone();
        request["stream"] = true.into();
        Events::of(self.request("POST", "/v1/answers").body(request.to_string()))
    }

    /// Keeps the model reading until the result is dropped.
    pub fn occupy(&self) -> Events {
        let mut events = self.stream(&endless());
        assert!(events.any(|(name, _)| name == "progress"));
        events
    }

    /// The value of one series, such as `ear_answers_total{status="answered"}`.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let text = self.get("/metrics").text;
        let value = text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {series} in {text}")).parse().unwrap()
    }
}
