//! Stored documents, and the verifier's route.

use super::*;

on_both!(
    all_three_ways_of_upload_store_the_same_exact_text,
    text_that_a_database_might_alter_comes_back_whole,
    pages_hold_each_document_once,
    deleting_a_document_takes_its_answers_and_its_kv,
    the_verifier_judges_stored_and_inline_documents,
);

fn all_three_ways_of_upload_store_the_same_exact_text(database: Database) {
    let server = database.serve(&[]);
    let form = format!(
        "--cut\r\nContent-Disposition: form-data; name=\"file\"; filename=\"租约.txt\"\r\n\r\n{MIXED_TEXT}\r\n--cut--\r\n"
    );
    let by_form = server.post_bytes("/v1/documents", "multipart/form-data; boundary=cut", form).json();
    let request = server.request("POST", "/v1/documents").header("x-document-title", "租约.txt".as_bytes());
    let by_body = Reply::to(request.body(MIXED_TEXT)).json();
    let by_json = server.post("/v1/documents", &json!({"text": MIXED_TEXT, "title": "租约.txt"})).json();

    assert_eq!([&by_form, &by_body], [&by_json; 2]);
    assert_eq!(by_json["characters"], MIXED_TEXT.chars().count());
    assert_eq!(server.get(&path_of(&by_json)).json(), by_json);
    assert_eq!(server.get(&format!("{}/text", path_of(&by_json))).text, MIXED_TEXT);
}

fn text_that_a_database_might_alter_comes_back_whole(database: Database) {
    let server = database.serve(&[]);
    for text in ["0012.50", "a\0b", "'); DROP TABLE documents; --", "\u{FEFF}e\u{301}\r"] {
        let document = server.post("/v1/documents", &json!({"text": text})).json();
        assert_eq!(document["title"], Value::Null);
        assert_eq!(server.get(&format!("{}/text", path_of(&document))).text, text);
        let reply = server.answer(&json!({"question": text, "documents": [{"text": text}], "max_tokens": 100}));
        assert_eq!(server.get(&path_of(&reply)).json(), reply);
    }
    for path in ["/v1/documents/a%00", "/v1/documents/a%00/text", "/v1/answers/a%00"] {
        assert_eq!([server.get(path).status, server.delete(path.trim_end_matches("/text")).status], [404; 2]);
    }
    assert_eq!(server.post("/v1/answers/a%00/cancel", &json!({})).status, 404);
    assert_eq!(server.get("/v1/answers?cursor=0.a%00").json()["data"], json!([]));
}

fn pages_hold_each_document_once(database: Database) {
    let server = database.serve(&[]);
    let upload = |number| server.post("/v1/documents", &json!({"text": format!("Number {number}.")})).json();
    let mut uploaded: Vec<Value> = (0..5).map(upload).collect();
    let mut listed = Vec::new();
    let mut query = "limit=2".to_owned();
    for _ in 0..3 {
        let page = server.get(&format!("/v1/documents?{query}")).json();
        listed.extend(page["data"].as_array().unwrap().clone());
        assert_eq!(page["next_cursor"].is_null(), listed.len() == 5);
        query = format!("limit=2&cursor={}", page["next_cursor"].as_str().unwrap_or_default());
    }
    uploaded.sort_by_key(|document| std::cmp::Reverse(format!("{}{}", document["created_at"], document["id"])));
    assert_eq!(listed, uploaded);
}

fn deleting_a_document_takes_its_answers_and_its_kv(database: Database) {
    let server = database.serve(&[]);
    let upload = || server.post("/v1/documents", &json!({"text": MIXED_TEXT})).json();
    let document = upload();
    let request = json!({"question": "Pets?", "documents": [{"id": document["id"]}], "max_tokens": 1});
    server.answer(&request);

    assert_eq!(server.delete(&path_of(&document)).status, 204);
    assert_eq!(server.get("/v1/answers").json()["data"], json!([]));
    server.post("/v1/answers", &request).assert_problem(404, "not_found", &[document["id"].as_str().unwrap()]);
    upload();
    assert_eq!(server.answer(&request)["usage"]["cached_tokens"], 0);
}

#[test]
fn what_was_acknowledged_survives_a_kill() {
    let folder = tempfile::Builder::new().prefix("数据 100% #?").tempdir().unwrap();
    let flags = ["--data-dir", folder.path().to_str().unwrap()];
    let server = Server::tiny(&flags);
    let document = server.post("/v1/documents", &json!({"text": MIXED_TEXT})).json();
    let reply = server.answer(&json!({"question": "Pets?", "documents": [{"id": document["id"]}], "max_tokens": 200}));
    drop(server);

    let server = Server::tiny(&flags);
    assert!(folder.path().join("ear.sqlite").exists());
    assert_eq!(server.get(&format!("{}/text", path_of(&document))).text, MIXED_TEXT);
    assert_eq!(server.get("/v1/answers").json()["data"], json!([reply]));
}

fn the_verifier_judges_stored_and_inline_documents(database: Database) {
    let server = database.serve(&[]);
    let stored = server.post("/v1/documents", &json!({"text": MIXED_TEXT})).json();
    let texts = ["Pets are not allowed. It’s final.", MIXED_TEXT];
    let request = json!({
        "documents": [{"text": texts[0]}, {"id": stored["id"]}],
        "quotes": ["押金应当退还", "Pets are not allowed.", "It's final", "Pets are allowed.", ""],
    });
    let reply = server.post("/v1/verify", &request).json();
    assert_sound(&reply, &texts);

    let summary = |quote: &Value| json!([quote["match"], quote["occurrences"], quote["location"]["document_id"]]);
    assert_eq!(
        reply["evidence"].as_array().unwrap().iter().map(summary).collect::<Value>(),
        json!([
            ["exact", 1, stored["id"]],
            ["exact", 2, null],
            ["normalized", 1, null],
            ["not_found", 0, null],
            ["not_found", 0, null],
        ])
    );
    assert_eq!(reply["evidence"][1]["also_at"][0]["document_id"], stored["id"]);
    assert_eq!(reply["evidence"][3]["text"], "Pets are allowed.");
}
