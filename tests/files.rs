//! Files of other formats and encodings, and the limits on their parsers.

use serde_json::{Value, json};

use crate::support::*;

pub const LEASE: &[u8] = include_bytes!("fixtures/lease.pdf");
pub const LOCKED: &[u8] = include_bytes!("fixtures/locked.pdf");
const LEASE_TEXT: &str = "租金每月九百元。\nRent is due on the\nfirst day of each month. Pets are not allowed.";

pub fn upload(server: &Server, bytes: &[u8], headers: &[(&str, &str)]) -> Reply {
    let request = server.request("POST", "/v1/documents").body(bytes.to_vec());
    Reply::to(
        headers.iter().fold(request, |request, (name, value)| request.header(format!("x-document-{name}"), *value)),
    )
}

pub fn text_of(server: &Server, document: &Value) -> String {
    server.get(&format!("/v1/documents/{}/text", document["id"].as_str().unwrap())).text
}

/// A page whose form draws `content` and then itself, again and again.
fn endless_pdf(content: &str) -> Vec<u8> {
    let content = format!("{content} {}", "/X Do ".repeat(10));
    let resources = "<</XObject <</X 4 0 R>> /Font <</F <</Subtype /Type1 /BaseFont /Helvetica>>>>>>";
    format!(
        "%PDF-1.4\n1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj\n\
         2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj\n\
         3 0 obj <</Type /Page /Parent 2 0 R /Contents 4 0 R /Resources {resources}>> endobj\n\
         4 0 obj <</BBox [0 0 99 99] /Length {}>> stream\n{content}\nendstream endobj\n\
         trailer <</Root 1 0 R>>\n%%EOF",
        content.len()
    )
    .into()
}

#[test]
fn quotes_from_a_pdf_have_their_pages_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["--data-dir", folder.path().to_str().unwrap()];
    let document = upload(&Server::tiny(&flags), LEASE, &[("title", "lease.txt")]).json();
    assert_eq!(json!([document["format"], document["pages"], document["extractor_version"]]), json!(["pdf", 3, 3]));
    assert_eq!(document["warnings"], json!(["There is no text on page 2."]));

    let server = Server::tiny(&flags);
    assert_eq!(text_of(&server, &document), LEASE_TEXT);
    let quotes = ["九百元", "due on the", "Rent is due on the first day", "first day"];
    let reply = server.post("/v1/verify", &json!({"documents": [{"id": document["id"]}], "quotes": quotes})).json();
    assert_sound(&reply, &[LEASE_TEXT]);
    let pages = |quote: &Value| json!([quote["location"]["page_start"], quote["location"]["page_end"]]);
    let pages: Value = reply["evidence"].as_array().unwrap().iter().map(pages).collect();
    assert_eq!(pages, json!([[1, 1], [1, 1], [1, 3], [3, 3]]));
}

