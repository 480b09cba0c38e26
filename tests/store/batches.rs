//! Batches: each pair is answered once, whatever happens to the server.

use std::collections::HashSet;

use super::*;

on_both!(
    a_later_batch_asks_only_the_new_pairs,
    questions_with_passages_in_common_read_them_once,
    a_batch_survives_kills_on_two_replicas,
    a_batch_leaves_room_and_can_be_cancelled,
    deleting_a_batch_or_a_document_leaves_nothing_behind,
);

fn batch_of(texts: impl IntoIterator<Item = impl AsRef<str>>, questions: &[&str]) -> Value {
    let documents = Vec::from_iter(texts.into_iter().map(|text| json!({"text": text.as_ref()})));
    let questions = Vec::from_iter(questions.iter().map(|question| json!({"question": question, "max_tokens": 60})));
    json!({"documents": documents, "questions": questions})
}

impl Server {
    #[track_caller]
    fn start_batch(&self, request: &Value) -> Value {
        let reply = self.post("/v1/batches", request);
        assert_eq!(reply.status, 202, "{}", reply.text);
        reply.json()
    }

    #[track_caller]
    fn results(&self, batch: &Value) -> Vec<Value> {
        self.lines(&format!("{}/results", path_of(batch)))
    }

    #[track_caller]
    fn completed(&self, batch: &Value) -> Vec<Value> {
        let batch = self.ended(batch);
        assert_eq!((&batch["status"], &batch["done"]), (&json!("completed"), &batch["total"]));
        self.results(&batch)
    }
}

fn answer_ids(results: &[Value]) -> HashSet<&str> {
    results.iter().filter_map(|line| line["reply"]["id"].as_str()).collect()
}

fn a_later_batch_asks_only_the_new_pairs(database: Database) {
    let server = database.serve(&["--embedder", TINY_EMBEDDER]);
    let first = server.completed(&server.start_batch(&batch_of(["One.", "Two.", "One."], &["Pets?", "Rent?"])));
    assert_eq!(Vec::from_iter(first.iter().map(|line| &line["question_index"])), [0, 1, 0, 1]);
    for line in &first {
        assert_eq!(line["reply"]["document_ids"], json!([line["document_id"]]));
        let alone = json!({"question": line["reply"]["question"], "documents": [{"id": line["document_id"]}], "max_tokens": 60});
        assert_eq!(written(&line["reply"]), written(&server.answer(&with(alone, json!({"store": false})))));
    }

    let mut more = batch_of(["Three.", "One.", "Two."], &["Rent?", "Pets?", "Pets?"]);
    more["questions"][2]["answer_type"] = "boolean".into();
    let second = server.completed(&server.start_batch(&more));
    assert!(answer_ids(&first).is_subset(&answer_ids(&second)) && answer_ids(&second).len() == 9);
    assert_eq!(database.count("answers"), 9);
    assert!(server.listed("answers").is_empty());

    more["questions"][1]["answer_type"] = json!({"schema": {"type": "nothing"}});
    server.post("/v1/batches", &more).assert_problem(422, "invalid_request", &["questions[1]"]);
    let unknown = with(batch_of([""], &["Pets?"]), json!({"documents": [{"id": "doc_0"}]}));
    server.post("/v1/batches", &unknown).assert_problem(404, "not_found", &["doc_0"]);
    assert_eq!(server.listed("batches").len(), 2);
}

/// Too long to be read whole. The deposit and the keys have a clause in common.
fn long_lease() -> String {
    let clause = |subject| format!("This covers {subject}. {}\n\n", "Word upon word. ".repeat(30));
    let subjects = ["the deposit", "the deposit for keys", "keys", "the garden"].into_iter().chain(["more"; 40]);
    subjects.map(clause).collect()
}

fn readings(results: &[Value]) -> Vec<&Value> {
    results.iter().map(|line| &line["reply"]["reading"]).collect()
}

