//! The queue, hang-ups, time-outs and shutdown.

use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

/// With one question at the model at a time.
fn start(flags: &[&str]) -> Server {
    Server::tiny(&[&["--max-batch", "1"], flags].concat())
}

fn quick() -> Value {
    json!({"question": "Why?", "documents": [{"text": "Because."}], "max_tokens": 20})
}

fn wait_for_depth(server: &Server, depth: f64) {
    eventually("the queue's depth", || (server.metric("ear_queue_depth") == depth).then_some(()));
}

#[test]
fn a_full_queue_says_when_to_retry_and_a_waiting_stream_is_kept_alive() {
    let server = start(&["--max-queue", "1"]);
    let running = server.occupy();
    let mut waiting = server.stream(&quick());

    let refused = server.post("/v1/answers", &quick());
    refused.assert_problem(429, "queue_full", &["queue of 1"]);
    assert!(refused.headers["retry-after"].to_str().unwrap().parse::<u32>().unwrap() > 0);
    assert_eq!(server.metric("ear_queue_depth"), 1.0);
    server.post("/v1/verify", &json!({"documents": [{"text": "a"}], "quotes": ["a"]})).json();
    assert_eq!(waiting.next().unwrap().0, ":");

    drop(running);
    assert_stream_joins_to_its_reply(waiting);
    assert_eq!(server.get("/v1/answers").json()["data"].as_array().unwrap().len(), 1);
}

#[test]
fn a_client_that_hangs_up_without_streaming_frees_its_place() {
    let server = start(&["--max-queue", "1"]);
    let running = server.occupy();
    let body = endless().to_string();
    let mut connection = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    write!(connection, "POST /v1/answers HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        .unwrap();
    wait_for_depth(&server, 1.0);
    drop(connection);
    wait_for_depth(&server, 0.0);

    drop(running);
    server.answer(&quick());
    assert_eq!(server.get("/v1/answers").json()["data"].as_array().unwrap().len(), 1);
}

#[test]
fn a_request_that_takes_too_long_is_ended() {
    let server = start(&["--request-timeout", "2"]);
    server.post("/v1/answers", &endless()).assert_problem(504, "timeout", &["2 seconds"]);
    let (name, problem) = server.stream(&endless()).last().unwrap();
    assert_eq!((name.as_str(), &problem["code"]), ("error", &json!("timeout")));
    eventually("the model to be free", || (server.post("/v1/answers", &quick()).status == 200).then_some(()));
}

#[test]
fn shutdown_finishes_what_was_accepted() {
    let mut server = start(&["--shutdown-grace", "600"]);
    let running = server.occupy();
    let waiting = server.stream(&quick());
    server.terminate();
    server.logged("shutting down");

    drop(running);
    assert_stream_joins_to_its_reply(waiting);
    assert!(server.exit_status().success());
}

#[test]
fn what_outlasts_the_grace_is_told_why() {
    let mut server = start(&["--shutdown-grace", "0"]);
    let running = server.occupy();
    server.terminate();
    let (name, problem) = running.last().unwrap();
    assert_eq!((name.as_str(), &problem["code"]), ("error", &json!("shutting_down")));
    assert!(server.exit_status().success());
}

#[test]
fn a_burst_of_connections_waits_to_be_accepted_and_is_not_dropped() {
    let server = start(&[]);
    let address = server.url.trim_start_matches("http://").parse().unwrap();
    // Stopped, it accepts none, so one that the kernel has no room for never connects.
    server.signal("STOP");
    let connections: Vec<_> =
        (0..300).map_while(|_| TcpStream::connect_timeout(&address, Duration::from_secs(20)).ok()).collect();
    assert_eq!(connections.len(), 300);
}
