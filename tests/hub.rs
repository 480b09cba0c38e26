//! Downloads, from a stand-in for the hub on loopback.

use std::process::Command;
use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::remote::mock::Mock;
use crate::remote::protocols::Kind;
use crate::support::*;

const FALLBACK: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const TOKEN: &str = "hf_test";

/// Has one model, under the fallback's name, for those who show the token.
struct Hub {
    url: String,
    home: TempDir,
    runtime: tokio::runtime::Runtime,
}

impl Hub {
    fn start() -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let model = Arc::new(Tiny::dense());
        let router = Router::new().fallback(move |uri, headers| std::future::ready(respond(&model, &uri, &headers)));
        runtime.spawn(axum::serve(listener, router).into_future());
        Self { url, home: TempDir::new().unwrap(), runtime }
    }

    fn command(&self) -> Command {
        let mut command = ear_server();
        command.env("HF_ENDPOINT", &self.url).env("HF_HOME", self.home.path()).env("HF_TOKEN", TOKEN);
        command.env("EAR_PORT", "0").current_dir(self.home.path());
        for name in ["HF_HUB_CACHE", "HF_HUB_OFFLINE", "ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY"] {
            command.env_remove(name).env_remove(name.to_lowercase());
        }
        command
    }
}

fn respond(model: &Tiny, uri: &Uri, headers: &HeaderMap) -> Response {
    if headers.get("authorization").is_none_or(|sent| *sent != format!("Bearer {TOKEN}")) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    if uri.path().starts_with(&format!("/api/models/{FALLBACK}")) {
        return json!({"sha": COMMIT, "siblings": []}).to_string().into_response();
    }
    let Some(file) = uri.path().strip_prefix(&format!("/{FALLBACK}/resolve/{COMMIT}/")) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let bytes = std::fs::read(model.folder().join(file)).unwrap();
    let checksum = [("x-linked-etag", format!("\"{:x}\"", Sha256::digest(&bytes)))];
    let Some(range) = headers.get("range") else { return (checksum, bytes).into_response() };
    let from: usize = range.to_str().unwrap().trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap();
    (StatusCode::PARTIAL_CONTENT, checksum, bytes[from..].to_vec()).into_response()
}

#[test]
fn the_default_model_gives_way_to_the_fallback_which_then_loads_from_the_cache() {
    let hub = Hub::start();
    let server = Server::of(&mut hub.command());
    assert_eq!(server.get("/readyz").json()["model"], FALLBACK);
    assert!(server.log().contains("Qwen/Qwen3-0.6B is not available"));

    let mut command = hub.command();
    drop(hub.runtime);
    assert_eq!(Server::of(command.args(["--model", FALLBACK])).get("/readyz").json()["model"], FALLBACK);
}

#[test]
fn a_model_that_the_user_named_is_never_swapped() {
    let hub = Hub::start();
    let line = failure_of(hub.command().args(["--model", "Qwen/Qwen3-0.6B"]));
    assert!(line.contains("Qwen/Qwen3-0.6B") && line.contains("404"), "{line}");
    let line = failure_of(hub.command().args(["--model", FALLBACK]).env("HF_TOKEN", "wrong"));
    assert!(line.contains("401") && line.contains("HF_TOKEN"), "{line}");
    let line = failure_of(hub.command().args(["--model", FALLBACK]).env("HF_HUB_OFFLINE", "1"));
    assert!(line.contains("HF_HUB_OFFLINE"), "{line}");
}

#[test]
fn a_broken_download_goes_on_and_a_damaged_one_is_thrown_away() {
    let hub = Hub::start();
    let folder = hub.home.path().join(format!("hub/models--{}/snapshots/{COMMIT}", FALLBACK.replace('/', "--")));
    let partial = folder.join("model.safetensors.incomplete");
    let weights = std::fs::read(Tiny::dense().folder().join("model.safetensors")).unwrap();
    std::fs::create_dir_all(&folder).unwrap();

    std::fs::write(&partial, [0; 1000]).unwrap();
    assert!(failure_of(hub.command().args(["--model", FALLBACK])).contains("model.safetensors arrived damaged"));
    assert!(!partial.exists());

    std::fs::write(&partial, &weights[..1000]).unwrap();
    Server::of(hub.command().args(["--model", FALLBACK]));
    assert!(std::fs::read(folder.join("model.safetensors")).unwrap() == weights);
}

#[test]
fn the_remote_engine_downloads_no_weights_and_then_needs_no_hub() {
    let (hub, remote) = (Hub::start(), Mock::start(Kind::Vllm, &Tiny::dense()));
    let flags = ["--model", FALLBACK, "--remote-url", &remote.url];
    Server::of(hub.command().args(flags));
    let folder = hub.home.path().join(format!("hub/models--{}/snapshots/{COMMIT}", FALLBACK.replace('/', "--")));
    assert!(folder.join("tokenizer.json").exists() && !folder.join("model.safetensors").exists());
    Server::of(hub.command().args(flags).env("HF_HUB_OFFLINE", "1"));
    Server::of(hub.command().args(&flags[..2]));
}
