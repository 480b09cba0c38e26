//! SmolLM2-135M-Instruct, downloaded from the hub.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn it_answers_in_four_stages_from_a_long_stored_document() {
    let server = Server::start(real_model(), &["--read-budget", "300"]);
    let straw: String =
        (0..9000).map(|day| format!("On day {day} the weather was fine 😀 and nobody came.\r\n")).collect();
    let text = format!("{straw}\r\nThe security deposit is 900 euros.\r\n\r\n{straw}");
    let document = server.post_bytes("/v1/documents", "text/plain", text.as_str()).json();
    assert!(document["tokens"].as_u64().unwrap() > 131_072);

    let request =
        json!({"question": "How much is the deposit?", "documents": [{"id": document["id"]}], "max_tokens": 300});
    let reply = assert_stream_joins_to_its_reply(server.stream(&request));
    assert_sound(&reply, &[&text]);
    assert_eq!((&reply["status"], &reply["reading"]["mode"]), (&json!("answered"), &json!("select")), "{reply}");
    assert_eq!(reply["evidence"][0]["location"]["document_id"], document["id"]);
    assert!(reply["warnings"][0].as_str().unwrap().contains("not trained for EAR"));
}

/// Returns what the model wrote for each request.
fn assert_requests_sent_together_hold_nothing_of_each_other(flags: &[&str]) -> Vec<Value> {
    let server = Server::start(real_model(), flags);
    let names = ["zebra", "tiger", "horse"];
    // Prompts of one length are those that mistralrs would mix up.
    let ask = |number: u64| {
        let (name, quoting) = (names[number as usize], if number == 0 { "constrained" } else { "free" });
        let text = format!("The keeper feeds the {name} at noon. Only the {name} is fed.");
        server.answer(&json!({
            "question": "What is fed?", "documents": [{"text": text}], "quoting": quoting, "quote_unit": "span",
            "max_tokens": 160, "store": false,
        }))
    };
    let alone: Vec<Value> = (0..3).map(ask).collect();
    for ((name, alone), together) in names.iter().zip(&alone).zip(in_parallel(3, ask)) {
        assert_eq!(written(&together), written(alone));
        let words = written(&together).to_string();
        assert!(names.iter().all(|other| words.contains(other) == (other == name)), "{words}");
    }
    assert!(alone.iter().all(|reply| reply["usage"]["prompt_tokens"] == alone[0]["usage"]["prompt_tokens"]));
    alone.iter().map(written).collect()
}

#[test]
fn requests_sent_together_stay_apart_and_in_f32_the_engines_agree() {
    let native =
        assert_requests_sent_together_hold_nothing_of_each_other(&["--engine", "native", "--precision", "f32"]);
    if cfg!(feature = "mistralrs") {
        assert_eq!(assert_requests_sent_together_hold_nothing_of_each_other(&["--engine", "mistralrs"]), native);
    }
}
