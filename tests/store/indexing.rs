//! A document is indexed once, in the background, and its index goes with it.

use super::*;

on_both!(
    an_upload_does_not_wait_for_vectors_and_they_are_made_once,
    what_comes_early_is_served_and_says_so,
    indexing_goes_on_after_a_stop_and_on_other_replicas,
    another_embedder_gets_its_own_vectors_and_unused_ones_go,
    a_damaged_index_is_made_again_and_never_used,
    an_index_goes_with_its_document_even_while_it_is_made,
    a_ready_index_stays_in_memory_until_its_document_goes,
    a_document_that_fails_is_set_aside_and_holds_no_other_up,
    a_request_may_name_a_thousand_documents,
);

/// With no index in memory, each search shows what is stored.
const MODELS: [&str; 6] = ["--embedder", TINY_EMBEDDER, "--picker", TINY_PICKER, "--index-memory", "0"];
/// More passages than a search embeds by itself.
const LONG: usize = 400;
const EMBEDDED: &str = "ear_passages_embedded_total";
const TABLES: [&str; 3] = ["document_indexes", "document_terms", "document_vectors"];

fn search(server: &Server, document: &Value) -> Value {
    server.search("How much is the deposit?", json!([{"id": document["id"]}]))
}

fn passages(document: &Value) -> f64 {
    document["index_progress"]["total"].as_f64().unwrap()
}

/// Takes back all vectors, as if a replica that holds the leases had just begun.
fn hold_back(database: &Database) {
    database.execute(
        "DELETE FROM document_vectors; UPDATE document_indexes SET remaining = passages, lease_until = 9000000000000",
    );
}

fn let_go(database: &Database) {
    database.execute("UPDATE document_indexes SET lease_until = 0");
}

fn an_upload_does_not_wait_for_vectors_and_they_are_made_once(database: Database) {
    let (server, text) = (database.serve(&MODELS), contract(LONG));
    let document = server.upload(&text);
    assert_eq!([&document["index"], &document["index_progress"]["done"]], [&json!("pending"), &json!(0)]);
    let ready = server.indexed(&document);
    assert_eq!(ready["index_progress"]["done"], document["index_progress"]["total"]);
    let found = search(&server, &document);
    assert_eq!((assert_ranked(&found, &[&text]).len(), &found["warnings"]), (10, &json!([])));
    drop(server);

    let server = database.serve(&MODELS);
    assert_eq!(server.upload(&text), ready);
    assert_eq!(search(&server, &document), found);
    // Sent inline, it is known for the stored one.
    let inline = server.search("How much is the deposit?", json!([{"text": text}]));
    assert_eq!((assert_ranked(&inline, &[&text]), &inline["warnings"]), (assert_ranked(&found, &[&text]), &json!([])));
    assert_eq!([server.metric(EMBEDDED), server.metric("ear_documents_pending")], [0.0; 2]);

    // One that is stored with an answer is indexed too.
    let reply = server.answer(&quick());
    assert_eq!(server.indexed(&json!({"id": reply["document_ids"][0]}))["title"], Value::Null);
}

fn what_comes_early_is_served_and_says_so(database: Database) {
    let (server, text) = (database.serve(&MODELS), contract(LONG));
    let [long, short] = [text.clone(), contract(5)].map(|text| server.indexed(&server.upload(&text)));
    let later = [&long, &short].map(|document| search(&server, document));
    hold_back(&database);
    assert_eq!(server.get(&path_of(&long)).json()["index"], "pending");
    assert_eq!(server.metric("ear_documents_pending"), 2.0);

    assert_eq!(search(&server, &short), later[1]);
    let early = search(&server, &long);
    assert!(assert_ranked(&early, &[&text])[0].contains("900 euros"));
    let request = json!({"question": "How much is the deposit?", "documents": [{"id": long["id"]}], "max_tokens": 1});
    let reply = server.answer(&request);
    assert_ne!(reply["reading"]["tokens_read"], 0);
    assert!([early, reply].iter().all(|one| one["warnings"].to_string().contains("by words alone")));

    let_go(&database);
    server.indexed(&long);
    assert_eq!(search(&server, &long), later[0]);
    assert!(!server.answer(&request)["warnings"].to_string().contains("by words alone"));
}

