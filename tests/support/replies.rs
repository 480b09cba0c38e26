//! What must hold of every reply.

use serde_json::{Value, json};

/// The parts of a reply that the model wrote.
pub fn written(reply: &Value) -> Value {
    ["status", "thinking", "analysis", "evidence", "reasoning", "answer", "steps"]
        .map(|part| reply[part].clone())
        .into()
}

/// Each found quote slices back from `texts` in all three units, and the status agrees with the quotes.
#[track_caller]
pub fn assert_sound(reply: &Value, texts: &[&str]) {
    let evidence = reply["evidence"].as_array().unwrap();
    for quote in evidence.iter().filter(|quote| quote["match"] != "not_found") {
        assert_slices_back(quote, texts);
    }
    let has_false_quote = evidence.iter().any(|quote| quote["match"] == "not_found");
    match reply["status"].as_str() {
        Some("answered") => assert!(!has_false_quote && !evidence.is_empty() && reply["answer"] != "", "{reply}"),
        Some("unsupported") => {
            assert!(!has_false_quote && reply["answer"] == "" && reply["attempt"] != "", "{reply}");
            reply["nearest"].as_array().into_iter().flatten().for_each(|passage| assert_slices_back(passage, texts));
        }
        Some("no_evidence") => assert!(evidence.is_empty() && reply["answer"] == "", "{reply}"),
        Some(status) => assert_eq!(status, if has_false_quote { "unverified" } else { "incomplete" }),
        None => {}
    }
}

/// Returns the reply that the stream ends with.
#[track_caller]
pub fn assert_stream_joins_to_its_reply(events: impl Iterator<Item = (String, Value)>) -> Value {
    let mut events: Vec<_> = events.collect();
    let (last, reply) = events.pop().unwrap();
    assert_eq!(last, "done", "{reply}");
    let named = |wanted: &'static str| events.iter().filter(move |(name, _)| name == wanted).map(|(_, data)| data);

    for stage in ["thinking", "analysis", "evidence", "reasoning", "answer"] {
        let deltas = named("delta").filter(|delta| delta["stage"] == stage);
        let joined: String = deltas.map(|delta| delta["text"].as_str().unwrap()).collect();
        assert_eq!(joined, reply[stage].as_str().unwrap_or_default());
        assert!(joined.is_empty() || named("stage").any(|begun| begun["stage"] == stage));
    }
    assert_eq!(named("evidence").cloned().collect::<Value>(), reply["evidence"]);
    assert!(named("step").eq(reply["steps"].as_array().into_iter().flatten()));
    // What an agent is shown comes after its prompt was read.
    let last = named("progress").next_back().unwrap();
    let total = if reply["steps"].is_null() { &reply["usage"]["prompt_tokens"] } else { &last["tokens_total"] };
    assert_eq!(last, &json!({"tokens_read": total, "tokens_total": total}));
    reply
}

/// A search's passages slice back from `texts` too, are distinct, and come best first. Returns their texts.
#[track_caller]
pub fn assert_ranked<'a>(results: &'a Value, texts: &[&str]) -> Vec<&'a str> {
    let passages = results["passages"].as_array().unwrap();
    let scores: Vec<f64> = passages.iter().map(|passage| passage["score"].as_f64().unwrap()).collect();
    assert!(scores.is_sorted_by(|a, b| a >= b) && scores.iter().all(|score| (0.0..=1.0).contains(score)), "{scores:?}");
    for (at, passage) in passages.iter().enumerate() {
        assert_slices_back(passage, texts);
        assert!(passages[..at].iter().all(|other| other["location"] != passage["location"]), "{results}");
    }
    passages.iter().map(|passage| passage["text"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_slices_back(quote: &Value, texts: &[&str]) {
    let number = |field: &str| quote["location"][field].as_u64().unwrap() as usize;
    let text = texts[number("document_index")];
    let by_code_point: String = text.chars().take(number("end")).skip(number("start")).collect();
    let utf16: Vec<u16> = text.encode_utf16().take(number("utf16_end")).skip(number("utf16_start")).collect();
    assert_eq!(quote["text"], by_code_point);
    assert_eq!(quote["text"], String::from_utf16(&utf16).unwrap());
    assert_eq!(quote["text"], text[number("byte_start")..number("byte_end")]);
}
