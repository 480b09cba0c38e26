//! `reading: "agent"` through the server, with a random model, which takes every kind of turn.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

fn question(seed: u64) -> Value {
    json!({
        "question": "Which fee is due?", "documents": [{"text": MIXED_TEXT}, {"text": lettered_text(), "title": "Fees"}],
        "reading": "agent", "max_tokens": 900, "max_turns": 3, "temperature": 2, "seed": seed,
    })
}

fn holds(outer: &Value, inner: &Value) -> bool {
    let [(start, end), (inner_start, inner_end)] = [outer, inner].map(|at| (at["start"].as_u64(), at["end"].as_u64()));
    outer["document_index"] == inner["document_index"] && start <= inner_start && inner_end <= end
}

#[test]
fn steps_stream_and_each_quote_was_shown_before_it_was_given() {
    let (server, text) = (Server::tiny(&[]), lettered_text());
    let (mut actions, mut warnings) = (BTreeSet::new(), String::new());
    for seed in 0..40 {
        let reply = assert_stream_joins_to_its_reply(server.stream(&question(seed)));
        assert_sound(&reply, &[MIXED_TEXT, &text]);
        let (steps, mut shown) = (reply["steps"].as_array().unwrap(), Vec::new());
        for step in steps {
            match step["evidence_index"].as_u64() {
                Some(index) => {
                    assert!(
                        shown.iter().any(|&at| holds(at, &reply["evidence"][index as usize]["location"])),
                        "{reply}"
                    );
                }
                None if step["action"] == "open" => shown.push(&step["passage"]),
                None => shown.extend(step["hits"].as_array().unwrap().iter().map(|hit| &hit["sentence"])),
            }
            actions.insert(step["action"].as_str().unwrap().to_owned());
        }
        assert!(steps.len() <= 3 + reply["evidence"].as_array().unwrap().len());

        let (reading, usage) = (&reply["reading"], &reply["usage"]);
        let read = reading["passages"].as_array().cloned().unwrap_or_default();
        assert!(shown.iter().all(|at| read.iter().any(|passage| holds(passage, at))));
        let bytes = |at: &Value| at["byte_end"].as_u64().unwrap() - at["byte_start"].as_u64().unwrap();
        // The tiny vocabulary has about a token a byte.
        let (bytes, tokens): (u64, _) = (read.iter().map(bytes).sum(), reading["tokens_read"].as_u64().unwrap());
        assert!(reading["mode"] == "agent" && (bytes * 3 / 4..=bytes).contains(&tokens), "{reading}");
        assert!(usage["completion_tokens"].as_u64() <= Some(900));
        assert_eq!(server.get(&format!("/v1/answers/{}", reply["id"].as_str().unwrap())).json(), reply);
        warnings += &reply["warnings"].to_string();
    }
    assert!(actions.iter().eq(["open", "quote", "search"]), "{actions:?}");
    assert!(warnings.contains("`max_turns` allows (3)") && warnings.contains("the model's searches showed"));
}

#[test]
fn a_background_answer_takes_the_same_steps_and_the_reading_budget_bounds_them() {
    let server = Server::tiny(&["--read-budget", "150"]);
    let mut warnings = String::new();
    for seed in 0..8 {
        let (mut request, direct) = (question(seed), server.answer(&question(seed)));
        request["background"] = true.into();
        let path = format!("/v1/answers/{}", server.post("/v1/answers", &request).json()["id"].as_str().unwrap());
        let is_done = |reply: &Value| reply["status"] != "queued" && reply["status"] != "running";
        let stored = eventually("the job", || Some(server.get(&path).json()).filter(is_done));
        assert_eq!(written(&stored), written(&direct));
        assert!(stored["reading"]["tokens_read"].as_u64() <= Some(150));
        warnings += &stored["warnings"].to_string();
    }
    assert!(warnings.contains("more than the 150 tokens that it may be shown"), "{warnings}");
}

#[test]
fn the_steps_of_a_reply_with_samples_are_those_of_the_set_that_was_picked() {
    let judge = MockJudge::start(|chat| {
        let sets = chat.message().lines().filter(|line| line.starts_with("Set ")).count();
        Ok(json!((1..=sets).collect::<Vec<_>>()).to_string())
    });
    let (server, text) = (Server::tiny(&["--judge", &judge.url]), lettered_text());
    let mut changed = 0;
    for seed in 0..10 {
        let (mut request, plain) = (question(seed), server.answer(&question(seed)));
        request["samples"] = 3.into();
        let reply = assert_stream_joins_to_its_reply(server.stream(&request));
        assert_sound(&reply, &[MIXED_TEXT, &text]);
        let quoting = reply["steps"].as_array().unwrap().iter().filter(|step| step["action"] == "quote");
        let evidence = reply["evidence"].as_array().unwrap();
        assert_eq!(quoting.count(), evidence.len());
        let was_shown = |at| reply["reading"]["passages"].as_array().unwrap().iter().any(|passage| holds(passage, at));
        assert!(evidence.iter().all(|quote| was_shown(&quote["location"])), "{reply}");
        changed += usize::from(reply["steps"] != plain["steps"]);
    }
    assert!(changed > 0 && !judge.take_chats().is_empty());
}
