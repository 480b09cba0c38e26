//! What keeps others out of a server that has no keys.

use serde_json::json;

use crate::support::*;

fn upload(server: &Server, headers: &[(&str, &str)]) -> Reply {
    let request = server.request("POST", "/v1/documents").body("Rent is due.");
    Reply::to(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)))
}

#[test]
fn a_foreign_page_cannot_use_a_server_with_no_keys() {
    let server = Server::tiny(&["--allowed-host", "ear.example.com"]);
    for origin in ["https://evil.example", "null", "http://127.0.0.1:1", "http://ear.example.com.evil.example"] {
        upload(&server, &[("origin", origin)]).assert_problem(403, "foreign_origin", &[origin, "--cors-origin"]);
    }
    // A name that was pointed at this machine: the page's own origin, to the browser.
    for host in ["evil.example", "localhost.evil.example:80", "127.0.0.1.evil.example", "evil.example@localhost"] {
        let refused = upload(&server, &[("host", host), ("origin", &format!("http://{host}"))]);
        refused.assert_problem(403, "foreign_origin", &[host, "--allowed-host"]);
        let status = |path| Reply::to(server.request("GET", path).header("host", host)).status;
        assert_eq!(["/v1/documents", "/", "/healthz"].map(status), [403, 403, 200]);
    }
    assert_eq!(server.get("/v1/documents").json()["data"], json!([]));

    for host in ["localhost:8080", "[::1]:8080", "192.0.2.7", "EAR.example.com"] {
        upload(&server, &[("host", host), ("origin", &format!("http://{host}"))]).json();
    }
    let proxied = upload(&server, &[("origin", "https://ear.example.com")]);
    assert!(proxied.status == 201 && !proxied.headers.contains_key("access-control-allow-origin"));
}

#[test]
fn cors_is_for_the_origins_that_are_named() {
    let database = Database::sqlite();
    let server = database.serve(&["--cors-origin", "https://app.example.com/"]);
    let allowed = |reply: Reply| (reply.status, reply.headers.contains_key("access-control-allow-origin"));
    let (own, foreign) = ([("origin", "https://app.example.com")], [("origin", "https://evil.example")]);
    assert_eq!([upload(&server, &own), upload(&server, &foreign)].map(allowed), [(201, true), (403, false)]);

    let key = database.keys(&["create", "only"]);
    let preflight = |[(name, origin)]: [(&str, &str); 1]| {
        let request = server.request("OPTIONS", "/v1/documents").header(name, origin);
        let request = request.header("access-control-request-method", "POST");
        Reply::to(request.header("access-control-request-headers", "authorization"))
    };
    assert_eq!(preflight(own).headers["access-control-allow-headers"], "authorization");
    assert_eq!([preflight(own), preflight(foreign)].map(allowed), [(200, true), (200, false)]);
    assert_eq!(allowed(upload(&server, &own)), (401, true));
    upload(server.with_key(&key), &[("host", "any.example")]).json();
}

/// The model is missing, so the server ends either way before it serves anyone.
#[test]
fn listening_beyond_loopback_needs_a_key_or_the_flag() {
    let database = Database::sqlite();
    let failure = |flags: &[&str]| {
        failure_of(database.command(&["--host", "0.0.0.0", "--port", "0", "--model", "./missing"]).args(flags))
    };
    assert!(failure(&[]).contains("--allow-no-keys"));
    assert!(failure(&["--allow-no-keys"]).contains("cannot load the model"));
    database.keys(&["create", "only"]);
    assert!(failure(&[]).contains("cannot load the model"));
}
