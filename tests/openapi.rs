//! The specification and its browser.

use serde_json::{Value, json};

use crate::support::*;

const COMMITTED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../openapi/openapi.json");

#[test]
fn the_committed_specification_is_current() {
    let served = format!("{:#}\n", Server::tiny(&[]).get("/openapi.json").json());
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(COMMITTED, &served).unwrap();
    }
    let committed = std::fs::read_to_string(COMMITTED).unwrap();
    assert!(committed == served, "openapi/openapi.json is stale; run the tests once with UPDATE_OPENAPI=1");
}

#[test]
fn every_reference_resolves_and_every_example_runs() {
    let server = Server::tiny(&["--checker", TINY_CHECKER]);
    let specification = server.get("/openapi.json").json();
    let resolve = |reference: &str| specification.pointer(&reference[1..]).unwrap_or_else(|| panic!("{reference}"));
    for rest in specification.to_string().split("\"$ref\":\"").skip(1) {
        resolve(rest.split('"').next().unwrap());
    }

    let lease =
        json!({"question": "Deposit?", "documents": [{"text": "The deposit is 1,800 euros."}], "max_tokens": 1});
    let (answer, mut ran) = (server.answer(&lease), Vec::new());
    for (path, item) in specification["paths"].as_object().unwrap() {
        if let Value::String(schema) = &item["post"]["requestBody"]["content"]["application/json"]["schema"]["$ref"] {
            server.post(&path.replace("{id}", answer["id"].as_str().unwrap()), &resolve(schema)["examples"][0]).json();
            ran.push(path);
        }
    }
    ran.sort();
    assert_eq!(
        ran,
        [
            "/v1/answers",
            "/v1/answers/{id}/feedback",
            "/v1/batches",
            "/v1/chat/completions",
            "/v1/check",
            "/v1/collections",
            "/v1/documents",
            "/v1/messages",
            "/v1/search",
            "/v1/verify"
        ]
    );
}

#[test]
fn the_browser_needs_no_other_host() {
    let server = Server::tiny(&[]);
    let page = server.get("/docs").text;
    let links = ["src=\"", "href=\""].into_iter().flat_map(|attribute| page.split(attribute).skip(1));
    let links: Vec<&str> = links.map(|rest| rest.split('"').next().unwrap()).collect();
    assert!(links.iter().any(|link| link.ends_with("swagger-ui-bundle.js")), "{page}");
    for link in links {
        assert_eq!(server.request("GET", &format!("/docs/{link}")).send().unwrap().status(), 200, "{link}");
    }
    assert!(server.get("/docs/swagger-initializer.js").text.contains("\"validatorUrl\": \"none\""));
}
