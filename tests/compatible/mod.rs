//! The routes for Anthropic's and OpenAI's clients. `tests/clients` runs those clients themselves.

mod anthropic;
mod errors;
mod openai;

use serde_json::{Value, json};

use crate::support::*;

const MESSAGES: &str = "/v1/messages";
const CHAT: &str = "/v1/chat/completions";
const QUESTION: &str = "When is rent due?";

fn with(mut request: Value, settings: Value) -> Value {
    request.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    request
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn number(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

/// Each event's name, if it has one, and its data.
fn stream(server: &Server, path: &str, request: &Value) -> Vec<(Option<String>, Value)> {
    let reply = server.post(path, &with(request.clone(), json!({"stream": true})));
    assert_eq!(reply.headers["content-type"], "text/event-stream", "{}", reply.text);
    let event = |block: &str| {
        let field = |name: &str| block.lines().find_map(|line| line.strip_prefix(name));
        let data = field("data: ")?;
        Some((field("event: ").map(str::to_owned), serde_json::from_str(data).unwrap_or_else(|_| data.into())))
    };
    reply.text.split("\n\n").filter_map(event).collect()
}

/// Whatever `ear` says against the answer, the text says too.
#[track_caller]
fn assert_text_warns(shown: &str, ear: &Value) {
    for (status, words) in
        [("no_evidence", "No evidence:"), ("unverified", "Unverified:"), ("incomplete", "Incomplete:")]
    {
        assert_eq!(shown.contains(words), ear["status"] == status, "{shown}");
    }
    for warning in items(&ear["warnings"]) {
        assert!(shown.contains(&format!("Warning: {}", text(warning))), "{shown}");
    }
}
