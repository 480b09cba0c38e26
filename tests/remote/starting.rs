//! What is asked of a remote server at start, and what is refused.

use serde_json::json;

use super::mock::{Mishap, Mock};
use super::protocols::{CONTEXT, KINDS, Kind};
use super::*;

#[test]
fn the_kind_the_context_and_the_slots_are_the_servers_own_and_no_weights_are_needed() {
    for kind in KINDS {
        let model = Tiny::dense();
        let mock = Mock::start(kind, &model);
        std::fs::remove_file(model.folder().join("model.safetensors")).unwrap();
        let remote = load_remote(&model, &format!("{}/v1/", mock.url));
        let (info, concurrency) = (remote.engine.info(), if kind == Kind::Llama { 2 } else { 16 });
        assert_eq!(
            (info.context, remote.prompting.read_budget, info.concurrency),
            (CONTEXT - 8, CONTEXT - 8, concurrency)
        );
        let longest = Prompt { tokens: random_tokens(1, info.context), shared: 0 };
        Script::default().run(&*remote.engine, &longest, "a", "doc").unwrap();
    }
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    let (model, tagged, adapter) = (Tiny::dense(), with_tags(), Tiny::adapter());
    let (mock, nameless) = (Mock::start(Kind::Vllm, &model), Mock::start(Kind::Vllm, &model));
    nameless.state().hides_its_kind = true;
    let usual = |more: &[&str]| -> Vec<String> {
        ["--model", model.name(), "--remote-url", &mock.url].iter().chain(more).map(|&flag| flag.into()).collect()
    };
    let only = |flags: [&str; 4]| flags.map(String::from).to_vec();
    let refusals = [
        (only(["--model", model.name(), "--engine", "remote"]), "needs --remote-url"),
        (only(["--remote-url", &mock.url, "--engine", "remote"]), "needs --model"),
        (only(["--model", model.name(), "--remote-url", "user:secret@host"]), "whole http://"),
        (only(["--model", model.name(), "--remote-url", &format!("{}/x", mock.url)]), "/v1/models with 404"),
        (only(["--model", model.name(), "--remote-url", &nameless.url]), "--remote-kind"),
        (only(["--model", tagged.name(), "--remote-url", &mock.url]), "differ at \"<analysis>"),
        (usual(&["--engine", "native"]), "--engine names another"),
        (usual(&["--adapter", adapter.name()]), "--adapter"),
        (usual(&["--judge", adapter.name()]), "--judge takes a URL"),
        (usual(&["--precision", "f32"]), "--precision"),
        (usual(&["--remote-model", "absent"]), "does not list absent"),
        (usual(&["--max-context", "5000"]), "it has 4096"),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (flags, cause) in refusals {
        let line = failure_of(ear_server().args(flags).args(["--port", "0", "--data-dir"]).arg(folder.path()));
        assert!(line.contains(cause) && !line.contains("secret"), "{cause}: {line}");
    }
    Server::start(model.name(), &["--remote-url", &nameless.url, "--remote-kind", "vllm", "--adapter", "none"]);
}

#[test]
fn the_key_and_the_model_are_sent_and_failures_pass_without_showing_the_key() {
    for (kind, field) in [(Kind::Vllm, "model"), (Kind::Sglang, "lora_path")] {
        let model = Tiny::dense();
        let mock = Mock::start(kind, &model);
        let flags = ["--model", model.name(), "--remote-url", &mock.url, "--remote-model", "tuned"];
        let server = Server::of(ear_server().args(flags).env("EAR_REMOTE_API_KEY", "sesame"));
        let request = json!({"question": "Why?", "documents": [{"text": TEXT}], "max_tokens": 1});
        mock.state().mishaps = [Mishap::Status(502), Mishap::Status(401)].into();
        let refusal = server.post("/v1/answers", &request);
        assert!(refusal.status == 500 && !refusal.text.contains("sesame"), "{}", refusal.text);

        mock.state().mishaps = [Mishap::HangUp; 4].into();
        server.post("/v1/answers", &request).assert_problem(503, "engine_unavailable", &[]);

        assert_eq!(server.answer(&request)["model"], "tuned");
        let asked = mock.take_asked().pop().unwrap();
        assert_eq!((asked.authorization.as_deref(), &asked.body[field]), (Some("Bearer sesame"), &json!("tuned")));
        assert!(server.log().contains("502") && !server.log().contains("sesame"));
    }
}
