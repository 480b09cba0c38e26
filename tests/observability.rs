//! Health, metrics and logs.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn metrics_count_what_happened() {
    let server = Server::tiny(&[]);
    let reply = server.answer(&json!({"question": "Pets?", "documents": [{"text": MIXED_TEXT}], "max_tokens": 600}));
    server.post("/v1/verify", &json!({"documents": [{"text": "one two"}], "quotes": ["one", "two", "three"]})).json();
    server.get("/v1/answers/ans_none");

    let by_status = format!("ear_answers_total{{status={}}}", reply["status"]);
    for (series, value) in [
        (by_status.as_str(), 1.0),
        (r#"ear_http_requests_total{method="GET",route="/v1/answers/{id}",status="404"}"#, 1.0),
        (r#"ear_quotes_total{match="exact",origin="verify"}"#, 2.0),
        (r#"ear_quotes_total{match="not_found",origin="verify"}"#, 1.0),
        (r#"ear_quotes_total{match="exact",origin="answer"}"#, reply["evidence"].as_array().unwrap().len() as f64),
        (r#"ear_tokens_total{kind="written"}"#, reply["usage"]["completion_tokens"].as_f64().unwrap()),
        ("ear_queue_depth", 0.0),
        ("ear_queue_wait_seconds_count", 1.0),
        ("ear_time_to_first_token_seconds_count", 1.0),
        ("ear_read_tokens_per_second_count", 1.0),
        ("ear_write_tokens_per_second_count", 1.0),
    ] {
        assert_eq!(server.metric(series), value, "{series}");
    }
}

#[test]
fn logs_have_the_request_id_and_nothing_that_a_user_wrote() {
    let mut server = Server::tiny(&[]);
    let request =
        json!({"question": "SECRET?", "documents": [{"text": "SECRET.", "title": "SECRET"}], "max_tokens": 99});
    let reply =
        Reply::to(server.request("POST", "/v1/answers").header("x-request-id", "r-1").body(request.to_string()));
    assert_eq!(reply.headers["x-request-id"], "r-1");
    assert_eq!(server.logged("answered")["span"]["request_id"], "r-1");
    server.post("/v1/answers", &json!({"SECRET": "SECRET"}));
    server.get("/v1/documents/SECRET?SECRET");

    server.terminate();
    server.exit_status();
    assert!(!server.log().contains("SECRET"));
    assert!(server.log().lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{}", server.log());
}

#[test]
fn it_listens_on_loopback_and_says_what_it_runs() {
    let server = Server::tiny(&["--max-context", "4096"]);
    assert!(server.url.starts_with("http://127.0.0.1:"));
    assert_eq!(server.get("/healthz").status, 200);
    let ready = server.get("/readyz").json();
    assert_eq!((&ready["engine"], &ready["max_context"]), (&json!("native"), &json!(4096)));
}
