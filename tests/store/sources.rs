//! A document's file, and its pages as pictures.

use super::*;
use crate::files::{LEASE, LOCKED, upload};

on_both!(
    a_file_comes_back_as_it_was_sent_and_only_to_its_owner,
    a_file_counts_as_storage_and_goes_with_its_document,
    a_file_that_older_rules_read_is_marked_until_it_is_uploaded_again,
);

fn fetch(server: &Server, path: &str, password: Option<&str>) -> (reqwest::header::HeaderMap, Vec<u8>) {
    let request = password
        .into_iter()
        .fold(server.request("GET", path), |request, own| request.header("x-document-password", own));
    let response = request.send().unwrap().error_for_status().unwrap();
    (response.headers().clone(), response.bytes().unwrap().into())
}

fn a_file_comes_back_as_it_was_sent_and_only_to_its_owner(database: Database) {
    let [own, other] = ["own", "other"].map(|name| database.keys(&["create", name]));
    let server = database.serve(&[]);
    for file in [b"Plain.".as_slice(), "\u{FEFF}Plain.".as_bytes(), b"<html><script>1</script>Rent", LEASE] {
        let path = path_of(&upload(server.with_key(&own), file, &[("title", "a\"; b/c.txt")]).json());
        let (headers, bytes) = fetch(&server, &format!("{path}/file"), None);
        assert_eq!((bytes.as_slice(), headers["content-type"].to_str().unwrap()), (file, "application/octet-stream"));
        assert_eq!(headers["content-disposition"], "attachment; filename*=UTF-8''a%22%3B%20bc.txt");
        assert_eq!(
            ["file", "pages/1"].map(|part| server.with_key(&other).get(&format!("{path}/{part}")).status),
            [404; 2]
        );
    }
    let typed = path_of(&server.upload("Typed."));
    server.get(&format!("{typed}/file")).assert_problem(404, "not_found", &["without its file"]);
    server.get(&format!("{typed}/pages/1")).assert_problem(404, "not_found", &["only a PDF or an image"]);

    let locked = path_of(&upload(&server, LOCKED, &[("password", "sesame")]).json());
    server.get(&format!("{locked}/pages/1")).assert_problem(422, "password_required", &["locked"]);
    let [first, blank] = [1, 2].map(|page| fetch(&server, &format!("{locked}/pages/{page}"), Some("sesame")).1);
    assert!(first.starts_with(b"\x89PNG") && first.len() > blank.len());
    for page in ["0", "4", "one"] {
        server.get(&format!("{locked}/pages/{page}")).assert_problem(404, "not_found", &["from 1 to 3"]);
    }
}

fn a_file_counts_as_storage_and_goes_with_its_document(database: Database) {
    let key = database.keys(&["create", "small", "--storage", "1"]);
    let server = database.serve(&[]);
    let [first, second] = ["One", "Two"].map(|word| format!("<html>{word}<!--{}-->", " ".repeat(600_000)));
    let document = upload(server.with_key(&key), first.as_bytes(), &[]).json();
    upload(&server, first.as_bytes(), &[]).json();
    upload(&server, second.as_bytes(), &[]).assert_problem(413, "storage_exceeded", &["600019 bytes are stored"]);
    server.delete(&path_of(&document));
    server.delete(&path_of(&upload(&server, LEASE, &[]).json()));
    assert_eq!(["document_files", "document_layouts"].map(|table| database.count(table)), [0, 0]);
    upload(&server, second.as_bytes(), &[]).json();
}

fn a_file_that_older_rules_read_is_marked_until_it_is_uploaded_again(database: Database) {
    let server = database.serve(&[]);
    let document = server.indexed(&upload(&server, LEASE, &[]).json());
    database.execute(
        "DELETE FROM document_files; DELETE FROM document_layouts; UPDATE documents SET extractor_version = 2, source_bytes = 0",
    );
    let verified =
        || server.post("/v1/verify", &json!({"documents": [{"id": document["id"]}], "quotes": ["Pets"]})).json();
    let old = verified();
    assert!(
        old["warnings"].to_string().contains("older rules") && old["evidence"][0]["location"]["boxes"] == json!([]),
        "{old}"
    );
    assert_eq!(server.get(&format!("{}/pages/1", path_of(&document))).status, 404);

    assert_eq!(upload(&server, LEASE, &[]).json(), document);
    assert_eq!(verified()["evidence"][0]["location"]["boxes"][0]["page"], 3);
}
