//! Each mistake gets a problem that names it, and costs nothing that is stored.

use serde_json::json;

use crate::support::*;

#[test]
fn a_bad_question_is_refused_by_name() {
    let server = Server::tiny(&["--max-text-bytes", "1000"]);
    let kept = server.post("/v1/documents", &json!({"text": "Kept."})).json();
    let good = json!({"question": "Why?", "documents": [{"id": kept["id"]}], "max_tokens": 1});
    for (field, value, status, code, cause) in [
        ("question", json!(" \n\u{200B}"), 422, "invalid_request", "`question` is blank"),
        ("question", json!("?".repeat(40_000)), 422, "invalid_request", "32768"),
        ("question", json!(7), 422, "invalid_request", "question"),
        ("temprature", json!(0), 422, "invalid_request", "temprature"),
        ("temperature", json!(-0.5), 422, "invalid_request", "`temperature` is -0.5"),
        ("temperature", json!(2.5), 422, "invalid_request", "at most 2"),
        ("max_tokens", json!(0), 422, "invalid_request", "max_tokens"),
        ("max_tokens", json!(-1), 422, "invalid_request", "max_tokens"),
        ("max_evidence", json!(101), 422, "invalid_request", "max_evidence"),
        ("quoting", json!("loose"), 422, "invalid_request", "constrained"),
        ("samples", json!(3), 422, "not_supported", "`samples` above 1 needs a judge"),
        ("max_turns", json!(101), 422, "invalid_request", "at most 100"),
        ("documents", json!([]), 422, "invalid_request", "`documents` is empty"),
        ("documents", json!([{"text": "a"}, {"text": " "}]), 422, "invalid_request", "documents[1]"),
        ("documents", json!([{"text": "a", "id": kept["id"]}]), 422, "invalid_request", "either"),
        ("documents", json!([[null, "a", null]]), 422, "invalid_request", "documents[0]: invalid type: sequence"),
        ("documents", json!([{"txt": "a"}]), 422, "invalid_request", "txt"),
        ("documents", json!([{"id": "doc_none"}]), 404, "not_found", "doc_none"),
        ("documents", json!([{"text": "a".repeat(600)}, {"text": "b".repeat(600)}]), 413, "too_large", "1200"),
    ] {
        let mut request = good.clone();
        request[field] = value;
        server.post("/v1/answers", &request).assert_problem(status, code, &[cause]);
    }
    assert_eq!(server.get("/v1/documents").json()["data"], json!([kept]));
    assert_eq!(server.answer(&good)["status"], "incomplete");
}

#[test]
fn a_bad_body_or_route_is_a_problem_too() {
    let server = Server::tiny(&["--max-text-bytes", "1000"]);
    let send = |body: &[u8]| server.post_bytes("/v1/answers", "application/json", body);
    send(b"{\"question\": ").assert_problem(400, "malformed_request", &["line 1"]);
    send(b"").assert_problem(400, "malformed_request", &["JSON"]);
    send(b"{\"question\": \"\\ud800\", \"documents\": []}").assert_problem(422, "invalid_request", &["question"]);
    send(b"{}").assert_problem(422, "invalid_request", &["question"]);
    send(b"[]").assert_problem(422, "invalid_request", &["object"]);
    send(&vec![b' '; 3 << 20]).assert_problem(413, "too_large", &["3145728", "1048576"]);
    server.get("/v1/nothing").assert_problem(404, "not_found", &["/v1/nothing"]);
    server.delete("/v1/verify").assert_problem(405, "method_not_allowed", &["DELETE"]);
    server.get("/v1/answers?limit=0").assert_problem(422, "invalid_request", &["limit"]);
    server.get("/v1/answers?cursor=x").assert_problem(422, "invalid_request", &["cursor"]);
}

#[test]
fn a_file_that_cannot_be_read_is_refused_and_nothing_is_stored() {
    let server = Server::tiny(&[]);
    for (bytes, cause) in
        [(&b"\x1F\x8B\x08\0"[..], ".gz"), (b"a\0\x01\0", "not text"), (b"\xEF\xBB\xBFa\ncaf\xE9", "line 2")]
    {
        server.post_bytes("/v1/documents", "text/plain", bytes).assert_problem(415, "unsupported_document", &[cause]);
    }
    for cut in [&b"\xD0\xCF\x11\xE0"[..], b"\x89PNG\r\n\x1A\n\0", b"PK\x03\x04", b"{\\rtf1 Rent"] {
        server.post_bytes("/v1/documents", "text/plain", cut).assert_problem(422, "damaged_document", &[]);
    }
    server.post_bytes("/v1/documents", "text/plain", "").assert_problem(422, "invalid_request", &["empty"]);
    let cut_form = "--cut\r\nContent-Disposition: form-data; name=\"file\"\r\n\r\nHalf a fi";
    let reply = server.post_bytes("/v1/documents", "multipart/form-data; boundary=cut", cut_form);
    reply.assert_problem(400, "malformed_request", &["form"]);
    assert_eq!(server.get("/v1/documents").json()["data"], json!([]));
}