#[test]
fn a_page_that_was_not_read_is_told_with_all_that_is_made_from_its_file() {
    let server = Server::tiny(&[]);
    let id = upload(&server, LEASE, &[("title", "lease.pdf")]).json()["id"].clone();
    let (documents, file) = (json!([{"id": id}]), json!({"type": "file", "file": {"file_id": id}}));
    let block = json!({"type": "document", "source": {"type": "file", "file_id": id}});
    let chat = |part| json!({"max_tokens": 9, "messages": [{"role": "user", "content": [part, {"type": "text", "text": "Pets?"}]}]});
    for (path, request, told_in) in [
        ("answers", json!({"question": "Pets?", "documents": documents, "max_tokens": 1}), "/warnings"),
        ("answers", json!({"question": "Pets?", "documents": documents, "background": true}), "/warnings"),
        ("search", json!({"query": "Pets?", "documents": documents}), "/warnings"),
        ("verify", json!({"quotes": ["Pets"], "documents": documents}), "/warnings"),
        ("chat/completions", chat(file), "/choices/0/message/content"),
        ("messages", chat(block), "/content"),
    ] {
        let told = server.post(&format!("/v1/{path}"), &request).json().pointer(told_in).unwrap().to_string();
        assert_eq!(told.matches("documents[0] (lease.pdf): There is no text on page 2").count(), 1, "{path}: {told}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_parser_is_confined_before_it_is_given_the_file() {
    use std::io::Write;

    let mut parser = ear_server().arg(ear_ingest::CHILD_ARGUMENT).stdin(std::process::Stdio::piped()).spawn().unwrap();
    writeln!(parser.stdin.as_ref().unwrap(), "{}", json!(ear_ingest::Options::default())).unwrap();
    // A container may have put filters of its own on every process.
    let filters = |process: &str| {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
        status.lines().find_map(|line| line.strip_prefix("Seccomp_filters:")?.trim().parse::<u32>().ok()).unwrap()
    };
    eventually("the filter", || (filters(&parser.id().to_string()) > filters("self")).then_some(()));
    parser.kill().and_then(|()| parser.wait()).unwrap();
}

#[test]
fn a_file_is_stored_once_and_apart_from_its_text() {
    let server = Server::tiny(&[]);
    let as_text = server.post("/v1/documents", &json!({"text": LEASE_TEXT})).json();
    let first = upload(&server, LEASE, &[]).json();
    assert_eq!(upload(&server, LEASE, &[]).json(), first);
    assert_eq!(json!([as_text["pages"], first["pages"]]), json!([null, 3]));
    assert_eq!(server.get("/v1/documents").json()["data"].as_array().unwrap().len(), 2);
}

#[test]
fn a_locked_pdf_needs_its_password() {
    let server = Server::tiny(&[]);
    upload(&server, LOCKED, &[]).assert_problem(422, "password_required", &["locked"]);
    upload(&server, LOCKED, &[("password", "barley")]).assert_problem(422, "password_required", &["does not open"]);
    assert_eq!(text_of(&server, &upload(&server, LOCKED, &[("password", "sesame")]).json()), LEASE_TEXT);
    assert!(!server.log().contains("sesame"));
}

#[test]
fn the_encoding_is_reported_and_can_be_overridden() {
    let server = Server::tiny(&[]);
    let guessed = upload(&server, b"caf\xE9\r\n", &[]).json();
    assert_eq!((text_of(&server, &guessed).as_str(), &guessed["encoding"]), ("café\r\n", &json!("windows-1252")));
    assert!(guessed["warnings"][0].as_str().unwrap().contains("guess"));
    let told = upload(&server, b"caf\xE9\r\n", &[("encoding", "windows-1251")]).json();
    assert_eq!((text_of(&server, &told).as_str(), &told["warnings"]), ("cafй\r\n", &json!([])));
    upload(&server, b"a", &[("encoding", "morse")]).assert_problem(415, "unsupported_document", &["morse"]);
}

#[test]
fn a_file_that_is_cut_or_over_a_limit_leaves_nothing_behind() {
    let server = Server::tiny(&["--parse-memory", "128", "--max-text-bytes", "50"]);
    upload(&server, &LEASE[..LEASE.len() / 2], &[]).assert_problem(422, "damaged_document", &["cut"]);
    upload(&server, LEASE, &[]).assert_problem(413, "too_large", &["limit of 50"]);
    if cfg!(target_os = "linux") {
        let greedy = endless_pdf(&format!("BT /F 0.01 Tf ({}) Tj ET", "a".repeat(1000)));
        upload(&server, &greedy, &[]).assert_problem(413, "too_large", &["128 MiB of memory"]);
    }
    assert_eq!(server.get("/v1/documents").json()["data"], json!([]));
    assert_eq!(text_of(&server, &upload(&server, b"<html>Still <b>he</b>re.", &[]).json()), "Still here.");
}

#[test]
fn a_parser_that_never_ends_is_stopped() {
    let server = Server::tiny(&["--parse-timeout", "1"]);
    upload(&server, &endless_pdf(""), &[]).assert_problem(413, "too_large", &["limit of 1 seconds"]);
}
