//! The page's files, as they are served. `tests/browser` tests what they do.

use serde_json::json;

use crate::support::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/web");

#[test]
fn every_file_is_in_the_binary_and_under_the_policy() {
    let server = Server::tiny(&[]);
    let files: Vec<_> = std::fs::read_dir(FOLDER).unwrap().map(Result::unwrap).collect();
    assert!(!files.is_empty());
    for file in files {
        let path = match file.file_name().to_str().unwrap() {
            "types.js" => continue,
            "index.html" => "/".to_owned(),
            name => format!("/web/{name}"),
        };
        let reply = server.get(&path);
        assert!(reply.text == std::fs::read_to_string(file.path()).unwrap(), "{path} is not in src/http/web.rs");
        let policy = reply.headers["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
    }
    server.get("/web/absent.js").assert_problem(404, "not_found", &["/web/absent.js"]);
}

#[test]
fn a_reply_names_its_documents_if_they_are_stored() {
    let server = Server::tiny(&[]);
    let id = &server.post("/v1/documents", &json!({"text": MIXED_TEXT})).json()["id"];
    let documents = json!([{"text": "Not kept."}, {"id": id}]);
    let request = json!({"question": "Why?", "documents": documents, "store": false, "max_tokens": 1});
    assert_eq!(server.answer(&request)["document_ids"], json!([null, id]));
}
