//! Long documents through the server, on the native engine.

use serde_json::{Value, json};

use crate::support::*;

fn whole(document: &Value) -> Value {
    json!({"question": "Why?", "documents": [document], "reading": "whole", "max_tokens": 300})
}

#[test]
#[cfg(target_os = "linux")]
fn a_tiny_qwen3_reads_128k_tokens_whole_in_under_two_gibibytes() {
    let yarn = json!({"rope_type": "yarn", "factor": 4.5, "original_max_position_embeddings": 32_768});
    let model = Tiny::dense().with("config.json", json!({"max_position_embeddings": 40_960, "rope_scaling": yarn}));
    let server = Server::start(model.name(), &[]);
    let text: String = (0..8192).map(|number| format!("Item {number:09}. ")).collect();
    let reply = assert_stream_joins_to_its_reply(server.stream(&whole(&json!({"text": text}))));
    assert_sound(&reply, &[&text]);
    let read = json!({"mode": "whole", "tokens_read": 131_072, "tokens_total": 131_072, "documents_searched": 1});
    assert_eq!(reply["reading"], read);
    println!("peak memory: {} MiB", server.peak_memory() >> 20);
    assert!(server.peak_memory() < 2 << 30);
}

#[test]
fn what_the_memory_cannot_hold_is_refused_with_the_numbers_or_selected() {
    let server = Server::tiny(&["--kv-memory", "1", "--read-budget", "100000"]);
    let mut request = whole(&json!({"text": "A word. ".repeat(1000)}));
    server.post("/v1/answers", &request).assert_problem(422, "memory_exceeded", &["need 3 MiB", "limit is 1 MiB"]);
    (request["reading"], request["question"]) = ("auto".into(), "Which word?".into());
    assert_eq!(server.answer(&request)["reading"]["mode"], "select");
}

#[test]
fn a_documents_kv_outlives_the_process_but_not_the_document() {
    let (model, data) = (Tiny::dense(), tempfile::tempdir().unwrap());
    let start = || Server::start(model.name(), &["--data-dir", data.path().to_str().unwrap()]);
    let saved = || std::fs::read_dir(data.path().join("kv")).unwrap().count();
    let server = start();
    let ids = ["One. ", "Two. "].map(|text| server.post("/v1/documents", &json!({"text": text.repeat(300)})).json());
    let ids = ids.map(|document| document["id"].as_str().unwrap().to_owned());
    let first = ids.each_ref().map(|id| server.answer(&whole(&json!({"id": id}))));
    let mut unstored = whole(&json!({"text": "Three."}));
    unstored["store"] = false.into();
    server.answer(&unstored);
    server
        .answer(&json!({"question": "Selected?", "documents": [{"text": "Selected. ".repeat(999)}], "max_tokens": 1}));
    drop(server);

    let server = start();
    assert_eq!(saved(), 2);
    server.delete(&format!("/v1/documents/{}", ids[0]));
    assert_eq!(saved(), 1);
    let again = server.answer(&whole(&json!({"id": ids[1]})));
    assert!(again["usage"]["cached_tokens"].as_u64() > Some(1500));
    assert_eq!(written(&again), written(&first[1]));
}

#[test]
fn a_document_that_is_deleted_while_it_is_read_leaves_no_kv() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::tiny(&["--data-dir", data.path().to_str().unwrap(), "--max-batch", "1"]);
    let document = server.post("/v1/documents", &json!({"text": MIXED_TEXT})).json();
    let running = server.occupy();
    let waiting = server.stream(&whole(&json!({"id": document["id"]})));
    assert_eq!(server.delete(&format!("/v1/documents/{}", document["id"].as_str().unwrap())).status, 204);
    drop(running);

    assert!(assert_stream_joins_to_its_reply(waiting)["warnings"].to_string().contains("deleted meanwhile"));
    eventually("the KV to go", || std::fs::read_dir(data.path().join("kv")).unwrap().next().is_none().then_some(()));
}

#[test]
fn a_short_question_does_not_wait_for_a_long_read() {
    let server = Server::tiny(&[]);
    let _running = server.occupy();
    server.answer(&whole(&json!({"text": "Because."})));
    assert_eq!(server.get("/v1/answers").json()["data"].as_array().unwrap().len(), 1);
}
