//! Idle connections and crowds of uploads keep nobody out, and take bounded memory.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use crate::support::*;

fn connect(server: &Server, sent: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(sent).unwrap();
    stream
}

#[test]
fn idle_connections_make_way_and_a_request_under_way_does_not() {
    let (mut command, model) = (Command::new("sh"), Tiny::dense());
    let script = r#"ulimit -n 128 && exec "$0" --model "$1" --embedder none --picker none --checker none"#;
    let server = Server::of(command.args(["-c", script, env!("CARGO_BIN_EXE_ear-server"), model.name()]));
    let mut upload =
        connect(&server, b"POST /v1/documents HTTP/1.1\r\nHost: localhost\r\nContent-Length: 5\r\n\r\nRen");
    let openings = ["", "GET /healthz HTTP/1.1\r\nHo", "GET /healthz HTTP/1.1\r\n\r\n"];
    let idle: Vec<_> = openings.iter().cycle().take(300).map(|sent| connect(&server, sent.as_bytes())).collect();
    assert_eq!(server.get("/healthz").status, 200);

    // Had the check waited for those to time out, so would the upload have.
    let mut reply = String::new();
    upload.write_all(b"t.").and_then(|()| upload.read_to_string(&mut reply)).unwrap();
    assert!(reply.starts_with("HTTP/1.1 201"), "{reply}");
    drop(idle);
}

#[test]
fn uploads_under_way_are_bounded_without_keys_too() {
    // A body may have 1 MiB, and so all of them 8.
    let server = Server::tiny(&["--max-text-bytes", "1000"]);
    let head = format!("POST /v1/documents HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n", 1 << 20);
    let unfinished = [head.as_bytes(), &vec![b'a'; 1_000_000]].concat();
    let held: Vec<_> = (0..8).map(|_| connect(&server, &unfinished)).collect();
    let upload = || server.post_bytes("/v1/documents", "text/plain", vec![b'a'; 500_000]);
    let mut more = Vec::new();
    let refused = eventually("a refusal", || {
        // One of those may have lost a race with the last upload.
        more.push(connect(&server, &unfinished));
        Some(upload()).filter(|reply| reply.status != 413)
    });
    refused.assert_problem(429, "rate_limited", &["8388608"]);
    drop((held, more));
    eventually("room", || (upload().status == 413).then_some(()));
}