fn questions_with_passages_in_common_read_them_once(database: Database) {
    let (server, questions) = (database.serve(&[]), ["Deposit?", "Garden?", "Keys?"]);
    let results = server.completed(&server.start_batch(&batch_of([long_lease()], &questions)));
    assert_eq!(Vec::from_iter(results.iter().map(|line| &line["reply"]["question"])), questions);
    let cached = |at: usize| results[at]["reply"]["usage"]["cached_tokens"].as_u64();
    let alone = |question: &str| {
        let request = json!({"question": question, "documents": [{"id": results[0]["document_id"]}], "max_tokens": 60});
        server.answer(&request)["reading"].take()
    };
    let (read, both) = (readings(&results), alone("Deposit keys?"));
    assert_eq!(read, [&both, &alone("Garden?"), &both]);
    assert!(both != alone("Keys?") && cached(0).max(cached(2)) > both["tokens_read"].as_u64());

    // Those that were answered before share nothing, and a long list is asked whole.
    let new = Vec::from_iter((0..35).map(|number| format!("Deposit {number}?")));
    let more = Vec::from_iter(new.iter().map(String::as_str).chain(questions));
    let later = server.completed(&server.start_batch(&batch_of([long_lease()], &more)));
    assert_eq!(Vec::from_iter(later.iter().map(|line| &line["reply"]["question"])), more);
    assert_eq!((answer_ids(&later[35..]), answer_ids(&later).len()), (answer_ids(&results), 38));
    assert_eq!(readings(&later[..35]), [&alone("Deposit?"); 35]);
}

#[test]
fn no_reading_is_shared_beyond_a_budget_that_was_asked_for_or_beside_another_replica() {
    let shares = |server: Server| {
        let results = server.completed(&server.start_batch(&batch_of([long_lease()], &["Deposit?", "Keys?"])));
        readings(&results)[0] == readings(&results)[1]
    };
    assert!(shares(Database::sqlite().serve(&[])));
    assert!(!shares(Database::sqlite().serve(&["--read-budget", "2048"])));

    let database = Database::sqlite();
    let busy = database.serve(&["--max-batch", "1"]);
    busy.post("/v1/answers", &in_background(endless()));
    eventually("its job", || (database.count("jobs WHERE lease IS NOT NULL") == 1).then_some(()));
    assert!(!shares(database.serve(&[])));
}

fn a_batch_survives_kills_on_two_replicas(database: Database) {
    let serve = || database.serve(&["--job-lease", "1"]);
    let (mut server, texts) =
        (serve(), (0..12).map(|number| format!("Lease {number}. {}", "Word upon word. ".repeat(60))));
    let batch = server.start_batch(&batch_of(texts, &["Pets?", "Rent?", "Term?"]));
    let mut finished = Vec::new();
    for least in [1, 6, 12] {
        server.poll(&batch, |batch| batch["done"].as_u64() >= Some(least));
        finished.extend(
            server
                .results(&batch)
                .into_iter()
                .filter(|line| line["reply"]["usage"]["completion_tokens"].as_u64() > Some(0)),
        );
        drop(server);
        server = serve();
    }
    let results = serve().completed(&batch);
    assert_eq!((results.len(), answer_ids(&results).len(), database.count("answers")), (36, 36, 36));
    assert!(!finished.is_empty() && finished.iter().all(|line| results.contains(line)));
    assert!(results.iter().all(|line| line["reply"]["status"] != "failed"));
}