fn indexing_goes_on_after_a_stop_and_on_other_replicas(database: Database) {
    // A lease that a stop did not hand back would outlast the test.
    let flags = [&MODELS[..], &["--job-lease", "3600"]].concat();
    let mut server = database.serve(&flags);
    let document = server.upload(&contract(10 * LONG));
    // Under a question, each turn is one batch.
    let running = server.occupy();
    eventually("a start", || (server.metric(EMBEDDED) > 0.0).then_some(()));
    drop(running);
    server.terminate();
    assert!(server.exit_status().success());
    let done = database.count("document_indexes WHERE remaining < passages AND lease_until = 0");
    assert_eq!(done, 1);

    let replicas = [(); 2].map(|()| database.serve(&flags));
    replicas[0].indexed(&document);
    assert!(replicas.iter().map(|replica| replica.metric(EMBEDDED)).sum::<f64>() < passages(&document));
    let found = search(&replicas[1], &document);
    assert!(found["warnings"] == json!([]) && !replicas[1].log().contains("damaged"), "{found}");

    let unbroken = database.another();
    let server = unbroken.serve(&MODELS);
    assert_eq!(search(&server, &server.indexed(&server.upload(&contract(10 * LONG)))), found);
}

fn another_embedder_gets_its_own_vectors_and_unused_ones_go(database: Database) {
    let document = database.serve(&[]).upload(&contract(LONG));
    assert_eq!(document["index"], "ready");
    assert_eq!(database.count("document_vectors"), 0);

    // Side by side, as during an upgrade.
    let serve = |embedder| database.serve(&["--embedder", embedder, "--upkeep-interval", "1"]);
    let servers = [TINY_EMBEDDER, OTHER_TINY_EMBEDDER].map(serve);
    let found = servers.each_ref().map(|server| search(server, &server.indexed(&document)));
    assert_ne!(found[0], found[1]);
    for (server, found) in servers.iter().zip(&found) {
        assert_eq!((&search(server, &document), &found["warnings"]), (found, &json!([])));
        eventually("the count", || (server.metric(EMBEDDED) == passages(&document)).then_some(()));
    }
    drop(servers);

    database.execute("UPDATE index_kinds SET used_at = used_at - 8 * 86400000");
    let server = serve(OTHER_TINY_EMBEDDER);
    assert_eq!(server.logged("unused indexes were deleted")["indexes"], 2);
    assert_eq!(["index_kinds", "document_indexes", "document_terms"].map(|table| database.count(table)), [1; 3]);
    assert_eq!((&search(&server, &document), server.metric(EMBEDDED)), (&found[1], 0.0));
}

fn a_damaged_index_is_made_again_and_never_used(database: Database) {
    let server = database.serve(&MODELS);
    let document = server.indexed(&server.upload(&contract(40)));
    let (whole, junk) = (search(&server, &document), database.bytes("01000000ff"));
    let repairs = || server.log().matches("is damaged").count();
    let damages = [
        format!("UPDATE document_terms SET terms = {junk}"),
        "DELETE FROM document_terms".into(),
        format!("UPDATE document_vectors SET vectors = {junk}"),
        "UPDATE document_vectors SET checksum = checksum + 1".into(),
        "UPDATE document_vectors SET first_passage = first_passage + 1".into(),
        "DELETE FROM document_vectors".into(),
        "UPDATE document_indexes SET passages = passages + 1".into(),
    ];
    for (number, damage) in (1..).zip(&damages) {
        database.execute(damage);
        assert_eq!(search(&server, &document), whole, "{damage}");
        assert_eq!(server.indexed(&document), document, "{damage}");
        assert_eq!(search(&server, &document), whole, "{damage}");
        eventually(damage, || (repairs() == number).then_some(()));
    }

    // The indexer finds damage too.
    hold_back(&database);
    database.execute(&damages[0]);
    let_go(&database);
    server.indexed(&document);
    assert_eq!(search(&server, &document), whole);
    eventually("the repair", || (repairs() == damages.len() + 1).then_some(()));
}

