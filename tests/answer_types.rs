//! Answers of a given form.

use serde_json::{Value, json};

use crate::support::*;

const LEASE: &str = "The deposit is 1,800 euros. The lease starts on 1 March 2024.";

#[test]
fn an_answer_has_the_form_that_was_asked_for() {
    let server = Server::start(STARTER, &[]);
    let deposit = json!({"type": "object", "properties": {"deposit": {"$ref": "#/$defs/sum"}}, "required": ["deposit"],
        "additionalProperties": false, "$defs": {"sum": {"type": "integer", "minimum": 1000, "maximum": 9999}}});
    let value = |question: &str, kind: Value| {
        let request = json!({"question": question, "documents": [{"text": LEASE}], "answer_type": kind});
        let reply = assert_stream_joins_to_its_reply(server.stream(&request));
        assert_eq!(reply["status"], "answered", "{reply}");
        reply["value"].clone()
    };
    assert_eq!(value("How much is the deposit?", json!("number")), 1800);
    assert_eq!(value("How much is the deposit?", json!("text")), Value::Null);
    assert!(value("Is there a deposit?", json!("boolean")).is_boolean());
    assert!(value("How much is the deposit?", json!({"schema": deposit}))["deposit"].is_u64());
    let choices = ["\"euros\" | 欧元", "dollars\n$"];
    assert!(choices.contains(&value("In what is the deposit paid?", json!({"choices": choices})).as_str().unwrap()));

    let messages = json!([{"role": "user", "content": LEASE}, {"role": "user", "content": "How much is the deposit?"}]);
    let format = json!({"type": "json_schema", "json_schema": {"name": "deposit", "strict": true, "schema": deposit}});
    let message = |max_tokens: usize| {
        let request = json!({"messages": messages, "response_format": format, "max_tokens": max_tokens});
        server.post("/v1/chat/completions", &request).json()["choices"][0]["message"].clone()
    };
    assert!(message(500)["content"].as_str().unwrap().parse::<Value>().unwrap()["deposit"].is_u64());
    let cut = message(3);
    assert!(cut["content"].is_null() && cut["refusal"].as_str().unwrap().contains("Incomplete"), "{cut}");
}

#[test]
fn a_form_that_cannot_be_used_is_refused_before_any_work() {
    let server = Server::tiny(&[]);
    for (kind, cause) in [
        (json!("integer"), "integer"),
        (json!({"choices": []}), "choices"),
        (json!({"choices": ["a", " "]}), "blank"),
        (json!({"choices": ["a".repeat(20_000)]}), "16384"),
        (json!({"schema": {"type": "sum"}}), "answer_type"),
        (json!({"schema": {"$ref": "#/nowhere"}}), "nowhere"),
    ] {
        let request = json!({"question": "Why?", "documents": [{"text": LEASE}], "answer_type": kind});
        server.post("/v1/answers", &request).assert_problem(422, "invalid_request", &[cause]);
    }
}
