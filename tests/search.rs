//! `POST /v1/search`, and what answers make of the same search.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn passages_come_best_first_with_their_places_and_nothing_is_stored() {
    let (server, text) = (Server::tiny(&[]), contract(150));
    let documents = json!([{"text": MIXED_TEXT}, {"text": text, "title": "Garden"}]);
    let search = |query: &str, limit: Value| {
        let found = server.post("/v1/search", &json!({"query": query, "documents": documents, "limit": limit})).json();
        assert_eq!(found["warnings"], json!([]));
        assert_ranked(&found, &[MIXED_TEXT, &text]).into_iter().map(str::to_owned).collect::<Vec<_>>()
    };
    let most = search("Deposits for sheds", 100.into());
    assert!(most.len() == 100 && most[0].contains("900 euros"), "{most:?}");
    assert_eq!(search("Deposits for sheds", Value::Null), most[..10]);
    assert_eq!(search("Deposits for sheds", 1.into()), most[..1]);
    assert!(search("押金", Value::Null)[0].contains("押金应当退还"));
    assert_eq!(search("Which volcano erupted?", Value::Null), [""; 0]);

    assert_eq!(
        ["documents", "answers"].map(|what| server.get(&format!("/v1/{what}")).json()["data"] == json!([])),
        [true; 2]
    );
    assert_eq!(
        ["found", "empty"].map(|result| server.metric(&format!("ear_searches_total{{result=\"{result}\"}}"))),
        [4.0, 1.0]
    );
    assert!(!server.log().contains("volcano"));
}

#[test]
fn a_passage_of_a_pdf_has_its_page() {
    let server = Server::tiny(&[]);
    let document = server.post_bytes("/v1/documents", "application/pdf", include_bytes!("fixtures/lease.pdf")).json();
    let text = server.get(&format!("/v1/documents/{}/text", document["id"].as_str().unwrap())).text;
    let found = server.search(&text, json!([{"id": document["id"]}]));
    assert_ranked(&found, &[&text]);
    let location = &found["passages"][0]["location"];
    assert!(location["document_id"] == document["id"] && location["page_start"].is_u64(), "{found}");
}

#[test]
fn a_bad_search_is_refused_by_name() {
    let server = Server::tiny(&["--max-text-bytes", "1000"]);
    for (field, value, status, code, cause) in [
        ("query", json!(" \n"), 422, "invalid_request", "`query` is blank"),
        ("query", json!("?".repeat(40_000)), 422, "invalid_request", "32768"),
        ("query", Value::Null, 422, "invalid_request", "query"),
        ("question", json!("Why?"), 422, "invalid_request", "unknown field `question`"),
        ("limit", json!(0), 422, "invalid_request", "at least 1"),
        ("limit", json!(101), 422, "invalid_request", "at most 100"),
        ("limit", json!(-1), 422, "invalid_request", "limit"),
        ("documents", json!([]), 422, "invalid_request", "`documents` is empty"),
        ("documents", json!([{"text": "a"}, {"text": " "}]), 422, "invalid_request", "documents[1]"),
        ("documents", json!([{"id": "doc_none"}]), 404, "not_found", "doc_none"),
        ("documents", json!([{"text": "a".repeat(1001)}]), 413, "too_large", "limit of 1000"),
    ] {
        let mut request = json!({"query": "Why?", "documents": [{"text": "Because."}]});
        request[field] = value;
        server.post("/v1/search", &request).assert_problem(status, code, &[cause]);
    }
}

#[test]
fn too_many_searches_are_refused_and_leave_the_rest_of_the_server_free() {
    let server = Server::tiny(&["--embedder", TINY_EMBEDDER, "--picker", TINY_PICKER, "--max-queue", "0"]);
    let request = json!({"query": "deposit", "documents": [{"text": contract(200)}]});
    let crowd = 4 * std::thread::available_parallelism().unwrap().get() as u64;
    let refused = eventually("a refusal", || {
        let replies = in_parallel(crowd, |_| server.post("/v1/search", &request));
        assert!(replies.iter().any(|reply| reply.status == 200));
        replies.into_iter().find(|reply| reply.status != 200)
    });
    refused.assert_problem(429, "queue_full", &["searches"]);
    assert!(refused.headers.contains_key("retry-after"));

    // Nor does a question hold a search up.
    let _running = server.occupy();
    server.post("/v1/search", &request).json();
    assert_eq!(server.metric("ear_search_queue_depth"), 0.0);
}

