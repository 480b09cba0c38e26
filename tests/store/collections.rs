//! Collections, their filters, and their search beyond what a request may load.

use super::*;

on_both!(
    a_collection_stands_for_its_documents,
    a_folders_file_takes_the_place_of_its_earlier_version,
    a_collection_too_large_to_load_is_searched_by_its_indexes,
    a_collection_is_its_owners_and_leaves_its_documents,
);

impl Server {
    fn file_away(&self, title: &str, text: &str, metadata: Value) -> Value {
        self.post("/v1/documents", &json!({"title": title, "text": text, "collection": "租约 1", "metadata": metadata}))
            .json()
    }
}

const PATH: &str = "/v1/collections/%E7%A7%9F%E7%BA%A6%201";

fn all() -> Value {
    json!([{"collection": "租约 1"}])
}

fn titles(found: &Value) -> Vec<&str> {
    found["passages"].as_array().unwrap().iter().map(|passage| passage["document_title"].as_str().unwrap()).collect()
}

fn a_collection_stands_for_its_documents(database: Database) {
    let server = database.serve(&[]);
    let new = server.file_away("new", "The deposit is 900 euros.", json!({"year": 2024, "party": "Acme"}));
    let old = server.file_away("earlier", "The deposit is 500 euros.", json!({"year": 2023}));
    server.upload("The deposit is 1 euro.");
    assert_eq!(server.get(&path_of(&new)).json()["metadata"], json!({"year": 2024, "party": "Acme"}));
    assert_eq!(server.get(PATH).json()["documents"], 2);
    assert_eq!(server.get("/v1/documents?collection=租约 1").json()["data"].as_array().unwrap().len(), 2);

    let of_2024 = json!([{"collection": "租约 1", "where": {"year": 2024}}]);
    assert_eq!(titles(&server.search("deposit", of_2024.clone())), ["new"]);
    let verified =
        server.post("/v1/verify", &json!({"documents": of_2024, "quotes": ["900 euros", "500 euros"]})).json();
    assert_eq!([&verified["evidence"][0]["document_title"], &verified["evidence"][1]["match"]], ["new", "not_found"]);
    let reply = server.answer(&with(quick(), json!({"documents": [{"id": new["id"]}, {"collection": "租约 1"}]})));
    assert_eq!(
        (&reply["document_ids"], &reply["reading"]["documents_searched"]),
        (&json!([new["id"], old["id"]]), &json!(2))
    );

    let search = |documents: Value| server.post("/v1/search", &json!({"query": "deposit", "documents": [documents]}));
    search(json!({"collection": "none"})).assert_problem(404, "not_found", &["documents[0]", "no collection named"]);
    search(json!({"collection": "租约 1", "where": {"yaer": 2024}})).assert_problem(
        422,
        "invalid_request",
        &["none of the 2"],
    );
    search(json!({"id": new["id"], "where": {}})).assert_problem(422, "invalid_request", &["`collection`"]);
    let nested = json!({"text": "A.", "metadata": {"a": {"b": 1}}});
    server.post("/v1/documents", &nested).assert_problem(422, "invalid_request", &["`metadata.a`"]);
    for name in ["", "a/b", "..", " a", "a\0"] {
        server.post("/v1/collections", &json!({"name": name})).assert_problem(422, "invalid_request", &["no name"]);
    }
}

