//! `POST /v1/messages`.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

const BLOCKS: [&str; 4] = ["Keys are at the desk. Ask for them", "", "水电另计。", "Closed 😀 on Sundays."];

fn document(source: Value) -> Value {
    json!({"type": "document", "source": source, "title": "Lease", "citations": {"enabled": true}})
}

fn plain(text: &str) -> Value {
    document(json!({"type": "text", "media_type": "text/plain", "data": text}))
}

fn request(document: Value, seed: u64) -> Value {
    json!({
        "model": "any", "max_tokens": 400, "temperature": 2, "ear": {"seed": seed},
        "messages": [{"role": "user", "content": [document, {"type": "text", "text": QUESTION}]}],
    })
}

fn shown(message: &Value) -> String {
    items(&message["content"]).iter().filter_map(|block| block["text"].as_str()).collect()
}

fn citations(message: &Value) -> Vec<&Value> {
    items(&message["content"]).iter().flat_map(|block| items(&block["citations"])).collect()
}

#[test]
fn citations_slice_back_from_documents_in_any_turn() {
    let server = Server::tiny(&[]);
    let stored = server.post("/v1/documents", &json!({"text": "Bins go out on Monday. Gates shut at ten."})).json();
    let texts = [MIXED_TEXT, "", "Bins go out on Monday. Gates shut at ten."];
    let custom =
        document(json!({"type": "content", "content": BLOCKS.map(|text| json!({"type": "text", "text": text}))}));
    let by_id = document(json!({"type": "file", "file_id": stored["id"]}));
    let messages = json!([
        {"role": "user", "content": [plain(MIXED_TEXT), {"type": "text", "text": "Pets?"}]},
        {"role": "assistant", "content": "Only fish."},
        {"role": "user", "content": [{"type": "text", "text": QUESTION}, custom]},
        {"role": "user", "content": [by_id]},
    ]);
    let mut cited = BTreeSet::new();
    for seed in 0..40 {
        let settings = json!({"messages": messages, "system": "Be brief."});
        let message = server.post(MESSAGES, &with(request(Value::Null, seed), settings)).json();
        assert_eq!(message["ear"]["question"], QUESTION);
        assert_text_warns(&shown(&message), &message["ear"]);
        assert!(shown(&message).contains("not `system`"));
        assert_eq!(citations(&message).is_empty(), items(&message["ear"]["evidence"]).is_empty());
        for citation in citations(&message) {
            let index = number(&citation["document_index"]);
            let range =
                |unit| number(&citation[format!("start_{unit}_index")])..number(&citation[format!("end_{unit}_index")]);
            let (kind, slice): (_, String) = match index {
                1 => ("content_block_location", BLOCKS[range("block")].concat()),
                _ => ("char_location", texts[index].chars().collect::<Vec<_>>()[range("char")].iter().collect()),
            };
            assert_eq!((text(&citation["type"]), text(&citation["cited_text"])), (kind, slice.as_str()));
            assert!(items(&message["ear"]["evidence"]).iter().any(|quote| slice.contains(text(&quote["text"]))));
            assert!(index != 1 || range("block").len() == 1, "{citation}");
            assert_eq!(citation["document_title"], "Lease");
            assert_eq!(citation["file_id"], if index == 2 { stored["id"].clone() } else { Value::Null });
            cited.insert(index);
        }
    }
    assert_eq!(cited, [0, 1, 2].into());
}

#[test]
fn a_pdf_is_cited_by_page_and_its_empty_page_is_said() {
    let server = Server::tiny(&[]);
    let pages = ["The flat has two rooms.", "", "The security deposit is 900 euros.", "Pets are not allowed."];
    let data = BASE64_STANDARD.encode(include_bytes!("lease.pdf"));
    let pdf = document(json!({"type": "base64", "media_type": "application/pdf", "data": data}));
    let mut cited = BTreeSet::new();
    for seed in 0..24 {
        let message = server.post(MESSAGES, &request(pdf.clone(), seed)).json();
        assert!(shown(&message).contains("Warning: documents[0] (Lease): There is no text on page 2"), "{message}");
        for citation in citations(&message) {
            let (start, end) = (number(&citation["start_page_number"]), number(&citation["end_page_number"]));
            assert_eq!(citation["type"], "page_location");
            assert_eq!(pages[start - 1..end - 1], [text(&citation["cited_text"])]);
            cited.insert(start);
        }
    }
    assert_eq!(cited, [1, 3, 4].into());
}

