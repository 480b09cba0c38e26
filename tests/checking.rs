//! Whether an answer or anyone's claim follows from the documents.

use serde_json::{Value, json};

use crate::support::*;

const LEASE: &str = "Rent is due monthly. The deposit is 1,800 euros. Pets are not allowed.";

fn with_default_models(model: &str) -> Server {
    let mut command = ear_server();
    command.args(["--model", model]).env_remove("EAR_CHECKER").env_remove("EAR_EMBEDDER").env_remove("EAR_PICKER");
    Server::of(&mut command)
}

#[test]
fn an_answer_that_its_quotes_do_not_bear_out_is_withheld_on_every_route() {
    let server = with_default_models(STARTER);
    let request = |question: &str| json!({"question": question, "documents": [{"text": LEASE}]});
    let right = assert_stream_joins_to_its_reply(server.stream(&request("How much is the deposit?")));
    assert!(right["status"] == "answered" && right["answer"].as_str().unwrap().contains("1,800"), "{right}");
    assert_eq!((&right["claims"][0]["evidence"], &right["claims"][0]["support"]), (&json!([0]), &right["support"]));
    for question in ["How much is the rent?", "Who is the landlord?"] {
        let reply = assert_stream_joins_to_its_reply(server.stream(&request(question)));
        assert_sound(&reply, &[LEASE]);
        assert!(reply["status"] != "answered" && reply["answer"] == "", "{reply}");
    }

    let mut strict = request("How much is the deposit?");
    strict["min_support"] = 1.into();
    let withheld = assert_stream_joins_to_its_reply(server.stream(&strict));
    assert_eq!((&withheld["status"], &withheld["attempt"]), (&json!("unsupported"), &right["answer"]));
    assert_eq!((&withheld["answer"], &withheld["nearest"][0]["text"]), (&json!(""), &json!(LEASE)));
    assert_eq!(server.get(&format!("/v1/answers/{}", withheld["id"].as_str().unwrap())).json(), withheld);

    let messages = json!([{"role": "user", "content": format!("{LEASE}\n\nHow much is the deposit?")}]);
    for (route, text) in [("/v1/chat/completions", "/choices/0/message/content"), ("/v1/messages", "/content/0/text")] {
        let reply = server.post(route, &json!({"messages": messages, "ear": {"min_support": 1}})).json();
        let text = reply.pointer(text).and_then(Value::as_str).unwrap();
        assert!(text.starts_with("Unsure:") && text.contains(LEASE), "{text}");
    }
}

#[test]
fn a_changed_number_party_or_negation_is_caught() {
    let server = with_default_models(Tiny::dense().name());
    let texts = [LEASE, "The Buyer shall pay the Seller within 30 days.", "房屋内禁止吸烟。"];
    let claims = [
        ("The deposit is 1800 euros.", true),
        ("The deposit is 900 euros.", false),
        ("The Buyer must pay within thirty days.", true),
        ("The Seller shall pay the Buyer within 30 days.", false),
        ("Pets are forbidden.", true),
        ("Pets are allowed.", false),
        ("Rent is due monthly. Pets are welcome.", false),
        ("屋里不可以吸烟。", true),
        ("屋里可以吸烟。", false),
        ("A volcano erupted.", false),
    ];
    let request = json!({"documents": texts.map(|text| json!({"text": text})), "claims": claims.map(|claim| claim.0)});
    let reply = server.post("/v1/check", &request).json();
    for (number, (claim, is_so)) in claims.into_iter().enumerate() {
        let checked = &reply["claims"][number];
        assert_sound(checked, &texts);
        assert!(checked["text"] == claim && (checked["verdict"] == "supported") == is_so, "{checked}");
    }
    for number in [0, 1] {
        assert!(reply["claims"][number]["evidence"].to_string().contains("The deposit is 1,800 euros."), "{reply}");
    }
}

#[test]
fn what_one_document_says_is_not_taken_for_another() {
    let documents = json!([
        {"title": "Baker Street lease", "text": "The deposit is 1,800 euros. Pets are not allowed."},
        {"title": "Mill Road lease", "text": "The deposit is 700 euros. Pets are allowed."},
    ]);
    let server = with_default_models(STARTER);
    for (street, deposit) in [("Baker Street", "1,800"), ("Mill Road", "700")] {
        let question = format!("How much is the deposit at {street}?");
        let reply = server.answer(&json!({"question": question, "documents": documents}));
        assert!(reply["status"] == "answered" && reply["answer"].as_str().unwrap().contains(deposit), "{reply}");
    }
    let claims = ["The Mill Road deposit is 700 euros.", "The Mill Road deposit is 1,800 euros."];
    let reply = server.post("/v1/check", &json!({"documents": documents, "claims": claims})).json();
    assert_eq!([0, 1].map(|claim| reply["claims"][claim]["verdict"] == "supported"), [true, false], "{reply}");
}

#[test]
fn a_tables_row_comes_with_its_header() {
    let table = "Sales in millions:\n\n| Kind | 2019 | 2018 |\n| Freight | 210 | 260 |\n| Tickets | 640 | 500 |\n";
    let server = Server::tiny(&["--checker", TINY_CHECKER]);
    let reply =
        server.post("/v1/check", &json!({"documents": [{"text": table}], "claims": ["Tickets made 77."]})).json();
    let (claim, row) = (&reply["claims"][0], &reply["claims"][0]["evidence"][0]);
    assert!(claim["support"] == 0.0 && row["text"] == "| Tickets | 640 | 500 |", "{reply}");
    assert!(
        ["in millions", "| Kind | 2019 | 2018 |"].iter().all(|part| row["context"].to_string().contains(part)),
        "{row}"
    );
}

#[test]
fn what_cannot_be_checked_is_refused_by_name() {
    let (server, documents) = (Server::tiny(&[]), json!([{"text": LEASE}]));
    let check = |claims: Value| server.post("/v1/check", &json!({"documents": documents, "claims": claims}));
    check(json!(["Rent is due."])).assert_problem(422, "not_supported", &["--checker"]);
    check(json!(["A", " "])).assert_problem(422, "invalid_request", &["claims[1]"]);
    check(json!(["a".repeat(1001)])).assert_problem(422, "invalid_request", &["1001", "1000"]);
    check(json!(vec!["A"; 101])).assert_problem(422, "invalid_request", &["101", "100"]);
    let ask =
        |least| server.post("/v1/answers", &json!({"question": "Why?", "documents": documents, "min_support": least}));
    ask(0.5).assert_problem(422, "not_supported", &["--checker"]);
    ask(1.5).assert_problem(422, "invalid_request", &["min_support"]);
    let failure = failure_of(
        ear_server()
            .args(["--model", Tiny::dense().name(), "--port", "0", "--checker", TINY_PICKER])
            .env("EAR_DATA_DIR", tempfile::tempdir().unwrap().path()),
    );
    assert!(failure.contains("the checker") && failure.contains("entailment"), "{failure}");
}