fn a_folders_file_takes_the_place_of_its_earlier_version(database: Database) {
    let server = database.serve(&[]);
    let put = |title: &str, text: &'static str, metadata: Option<&str>| {
        let request = server.request("POST", &format!("{PATH}/files")).header("x-document-title", title).body(text);
        Reply::to(metadata.into_iter().fold(request, |request, json| request.header("x-document-metadata", json)))
            .json()
    };
    let first = put("a/lease.txt", "The rent is 900.", Some(r#"{"year": 2024}"#));
    let others = [put("b/lease.txt", "The rent is 900.", None), put("a/lease.txt", "The rent is 900.", None)];
    let second = put("a/lease.txt", "The rent is 950.", None);
    assert_eq!(
        [&first, &others[0], &others[1], &second].map(|own| &own["outcome"]),
        ["added", "added", "unchanged", "replaced"]
    );
    assert_eq!(second["document"]["metadata"], json!({"year": 2024}));
    let found = server.search("rent", json!([{"collection": "租约 1", "where": {"year": 2024}}]));
    assert_eq!((titles(&found).len(), &found["passages"][0]["text"]), (1, &json!("The rent is 950.")));
    assert_eq!(server.get(&path_of(&first["document"])).status, 200);
    assert_eq!(put("a/lease.txt", "The rent is 900.", None)["document"]["id"], first["document"]["id"]);
    assert_eq!(server.get(PATH).json()["documents"], 2);
}

fn a_collection_too_large_to_load_is_searched_by_its_indexes(database: Database) {
    let server = database.serve(&["--max-text-bytes", "600", "--index-memory", "1"]);
    for number in 0..30 {
        let deposit = if number == 17 { "The deposit is 900 euros." } else { "" };
        server.file_away(
            &format!("lease {number}"),
            &format!("Plot {number} has apple trees and a garden shed. {deposit}"),
            json!({}),
        );
    }
    let found = server.search("How much is the deposit?", all());
    assert_eq!((titles(&found)[0], &found["documents_searched"]), ("lease 17", &json!(30)));

    let request = with(quick(), json!({"question": "How much is the deposit?", "documents": all()}));
    for reply in [server.answer(&request), server.ended(&server.answer(&in_background(request)))] {
        assert_eq!(reply["reading"]["documents_searched"], 30);
        assert!(reply["document_ids"].as_array().unwrap().contains(&found["passages"][0]["location"]["document_id"]));
        assert!(reply["warnings"].to_string().contains("Of the 30 documents"), "{reply}");
    }
    // A quote that is in a document which was left out must not be called false.
    server.post("/v1/verify", &json!({"documents": all(), "quotes": ["shed"]})).assert_problem(
        413,
        "too_large",
        &["30 documents"],
    );
    let small = database.serve(&["--max-text-bytes", "600", "--index-memory", "0"]);
    small.post("/v1/search", &json!({"query": "shed", "documents": all()})).assert_problem(
        413,
        "too_large",
        &["--index-memory"],
    );
}

fn a_collection_is_its_owners_and_leaves_its_documents(database: Database) {
    let (ours, theirs) = (database.keys(&["create", "ours"]), database.keys(&["create", "theirs"]));
    let server = database.serve(&[]);
    let [sole, shared, taken_out] =
        ["a", "b", "c"].map(|title| server.with_key(&ours).file_away(title, "Secret.", json!({})));
    server.post("/v1/documents", &json!({"title": "b", "text": "Secret.", "collection": "other"})).json();

    assert!(server.with_key(&theirs).listed("collections").is_empty());
    let member = format!("{PATH}/documents/{}", taken_out["id"].as_str().unwrap());
    for reply in
        [server.get(PATH), server.delete(PATH), server.delete(&member), server.get("/v1/documents?collection=other")]
    {
        assert_eq!(reply.status, 404);
    }
    server.file_away("own", "No secret.", json!({}));
    assert_eq!(titles(&server.search("secret", all())), ["own"]);

    assert_eq!(server.with_key(&ours).delete(&member).status, 204);
    assert_eq!(server.delete(&format!("{PATH}?delete_documents=true")).status, 204);
    assert_eq!(server.delete("/v1/collections/other").status, 204);
    assert_eq!([sole, shared, taken_out].map(|own| server.get(&path_of(&own)).status), [404, 200, 200]);
    assert_eq!(server.with_key(&theirs).get(PATH).json()["documents"], 1);
}
