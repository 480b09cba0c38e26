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

#[test]
fn a_collection_is_asked_through_both_routes_and_its_quotes_name_their_files() {
    let server = Server::tiny(&[]);
    let stored = [("bins.txt", "Bins go out on Monday.", 2024), ("gates.txt", "Gates shut at ten.", 2023)];
    for (title, text, year) in stored {
        let document = json!({"title": title, "text": text, "collection": "rules", "metadata": {"year": year}});
        server.post("/v1/documents", &document).json();
    }
    let source = json!({"type": "text", "media_type": "text/plain", "data": "Keys are at the desk."});
    let block = json!({"type": "document", "source": source, "citations": {"enabled": true}});
    // With no document beside it, its first sentence would be taken for one.
    let asked = json!({"type": "text", "text": format!("I moved in last week, and have read nothing.\n\n{QUESTION}")});
    let request = |content: &Value, documents: Value, seed: u64| {
        let (messages, ear) =
            (json!([{"role": "user", "content": content}]), json!({"seed": seed, "documents": documents}));
        json!({"max_tokens": 400, "temperature": 2, "messages": messages, "ear": ear})
    };
    for (path, content, own) in
        [(CHAT, json!([asked]), 0), (MESSAGES, json!([asked]), 0), (MESSAGES, json!([block, asked]), 1)]
    {
        let mut listed = 0;
        for seed in 0..12 {
            let reply =
                server.post(path, &request(&content, json!([{"collection": "rules", "where": {"year": 2024}}]), seed));
            let (reply, quoted) = (reply.json(), r#"\"Bins go out on Monday.\" (bins.txt)"#);
            let ear = &reply["ear"];
            assert_eq!((items(&ear["documents"]).len(), items(&ear["document_ids"]).len()), (own, own + 1));
            let from_collection =
                items(&ear["evidence"]).iter().filter(|quote| quote["location"]["document_index"] == own);
            let shown = format!("{}{}", reply["content"], reply["choices"]);
            assert_eq!(shown.matches(quoted).count(), from_collection.count(), "{shown}");
            assert!(!shown.contains(r#"desk.\" ("#), "a cited quote is not listed too: {shown}");
            listed += shown.matches(quoted).count();
        }
        assert!(listed > 0);
        assert_eq!(server.post(path, &request(&content, json!([{"collection": "none"}]), 0)).status, 404);
    }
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