#[test]
fn an_answer_reads_what_the_search_finds_and_says_when_that_is_nothing() {
    let (server, text) = (Server::tiny(&["--read-budget", "800"]), contract(50));
    let ask = |question: &str| server.answer(&json!({"question": question, "documents": [{"text": text}]}));
    let (reply, found) = (ask("Which deposit?"), server.search("Which deposit?", json!([{"text": text}])));
    let (best, read) = (&found["passages"][0]["location"], reply["reading"]["passages"].as_array().unwrap());
    let holds =
        |at: &Value| at["start"].as_u64() <= best["start"].as_u64() && at["end"].as_u64() >= best["end"].as_u64();
    assert!(best.is_object() && read.iter().any(holds), "{reply}");

    let reply = ask("Which volcano erupted?");
    assert_eq!([&reply["status"], &reply["reading"]["tokens_read"]], [&json!("no_evidence"), &json!(0)]);
    let warnings = reply["warnings"].to_string();
    assert!(warnings.contains("No passage matches") && !warnings.contains("best match"), "{warnings}");
}

#[test]
fn an_embedder_or_a_picker_that_is_named_must_load() {
    let (model, data) = (Tiny::dense(), tempfile::tempdir().unwrap());
    for (flag, role) in [("EAR_EMBEDDER", "embedder"), ("EAR_PICKER", "picker")] {
        let mut command = ear_server();
        command.args(["--port", "0", "--model", model.name()]).env("EAR_DATA_DIR", data.path());
        let line = failure_of(command.env(flag, "./no/such/folder"));
        assert!(line.contains(role) && line.contains("./no/such/folder"), "{line}");
    }
}

#[test]
fn the_default_models_find_by_meaning_across_languages_and_by_number() {
    let english = [
        ("7.1 Rent", "The tenant pays 900 euros on the first day of each month, by bank transfer."),
        ("7.2 Animals", "Dogs and cats may not be kept in the flat without the landlord's written consent."),
        ("14.2 Termination", "Either party may terminate this agreement by giving ninety days' written notice."),
        ("14.3 Repairs", "The landlord maintains the roof, the heating and the pipes at his own cost."),
    ];
    let chinese =
        [("第一条 停车", "承租人可以在地下车库免费停放一辆汽车。"), ("第二条 吸烟", "房屋内和楼道里一律禁止吸烟。")];
    // Long enough that each clause is a passage of its own.
    let text = |clauses: &[(&str, &str)], times| -> String {
        clauses.iter().map(|(heading, body)| format!("{heading}\n\n{}\n\n", format!("{body} ").repeat(times))).collect()
    };
    let texts = [text(&english, 5), text(&chinese, 8)];
    let model = Tiny::dense();
    let server =
        Server::of(ear_server().args(["--model", model.name()]).env_remove("EAR_EMBEDDER").env_remove("EAR_PICKER"));
    let upload =
        |text| json!({"id": server.indexed(&server.post("/v1/documents", &json!({"text": text})).json())["id"]});
    let documents: Value = texts.iter().map(upload).collect();

    for (query, expected) in [
        ("Can I get out of the contract early?", Some("ninety days")),
        ("Are pets allowed?", Some("Dogs and cats")),
        ("可以养宠物吗？", Some("Dogs and cats")),
        ("Where can I park my car?", Some("地下车库")),
        ("What does clause 14.3 say?", Some("the roof")),
        ("Which volcano erupted in Iceland?", None),
    ] {
        let found = server.search(query, documents.clone());
        let best = assert_ranked(&found, &[&texts[0], &texts[1]]).first().copied();
        assert!(
            expected.map_or(best.is_none(), |words| best.is_some_and(|best| best.contains(words))),
            "{query} {found}"
        );
        assert_eq!(found["warnings"], json!([]));
    }
}
