//! Refusals and failures, in each vendor's shape.

use super::*;

/// `kind` is Anthropic's `type`, or OpenAI's `code`.
#[track_caller]
fn assert_error(path: &str, reply: &Reply, status: u16, kind: &str, cause: &str) {
    assert_eq!(reply.status, status, "{}", reply.text);
    assert_eq!(reply.headers["content-type"], "application/json");
    let body: Value = serde_json::from_str(&reply.text).unwrap();
    if path == MESSAGES {
        assert_eq!((text(&body["type"]), text(&body["error"]["type"])), ("error", kind));
        assert_eq!(reply.headers["request-id"], text(&body["request_id"]));
    } else {
        assert_eq!(body["error"]["code"], kind);
    }
    assert!(text(&body["error"]["message"]).contains(cause), "{body}");
}

/// Both routes take it.
fn request(document: &str) -> Value {
    let system = json!({"role": "system", "content": format!("<context>{document}</context>")});
    json!({"messages": [system, {"role": "user", "content": QUESTION}], "max_tokens": 1})
}

fn asking_about(part: Value) -> Value {
    json!({"messages": [{"role": "user", "content": [part, {"type": "text", "text": QUESTION}]}]})
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let server = Server::tiny(&[]);
    let document = |source: Value| asking_about(json!({"type": "document", "source": source}));
    let file = |file: Value| asking_about(json!({"type": "file", "file": file}));
    let prefill = json!([{"role": "user", "content": QUESTION}, {"role": "assistant", "content": "On"}]);
    for (settings, cause) in [
        (json!({"tools": [{"name": "search"}], "tool_choice": {"type": "any"}}), "`tool_choice`"),
        (json!({"stop_sequences": ["."]}), "`stop_sequences`"),
        (json!({"output_config": {"format": {"type": "json_schema"}}}), "`output_config.format`"),
        (json!({"temprature": 1}), "`temprature`"),
        (json!({"messages": prefill}), "prefill"),
        (asking_about(json!({"type": "image", "source": {}})), "messages[0].content[0]: `image`"),
        (asking_about(json!({"type": "search_result"})), "`search_result`"),
        (document(json!({"type": "url", "url": server.url})), "`url`"),
        (document(json!({"type": "content", "content": [{"type": "image"}]})), "source.content[0]: `image`"),
        (document(json!({"type": "text", "data": " "})), "blank"),
        (document(json!({"type": "base64", "data": "%"})), "base64"),
        (document(json!({"type": "base64", "data": "JVBERi0xLjcK"})), "PDF"),
    ] {
        let reply = server.post(MESSAGES, &with(request("A."), settings));
        assert_error(MESSAGES, &reply, 400, "invalid_request_error", cause);
    }
    for (settings, code, cause) in [
        (json!({"tools": [{"type": "function"}], "tool_choice": "required"}), "not_supported", "`tool_choice`"),
        (json!({"n": 2}), "not_supported", "`n`"),
        (
            json!({"response_format": {"type": "json_object"}, "ear": {"answer_type": "date"}}),
            "invalid_request",
            "either",
        ),
        (json!({"messages": [{"role": "tool", "content": "1"}]}), "not_supported", "`tool`"),
        (
            json!({"messages": [{"role": "user", "content": "Find a title. <chat_history><context>A.</context> B?</chat_history>"}]}),
            "not_supported",
            "chat_history",
        ),
        (json!({"messages": []}), "invalid_request", "`messages`"),
        (json!({"ear": {"quotes": 1}}), "invalid_request", "`quotes`"),
        (asking_about(json!({"type": "image_url", "image_url": {}})), "not_supported", "`image_url`"),
        (file(json!({})), "invalid_request", "`file_data`"),
        (file(json!({"file_data": "H4sIAAAAAAAAAw=="})), "unsupported_document", ".gz"),
    ] {
        assert_error(CHAT, &server.post(CHAT, &with(request("A."), settings)), 400, code, cause);
    }
    assert_eq!(server.get("/v1/documents").json()["data"], json!([]));
    let missing = server.post(MESSAGES, &document(json!({"type": "file", "file_id": "doc_none"})));
    assert_error(MESSAGES, &missing, 404, "not_found_error", "doc_none");
}

#[test]
fn every_layer_fails_in_the_vendors_shape() {
    let server = Server::tiny(&["--max-text-bytes", "10000", "--max-context", "2048"]);
    for (path, [malformed, large, long, method, route]) in [
        (
            MESSAGES,
            [
                "invalid_request_error",
                "request_too_large",
                "invalid_request_error",
                "invalid_request_error",
                "not_found_error",
            ],
        ),
        (CHAT, ["malformed_request", "too_large", "context_length_exceeded", "method_not_allowed", "not_found"]),
    ] {
        let whole = with(request(&"Word. ".repeat(1000)), json!({"ear": {"reading": "whole"}}));
        assert_error(path, &server.post_bytes(path, "application/json", "{"), 400, malformed, "JSON");
        assert_error(path, &server.post_bytes(path, "application/json", vec![b' '; 2 << 20]), 413, large, "1048576");
        assert_error(path, &server.post(path, &request(&"a".repeat(10_001))), 413, large, "10001");
        assert_error(path, &server.post(path, &whole), 400, long, "2048");
        assert_error(path, &server.get(path), 405, method, "GET");
        assert_error(path, &server.get(&format!("{path}/batches")), 404, route, "batches");
    }
}

#[test]
fn the_queue_is_shared_and_a_hang_up_frees_its_place() {
    let server = Server::tiny(&["--max-batch", "1", "--max-queue", "1"]);
    let _running = server.occupy();
    for (path, kind) in [(MESSAGES, "rate_limit_error"), (CHAT, "queue_full")] {
        let streamed = with(request("A."), json!({"stream": true})).to_string();
        let waiting = server.request("POST", path).body(streamed).send().unwrap();
        let refused = server.post(path, &request("A."));
        assert_error(path, &refused, 429, kind, "queue of 1");
        assert!(refused.headers.contains_key("retry-after"));
        drop(waiting);
        eventually("the place to be free", || (server.metric("ear_queue_depth") == 0.0).then_some(()));
    }
}

#[test]
fn a_stream_that_fails_ends_in_an_error() {
    let server = Server::tiny(&["--request-timeout", "2"]);
    let request = with(request(text(&endless()["documents"][0]["text"])), json!({"ear": {"reading": "whole"}}));
    let (name, last) = stream(&server, MESSAGES, &request).pop().unwrap();
    assert_eq!((name.as_deref(), text(&last["error"]["type"])), (Some("error"), "timeout_error"));
    assert_eq!(stream(&server, CHAT, &request).pop().unwrap().1["error"]["code"], "timeout");
}
