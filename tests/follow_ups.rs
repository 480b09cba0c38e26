//! Questions that lean on earlier ones.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_follow_up_is_searched_for_with_the_question_before_it() {
    let (server, text) = (Server::tiny(&["--read-budget", "700"]), contract(40));
    let reads_deposit = |reply: &Value| {
        let place = |passage: &Value, end: &str| passage[end].as_u64().unwrap() as usize;
        let mut passages = reply["reading"]["passages"].as_array().into_iter().flatten();
        passages.any(|passage| text[place(passage, "byte_start")..place(passage, "byte_end")].contains("deposit"))
    };
    let ask =
        |question: &str| server.answer(&json!({"question": question, "documents": [{"text": text}], "max_tokens": 1}));
    let first = ask("Is there a deposit?");
    assert!(!reads_deposit(&ask("How high?")));

    let mut request = json!({"question": "How high?", "previous": first["id"], "max_tokens": 1});
    let second = server.answer(&request);
    assert!(reads_deposit(&second), "{second}");
    assert_eq!((&second["previous"], &second["document_ids"]), (&first["id"], &first["document_ids"]));

    (request["previous"], request["background"]) = (second["id"].clone(), true.into());
    let path = format!("/v1/answers/{}", server.post("/v1/answers", &request).json()["id"].as_str().unwrap());
    let third = eventually("the job", || {
        Some(server.get(&path).json()).filter(|job| job["status"] != "queued" && job["status"] != "running")
    });
    assert!(reads_deposit(&third) && third["previous"] == second["id"], "{third}");

    let said = |role: &str, content: &str| json!({"role": role, "content": content});
    let messages =
        [said("user", &text), said("user", "Is there a deposit?"), said("assistant", "Yes"), said("user", "How high?")];
    assert!(reads_deposit(
        &server.post("/v1/chat/completions", &json!({"messages": messages, "max_tokens": 1})).json()["ear"]
    ));

    let unknown = server.post("/v1/answers", &json!({"question": "And?", "previous": "ans_0"}));
    unknown.assert_problem(404, "not_found", &["previous", "ans_0"]);
}