fn a_batch_leaves_room_and_can_be_cancelled(database: Database) {
    let (ours, theirs) = (database.keys(&["create", "ours"]), database.keys(&["create", "theirs"]));
    let server = database.serve(&["--max-batch", "4"]);
    let endless = endless()["documents"][0]["text"].as_str().unwrap().to_owned();
    let mut request = batch_of(
        ["Short.".to_owned()].into_iter().chain((0..6).map(|number| format!("{number} {endless}"))),
        &["Why?"],
    );
    request["questions"][0]["reading"] = "whole".into();
    let batch = server.with_key(&ours).start_batch(&request);
    let running =
        server.poll(&batch, |batch| batch["done"] == 1 && database.count("jobs WHERE lease IS NOT NULL") == 3);
    assert!(running["status"] == "running" && running["seconds_left"].is_u64(), "{running}");
    // It would never be answered if the batch had all four places.
    server.answer(&quick());
    assert_eq!(database.count("jobs"), 3);

    let (path, cancel) = (path_of(&batch), format!("{}/cancel", path_of(&batch)));
    assert!(server.with_key(&theirs).listed("batches").is_empty());
    for reply in [
        server.get(&path),
        server.get(&format!("{path}/results")),
        server.post(&cancel, &json!({})),
        server.delete(&path),
    ] {
        assert_eq!(reply.status, 404);
    }
    let cancelled = server.with_key(&ours).post(&cancel, &json!({})).json();
    assert_eq!(
        (&cancelled["status"], &cancelled["done"], &cancelled["total"]),
        (&json!("cancelled"), &json!(1), &json!(7))
    );
    assert_eq!((answer_ids(&server.results(&batch)).len(), database.count("jobs")), (1, 0));
    assert_eq!(
        server.get(&format!("{path}/results?format=csv")).text.matches("\"(not asked)\",\"not_asked\"").count(),
        6
    );
}

fn deleting_a_batch_or_a_document_leaves_nothing_behind(database: Database) {
    let server = database.serve(&[]);
    let batches = [["One.", "Two.", "Three."], ["Two.", "Three.", "Four."]].map(|texts| {
        let batch = server.start_batch(&batch_of(texts, &["Pets?"]));
        (server.completed(&batch), batch)
    });
    let [(_, first), (results, second)] = &batches;
    assert_eq!(server.delete(&path_of(first)).status, 204);
    assert_eq!((&server.results(second), server.listed("documents").len()), (results, 3));

    server.delete(&path_of(&results[0]["reply"]));
    server.delete(&path_of(&json!({"id": results[1]["document_id"]})));
    let left = server.completed(second);
    assert_eq!((left.len(), &left[0]["reply"], &left[1]), (2, &Value::Null, &results[2]));
    assert!(server.get(&format!("{}/results?format=csv", path_of(second))).text.contains("(deleted)"));
    assert_eq!(server.delete(&path_of(second)).status, 204);
    assert_eq!(
        ["documents", "answers", "batch_answers", "owners WHERE stored_bytes <> 0"].map(|rows| database.count(rows)),
        [0; 4]
    );
}

#[test]
fn a_batch_needs_room_for_its_answers_and_expires_with_them() {
    let database = Database::sqlite();
    let key = database.keys(&["create", "small", "--storage", "1"]);
    let server = database.serve(&[]);
    let many = batch_of((0..200).map(|number| format!("Lease {number}.")), &["Pets?"]);
    server.with_key(&key).post("/v1/batches", &many).assert_problem(413, "storage_exceeded", &[]);
    server.completed(&server.start_batch(&batch_of(["One."], &["Pets?"])));
    let _forgetful = database.serve(&["--retention-days", "0.00001", "--upkeep-interval", "1"]);
    eventually("the expiry", || (database.count("owners WHERE stored_bytes <> 0") == 0).then_some(()));
    assert_eq!(["batches", "answers", "documents"].map(|rows| database.count(rows)), [0; 3]);
}

#[test]
fn a_damaged_batch_holds_no_other_up() {
    let database = Database::sqlite();
    let server = database.serve(&[]);
    let damaged = server.start_batch(&batch_of(["One."], &["Pets?"]));
    server.completed(&damaged);
    database.execute("UPDATE batches SET questions = '[', end_pair = 9");
    server.completed(&server.start_batch(&batch_of(["Two."], &["Pets?"])));
    server.get(&path_of(&damaged)).assert_problem(500, "internal", &["damaged"]);
}
