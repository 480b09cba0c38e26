//! What goes with a document or an answer, and what stays.

use super::*;

on_both!(
    inline_documents_go_with_their_last_answer,
    an_answer_goes_with_a_document_only_if_it_holds_its_text,
    documents_are_listed_without_their_texts,
);

fn inline_documents_go_with_their_last_answer(database: Database) {
    let data = tempfile::tempdir().unwrap();
    let server = database.serve(&["--data-dir", data.path().to_str().unwrap()]);
    let stored = || (server.listed("documents").len(), files_in(&data.path().join("kv")).len());
    let chat = json!({"max_tokens": 1, "messages": [
        {"role": "user", "content": "The buyer is Zanzibar Holdings."}, {"role": "user", "content": "Who?"}]});
    let ask = || server.post("/v1/chat/completions", &chat).json()["ear"].clone();
    for (reply, left) in [ask(), ask()].iter().zip([(1, 1), (0, 0)]) {
        assert_eq!((server.delete(&path_of(reply)).status, stored()), (204, left));
    }
    assert!(!database.dump().contains("Zanzibar") && database.count("document_texts") == 0);

    let reply = ask();
    assert_eq!(reply["usage"]["cached_tokens"], 0);
    let uploaded = server.upload("The buyer is Zanzibar Holdings.");
    server.delete(&path_of(&reply));
    assert_eq!(server.listed("documents"), [uploaded]);
}

fn an_answer_goes_with_a_document_only_if_it_holds_its_text(database: Database) {
    const LEASE: &str = "Rent is due monthly.";
    let server = database.serve(&[]);
    let lease = server.upload(LEASE);
    let upload = server.request("POST", "/v1/documents").header("x-document-title", "Zanzibar.txt");
    let secret = Reply::to(upload.body(b"The buyer is Zanzibar Caf\xE9s. Rent is due monthly.".as_slice())).json();
    let place = |document: usize| {
        let id = [&lease, &secret][document]["id"].clone();
        json!({"document_index": document, "document_id": id, "start": 0, "end": 20, "utf16_start": 0, "utf16_end": 20,
               "byte_start": 0, "byte_end": 20, "page_start": null, "page_end": null,
               "boxes": [], "label": null, "ocr": null})
    };
    let quote = |location: Value, also_at: Value| json!([{"text": LEASE, "match": "exact", "occurrences": 2, "location": location, "also_at": also_at}]);
    // A random model writes nothing to the purpose, so each reply is rewritten in the database.
    let stored = |fields: Value| {
        let request =
            json!({"question": "When?", "documents": [{"id": lease["id"]}, {"id": secret["id"]}], "max_tokens": 1});
        let sound =
            json!({"evidence": quote(place(0), json!([place(1)])), "analysis": "", "answer": "It is the rent."});
        let reply = with(with(server.answer(&request), sound), fields);
        let (json, id) = (reply.to_string().replace('\'', "''"), reply["id"].as_str().unwrap());
        let overwrite = if database.is_postgres() { "" } else { "PRAGMA secure_delete = ON;" };
        database.execute(&format!("{overwrite} UPDATE answers SET reply = '{json}' WHERE id = '{id}'"));
        reply
    };
    let of_the_lease = json!({"mode": "select", "tokens_read": 1, "tokens_total": 2, "passages": [place(0)]});
    let staying = [stored(json!({})), stored(json!({"reading": of_the_lease, "answer": "The buyer pays."}))];
    stored(json!({"evidence": quote(place(1), json!([]))}));
    stored(json!({"reasoning": "ZANZIBAR pays."}));
    server.answer(&json!({"question": "Who?", "documents": [{"id": secret["id"]}], "max_tokens": 1}));
    assert!(staying[0]["warnings"].to_string().contains("documents[1] (Zanzibar.txt): "));

    assert_eq!(server.get(&format!("{}/deletion", path_of(&secret))).json(), json!({"answers": 3}));
    assert_eq!(server.delete(&path_of(&secret)).status, 204);
    assert_eq!(server.get(&format!("{}/deletion", path_of(&secret))).status, 404);
    assert_eq!(server.listed("answers").len(), staying.len());
    for before in staying {
        let after = server.get(&path_of(&before)).json();
        assert_eq!((&after["document_ids"], &after["answer"]), (&json!([lease["id"], null]), &before["answer"]));
        assert_eq!(after["evidence"][0]["location"], before["evidence"][0]["location"]);
        assert!(!after.to_string().contains(secret["id"].as_str().unwrap()));
    }
    assert!(!database.dump().to_lowercase().contains("zanzibar"));
    server.delete(&path_of(&lease));
    assert_eq!(server.listed("answers").len(), 0);
}

fn documents_are_listed_without_their_texts(database: Database) {
    let server = database.serve(&[]);
    let document = server.upload(MIXED_TEXT);
    database.execute("DROP TABLE document_texts");
    assert_eq!(server.listed("documents"), [document]);
}
