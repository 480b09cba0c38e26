//! One key cannot take what is the others'.

use std::io::Write;
use std::net::TcpStream;

use super::*;

on_both!(
    the_rate_is_each_keys_own,
    a_key_fills_only_its_share_of_the_queue,
    storage_is_counted_and_freed,
    owners_together_keep_to_the_limit_on_jobs
);

fn the_rate_is_each_keys_own(database: Database) {
    let (slow, other) = (database.keys(&["create", "slow", "--rate", "1"]), database.keys(&["create", "other"]));
    let server = database.serve(&[]);
    server.with_key(&slow).listed("answers");
    // A large body too is told why, and not cut off.
    let refused = server.post_bytes("/v1/documents", "text/plain", "a".repeat(8 << 20));
    refused.assert_problem(429, "rate_limited", &["1 requests a minute"]);
    assert!((1..=61).contains(&refused.headers["retry-after"].to_str().unwrap().parse().unwrap()));
    server.with_key(&other).listed("answers");

    database.keys(&["limit", "slow", "--rate", "1000000"]);
    server.with_key(&slow).listed("answers");
}

fn a_key_fills_only_its_share_of_the_queue(database: Database) {
    let [greedy, other] = ["greedy", "other"].map(|name| database.keys(&["create", name]));
    let server = database.serve(&["--max-batch", "1", "--max-queue", "5"]);
    let running = server.with_key(&greedy).occupy();
    let [first, _second] = [server.stream(&quick()), server.stream(&endless())];
    server.post("/v1/answers", &quick()).assert_problem(429, "queue_full", &["share", "3 questions"]);
    let later = server.with_key(&other).stream(&quick());

    // It came after the greedy key's endless question, and does not wait for it.
    drop(running);
    assert_stream_joins_to_its_reply(first);
    assert_stream_joins_to_its_reply(later);
}

fn storage_is_counted_and_freed(database: Database) {
    let (small, other) = (database.keys(&["create", "small", "--storage", "1"]), database.keys(&["create", "other"]));
    let server = database.serve(&[]);
    let [first, second] = ["One. ", "Two. "].map(|sentence| sentence.repeat(120_000));
    let asking = |text: &str| with(quick(), json!({"documents": [{"text": text}]}));
    let document = server.with_key(&small).upload(&first);
    for refused in [
        server.post("/v1/documents", &json!({"text": second})),
        server.post("/v1/answers", &asking(&second)),
        server.post("/v1/answers", &in_background(asking(&second))),
    ] {
        refused.assert_problem(413, "storage_exceeded", &["600000 bytes are stored", "1048576"]);
    }
    server.upload(&first);
    server.answer(&with(asking(&second), json!({"store": false})));
    server.ended(&server.answer(&in_background(asking(&first))));
    let reply = server.answer(&asking(&first));
    assert_eq!(server.listed("documents").len(), 1);
    server.with_key(&other).upload(&second);

    // To the byte.
    server.with_key(&small).delete(&path_of(&reply));
    server.delete(&path_of(&document));
    server.upload(&"a".repeat(1 << 20));
    server.post("/v1/documents", &json!({"text": "b"})).assert_problem(413, "storage_exceeded", &["1048576 bytes are"]);
}

#[test]
fn a_key_holds_only_so_much_in_memory_at_once() {
    let database = Database::sqlite();
    let [greedy, other] = ["greedy", "other"].map(|name| database.keys(&["create", name]));
    let server = database.serve(&["--max-text-bytes", "1000"]);
    let body = vec![b' '; 1 << 20];
    let unfinished_upload = || {
        let mut connection = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        let head =
            format!("POST /v1/documents HTTP/1.1\r\nx-api-key: {greedy}\r\nContent-Length: {}\r\n\r\n", body.len());
        connection.write_all(&[head.as_bytes(), &body[1..]].concat()).unwrap();
        connection
    };
    // An eighth body of the largest size fills the allowance to within 7 bytes, so a stored document is too much.
    let document = server.with_key(&greedy).upload(MIXED_TEXT);
    let mut verify = json!({"documents": [{"id": document["id"]}], "quotes": []}).to_string().into_bytes();
    verify.resize(body.len(), b' ');
    let attempt = || server.post_bytes("/v1/verify", "application/json", verify.clone());
    let (uploads, refused) = eventually("the refusal", || {
        let uploads = [(); 7].map(|()| unfinished_upload());
        Some((uploads, (0..10).map(|_| attempt()).find(|reply| reply.status != 200)?))
    });
    refused.assert_problem(429, "rate_limited", &["8388608 bytes"]);
    server.with_key(&other).upload(MIXED_TEXT);

    drop(uploads);
    server.with_key(&greedy);
    eventually("the room", || (attempt().status == 200).then_some(()));
}

fn owners_together_keep_to_the_limit_on_jobs(database: Database) {
    let keys = Vec::from_iter((0..8).map(|number| database.keys(&["create", &number.to_string()])));
    let server = database.serve(&["--max-jobs", "2", "--max-batch", "1"]);
    let _running = server.with_key(&keys[0]).occupy();
    if database.is_postgres() {
        // It widens the gap between the count and the commit.
        database.execute(
            "CREATE FUNCTION linger() RETURNS trigger AS 'BEGIN PERFORM pg_sleep(0.5); RETURN NEW; END' LANGUAGE plpgsql;
             CREATE TRIGGER linger BEFORE INSERT ON jobs FOR EACH ROW EXECUTE FUNCTION linger()",
        );
    }
    let mut statuses = in_parallel(8, |number| {
        let request = server.request("POST", "/v1/answers").header("x-api-key", &keys[number as usize]);
        Reply::to(request.body(in_background(quick()).to_string())).status
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [202, 202, 429, 429, 429, 429, 429, 429]);
}
