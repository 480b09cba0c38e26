//! API keys, and owners kept apart.

use super::*;

on_both!(
    every_route_of_the_api_needs_a_key_once_one_exists,
    another_owner_finds_nothing_on_any_route,
    the_first_key_and_its_successors_get_what_was_stored_before,
    a_key_is_not_kept_and_a_mistake_is_named,
);

fn every_route_of_the_api_needs_a_key_once_one_exists(database: Database) {
    let server = database.serve(&[]);
    server.with_key("ignored").upload("Open to all.");
    let key = database.keys(&["create", "only"]);
    let paths = server.get("/openapi.json").json()["paths"].clone();
    let assert_closed = |cause: &str| {
        for (path, methods) in paths.as_object().unwrap() {
            for method in methods.as_object().unwrap().keys() {
                let reply = Reply::to(server.request(&method.to_uppercase(), path).body("{}"));
                if path.starts_with("/v1/") {
                    assert!(reply.status == 401 && reply.text.contains(cause), "{method} {path}: {}", reply.text);
                    assert_eq!(reply.headers["www-authenticate"], "Bearer");
                } else {
                    assert_eq!(reply.status, 200, "{path}");
                }
            }
        }
    };
    assert_closed("unknown");
    server.with_key("");
    assert_closed("is needed");
    assert!(server.post("/v1/messages", &json!({})).text.contains("authentication_error"));
    assert!(server.get("/v1/models").text.contains("invalid_api_key"));
    let behind_a_login = server.request("GET", "/v1/documents").header("x-api-key", &key).basic_auth("a", Some("b"));
    assert_eq!(Reply::to(behind_a_login).headers["cache-control"], "no-store");

    assert_eq!(server.with_key(&key).listed("documents").len(), 1);
    database.keys(&["revoke", "only"]);
    assert_closed("revoked");
    database.serve(&[]).get("/v1/documents").assert_problem(401, "unauthorized", &[]);
    assert!(!server.log().contains(&key));
}

fn another_owner_finds_nothing_on_any_route(database: Database) {
    let [owner, other] = ["owner", "other"].map(|name| database.keys(&["create", name]));
    let server = database.serve(&["--checker", TINY_CHECKER]);
    let text = MIXED_TEXT.repeat(8);
    let document = server.with_key(&owner).upload(&text);
    let (id, by_id) = (&document["id"], with(quick(), json!({"documents": [{"id": document["id"]}]})));
    let reply = server.answer(&by_id);
    let job = server.answer(&in_background(endless()));
    let file = json!({"type": "file", "file": {"file_id": id}});
    let block = json!({"type": "document", "source": {"type": "file", "file_id": id}});
    let chat = |part: &Value| json!({"max_tokens": 20, "messages": [{"role": "user", "content": [part, {"type": "text", "text": "Pets?"}]}]});
    let routes = [
        ("GET", path_of(&document), json!({})),
        ("GET", format!("{}/text", path_of(&document)), json!({})),
        ("GET", format!("{}/deletion", path_of(&document)), json!({})),
        ("GET", path_of(&reply), json!({})),
        ("POST", "/v1/answers".into(), by_id.clone()),
        ("POST", "/v1/answers".into(), in_background(by_id.clone())),
        ("POST", "/v1/check".into(), json!({"documents": [{"id": id}], "claims": ["Pets"]})),
        ("POST", "/v1/verify".into(), json!({"documents": [{"id": id}], "quotes": ["Pets"]})),
        ("POST", "/v1/search".into(), json!({"documents": [{"id": id}], "query": "Pets"})),
        ("POST", "/v1/chat/completions".into(), chat(&file)),
        ("POST", "/v1/messages".into(), chat(&block)),
        ("POST", format!("{}/cancel", path_of(&job)), json!({})),
        ("DELETE", path_of(&reply), json!({})),
        ("DELETE", path_of(&document), json!({})),
    ];
    let statuses = |key: &str| {
        let call = |(method, path, body): &(&str, String, Value)| server.request(method, path).body(body.to_string());
        server.with_key(key);
        routes.iter().map(|route| Reply::to(call(route)).status).collect::<Vec<_>>()
    };
    assert_eq!(statuses(&other), [404; 14]);
    assert_eq!([server.listed("documents").len(), server.listed("answers").len()], [0, 0]);

    // The same text is another document, with no cache, and deleting it leaves the owner's.
    let inline = with(quick(), json!({"documents": [{"text": text}]}));
    let copy = server.answer(&inline);
    assert_ne!(copy["document_ids"][0], *id);
    assert_eq!(copy["usage"]["cached_tokens"], 0);
    server.delete(&path_of(&server.listed("documents")[0]));
    assert_ne!(server.with_key(&owner).answer(&inline)["usage"]["cached_tokens"], 0);
    server.running(&job);
    assert_eq!(statuses(&owner), [200, 200, 200, 200, 200, 202, 200, 200, 200, 200, 200, 200, 204, 204]);
}

fn the_first_key_and_its_successors_get_what_was_stored_before(database: Database) {
    let server = database.serve(&[]);
    let reply = server.answer(&quick());
    let first = database.keys(&["create", "first"]);
    let stranger = database.keys(&["create", "stranger"]);
    let beside = database.keys(&["create", "beside", "--owner-of", "first"]);
    assert_eq!(server.with_key(&first).listed("answers"), std::slice::from_ref(&reply));
    assert_eq!(server.with_key(&stranger).listed("answers").len(), 0);

    database.keys(&["revoke", "first"]);
    for successor in [beside, database.keys(&["create", "first"])] {
        assert_eq!(server.with_key(&successor).listed("answers"), std::slice::from_ref(&reply));
    }
    assert_eq!(server.with_key(&first).get("/v1/answers").status, 401);
}

fn a_key_is_not_kept_and_a_mistake_is_named(database: Database) {
    let key = database.keys(&["create", "法务部", "--rate", "77"]);
    let (listed, dump) = (database.keys(&["list"]), database.dump());
    assert!(key.len() > 40 && !key.contains(char::is_whitespace));
    assert!(listed.contains("法务部") && listed.contains("77/min") && dump.contains("法务部"), "{listed}");
    assert!(!listed.contains(&key[4..12]) && !dump.contains(&key[4..12]));
    for (arguments, cause) in [
        (&["keys", "create", "法务部"][..], "already"),
        (&["keys", "create", "new", "--owner-of", "nobody"], "\"nobody\""),
        (&["keys", "revoke", "nobody"], "\"nobody\""),
        (&["keys", "limit", "nobody", "--rate", "1"], "\"nobody\""),
    ] {
        assert!(failure_of(&mut database.command(arguments)).contains(cause));
    }
}