#[test]
fn a_false_quote_is_never_a_citation() {
    let server = Server::tiny(&[]);
    let mut statuses = BTreeSet::new();
    for seed in 0..24 {
        let settings = json!({"max_tokens": 800, "ear": {"seed": seed, "quoting": "free"}});
        let message = server.post(MESSAGES, &with(request(plain(MIXED_TEXT), seed), settings)).json();
        let found = items(&message["ear"]["evidence"]).iter().filter(|quote| quote["match"] != "not_found");
        assert!(citations(&message).len() <= found.count(), "{message}");
        assert_text_warns(&shown(&message), &message["ear"]);
        statuses.insert(text(&message["ear"]["status"]).to_owned());
    }
    assert!(statuses.contains("unverified") && statuses.contains("no_evidence"));
}

#[test]
fn a_stream_joins_to_the_whole_message() {
    let server = Server::tiny(&[]);
    let mut kinds = BTreeSet::new();
    for seed in 0..8 {
        let thinks = seed % 2 == 0;
        let thinking = json!({"thinking": {"type": if thinks { "adaptive" } else { "disabled" }}});
        let request = with(request(plain(MIXED_TEXT), seed), thinking);
        let events = stream(&server, MESSAGES, &request);
        assert!(events.iter().all(|(name, data)| name.as_deref() == data["type"].as_str()));
        let [(_, start), blocks @ .., (_, end), (_, stop)] = &events[..] else { panic!("{events:?}") };
        assert_eq!(
            [start, end, stop].map(|event| text(&event["type"])),
            ["message_start", "message_delta", "message_stop"]
        );

        let mut content = Vec::new();
        for block in blocks.split_inclusive(|(_, event)| event["type"] == "content_block_stop") {
            assert!(block.iter().all(|(_, event)| event["index"] == content.len()));
            let mut joined = block[0].1["content_block"].clone();
            for delta in block[1..block.len() - 1].iter().map(|(_, event)| &event["delta"]) {
                let kind = text(&delta["type"]).strip_suffix("_delta").unwrap();
                match &mut joined[kind] {
                    Value::Array(citations) => citations.push(delta["citation"].clone()),
                    so_far => *so_far = format!("{}{}", text(so_far), text(&delta[kind])).into(),
                }
                kinds.insert(kind.to_owned());
            }
            content.push(joined);
        }
        let whole = server.post(MESSAGES, &request).json();
        assert_eq!(whole["content"], json!(content));
        assert_eq!(content[0]["type"] == "thinking", thinks);
        assert_eq!(
            (written(&end["ear"]), &end["delta"]["stop_reason"]),
            (written(&whole["ear"]), &whole["stop_reason"])
        );
        let prompt = |usage: &Value| number(&usage["input_tokens"]) + number(&usage["cache_read_input_tokens"]);
        assert_eq!([&start["message"]["usage"], &end["usage"]].map(prompt), [prompt(&whole["usage"]); 2]);
    }
    assert_eq!(Vec::from_iter(kinds), ["citations", "text", "thinking"]);
}

#[test]
fn without_citations_the_quotes_are_in_the_text() {
    let server = Server::tiny(&[]);
    let mut quotes = 0;
    for seed in 0..8 {
        let uncited = request(with(plain(MIXED_TEXT), json!({"citations": null})), seed);
        let in_system = json!({"system": format!("<context>{MIXED_TEXT}</context>"), "messages": [{"role": "user", "content": QUESTION}]});
        for request in [uncited.clone(), with(uncited, in_system)] {
            let message = server.post(MESSAGES, &request).json();
            assert!(citations(&message).is_empty());
            for (number, quote) in (1..).zip(items(&message["ear"]["evidence"])) {
                assert!(shown(&message).contains(&format!("> [{number}] \"{}\"", text(&quote["text"]))));
                quotes += 1;
            }
        }
    }
    assert!(quotes > 0);
}

#[test]
fn a_warm_up_is_counted_stored_and_reused_like_any_answer() {
    let server = Server::tiny(&[]);
    let request =
        with(request(plain(&MIXED_TEXT.repeat(5)), 0), json!({"max_tokens": 0, "top_k": 5, "inference_geo": "eu"}));
    let first = server.post(MESSAGES, &request).json();
    assert_eq!((&first["stop_reason"], &first["usage"]["cache_read_input_tokens"]), (&json!("max_tokens"), &json!(0)));
    let stored = server.get(&format!("/v1/answers/{}", text(&first["ear"]["id"]))).json();
    assert_eq!(stored["warnings"][0], "`inference_geo` had no effect.");
    assert_eq!(server.metric("ear_answers_total{status=\"incomplete\"}"), 1.0);
    let usage = &server.post(MESSAGES, &request).json()["usage"];
    assert!(number(&usage["cache_read_input_tokens"]) > number(&usage["input_tokens"]));
}