fn an_index_goes_with_its_document_even_while_it_is_made(database: Database) {
    let [owner, other] = ["owner", "other"].map(|name| database.keys(&["create", name]));
    let (server, text) = (database.serve(&MODELS), contract(LONG));
    let kept = server.with_key(&other).indexed(&server.upload(&text));
    let rows = TABLES.map(|table| database.count(table));

    // The same text shares nothing between owners.
    server.with_key(&owner);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..10 {
        let document = server.upload(&text);
        assert_eq!(document["index"], "pending");
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..60)));
        assert_eq!(server.delete(&path_of(&document)).status, 204);
    }
    let last = server.indexed(&server.upload(&text));
    assert_eq!(assert_ranked(&search(&server, &last), &[&text]).len(), 10);
    server.delete(&path_of(&last));
    assert_eq!(TABLES.map(|table| database.count(table)), rows);
    assert_eq!(server.with_key(&other).get(&path_of(&kept)).json(), kept);
    assert!(server.metric("ear_index_failures_total") == 0.0 && !server.log().contains("damaged"));
    drop(server);

    database.execute("UPDATE documents SET created_at = 0");
    database.serve(&["--retention-days", "1"]).logged("expired");
    assert_eq!(TABLES.map(|table| database.count(table)), [0; 3]);
}

fn a_ready_index_stays_in_memory_until_its_document_goes(database: Database) {
    let servers =
        ["3600", "1"].map(|seconds| database.serve(&["--embedder", TINY_EMBEDDER, "--upkeep-interval", seconds]));
    let held = |server: &Server| server.metric("ear_index_memory_bytes");
    let document = servers[0].indexed(&servers[0].upload(&contract(40)));
    hold_back(&database);
    search(&servers[0], &document);
    assert_eq!(held(&servers[0]), 0.0);
    let_go(&database);

    let found = servers.each_ref().map(|server| search(server, &server.indexed(&document)));
    database.execute("DELETE FROM document_terms");
    for (server, found) in servers.iter().zip(found) {
        assert_eq!(search(server, &document), found);
        assert!(held(server) > 0.0);
    }
    // Neither has looked, or it would have had the index made again.
    assert_eq!(database.count("document_terms") + database.count("document_indexes WHERE remaining > 0"), 0);

    servers[0].delete(&path_of(&document));
    assert_eq!(held(&servers[0]), 0.0);
    eventually("the other replica", || (held(&servers[1]) == 0.0).then_some(()));
}

fn a_document_that_fails_is_set_aside_and_holds_no_other_up(database: Database) {
    let broken = database.serve(&[]).upload("Small.");
    database.execute(&format!("UPDATE document_texts SET content = {}", database.bytes("ff")));
    let server = database.serve(&[&MODELS[..], &["--job-lease", "3600"]].concat());
    let failure = server.logged("indexing failed, and is tried again later");
    assert!(failure["detail"].as_str().unwrap().contains(broken["id"].as_str().unwrap()), "{failure}");
    server.indexed(&server.upload(&contract(40)));
    assert_eq!([server.metric("ear_index_failures_total"), server.metric("ear_documents_pending")], [1.0; 2]);
    assert_eq!(server.get(&path_of(&broken)).json()["index_progress"], json!({"done": 0, "total": null}));
}

fn a_request_may_name_a_thousand_documents(database: Database) {
    let server = database.serve(&["--max-text-bytes", "40000"]);
    let texts: Vec<_> = (0..600).map(|number| format!("Parcel P{number} has a shed.")).collect();
    let stored: Vec<_> = texts.iter().map(|text| json!({"id": server.upload(text)["id"]})).collect();
    let mut documents: Vec<_> = stored.iter().cycle().take(1000).cloned().collect();
    let named: Vec<_> = texts.iter().map(String::as_str).cycle().take(1000).collect();
    for (query, places) in [("P599", &[599][..]), ("P7", &[7, 607])] {
        let found = server.search(query, documents.clone().into());
        assert_eq!(assert_ranked(&found, &named), vec![named[places[0]]; places.len()]);
        let at = |passage: &Value| passage["location"]["document_index"].as_u64().unwrap() as usize;
        assert_eq!(found["passages"].as_array().unwrap().iter().map(at).collect::<Vec<_>>(), places);
    }

    let refusal = |documents: &[Value]| server.post("/v1/search", &json!({"query": "shed", "documents": documents}));
    documents[999] = json!({"id": "doc_\0"});
    refusal(&documents).assert_problem(404, "not_found", &["documents[999]"]);
    documents[999] = json!({"id": server.upload(&"Large. ".repeat(3000))["id"]});
    refusal(&documents).assert_problem(413, "too_large", &["limit of 40000"]);
    documents.push(stored[0].clone());
    refusal(&documents).assert_problem(422, "invalid_request", &["1001", "1000"]);
}
