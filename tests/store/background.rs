//! Background jobs on a server that stays up.

use super::*;

on_both!(
    a_job_writes_what_a_waiting_request_would,
    what_can_never_be_answered_is_refused_and_not_stored,
    cancelling_or_deleting_stops_the_work,
    owners_take_turns_and_each_has_a_share_of_the_jobs,
    a_job_that_its_worker_cannot_run_fails_with_the_cause,
);

fn a_job_writes_what_a_waiting_request_would(database: Database) {
    let server = database.serve(&[]);
    let settings =
        json!({"temperature": 0.7, "quote_unit": "span", "max_evidence": 2, "max_tokens": 300, "thinking": true});
    let request = with(quick(), settings);
    let accepted = server.post("/v1/answers", &in_background(request.clone()));
    let job = accepted.json();
    assert_eq!((accepted.status, &job["status"]), (202, &json!("queued")));
    assert_eq!(accepted.headers["location"], path_of(&job));
    assert_eq!(server.listed("documents")[0]["id"], job["document_ids"][0]);

    let reply = server.ended(&job);
    assert_sound(&reply, &[MIXED_TEXT]);
    assert_eq!(written(&reply), written(&server.answer(&request)));
    assert_eq!([&reply["id"], &reply["created_at"]], [&job["id"], &job["created_at"]]);
    assert_eq!(server.post(&format!("{}/cancel", path_of(&job)), &json!({})).json(), reply);
}

fn what_can_never_be_answered_is_refused_and_not_stored(database: Database) {
    let server = database.serve(&["--max-context", "4000"]);
    let refusal = |request| server.post("/v1/answers", &in_background(request));
    refusal(endless()).assert_problem(422, "context_exceeded", &["4000"]);
    refusal(with(quick(), json!({"store": false}))).assert_problem(422, "invalid_request", &["`store: true`"]);
    refusal(with(quick(), json!({"stream": true}))).assert_problem(422, "invalid_request", &["`stream`"]);
    assert_eq!([server.listed("answers").len(), server.listed("documents").len()], [0, 0]);
}

fn cancelling_or_deleting_stops_the_work(database: Database) {
    let flags = ["--max-batch", "1", "--job-lease", "3"];
    let server = database.serve(&flags);
    let [cancelled, deleted, unread] = [(); 3].map(|()| server.answer(&in_background(endless())));
    let last = server.answer(&in_background(quick()));
    server.running(&cancelled);
    assert_eq!(["queued", "running"].map(|state| server.metric(&format!("ear_jobs{{state=\"{state}\"}}"))), [3.0, 1.0]);

    assert_eq!(server.post(&format!("{}/cancel", path_of(&cancelled)), &json!({})).json()["status"], "cancelled");
    server.running(&deleted);
    assert_eq!(server.get(&path_of(&cancelled)).json()["status"], "cancelled");
    assert_eq!(server.delete(&path_of(&deleted)).status, 204);
    server.running(&unread);

    // On another replica, which cannot tell the first.
    let other = database.serve(&flags);
    assert_eq!(other.delete(&format!("/v1/documents/{}", unread["document_ids"][0].as_str().unwrap())).status, 204);
    eventually("the third stop", || (server.log().matches("a job was cancelled").count() == 3).then_some(()));
    assert_eq!(server.listed("answers").len(), 1);
    assert_sound(&server.ended(&last), &[MIXED_TEXT]);
}

fn owners_take_turns_and_each_has_a_share_of_the_jobs(database: Database) {
    let [busy, other, third] = ["busy", "other", "third"].map(|name| database.keys(&["create", name]));
    let server = database.serve(&["--max-batch", "1", "--max-jobs", "4"]);
    let [first, second] = [(); 2].map(|()| server.with_key(&busy).answer(&in_background(endless())));
    server.post("/v1/answers", &in_background(quick())).assert_problem(429, "queue_full", &["share of 2"]);
    server.running(&first);
    let [job, _] = [(); 2].map(|()| server.with_key(&other).answer(&in_background(quick())));
    server.with_key(&third).post("/v1/answers", &in_background(quick())).assert_problem(
        429,
        "queue_full",
        &["queue of 4"],
    );

    server.with_key(&busy).delete(&path_of(&first));
    server.running(&second);
    assert_sound(&server.with_key(&other).get(&path_of(&job)).json(), &[MIXED_TEXT]);
}

fn a_job_that_its_worker_cannot_run_fails_with_the_cause(database: Database) {
    let broken = Tiny::dense();
    let mut weights = std::fs::read(broken.folder().join("model.safetensors")).unwrap();
    // The embedding of `~` becomes NaN, so that only a question which holds one fails.
    let (header, tensors) = safetensors::SafeTensors::read_metadata(&weights).unwrap();
    let embedding = tensors.info("model.embed_tokens.weight").unwrap();
    let (start, end) = embedding.data_offsets;
    let mut rows = weights[8 + header..][start..end].chunks_mut((end - start) / embedding.shape[0]);
    rows.nth(usize::from(b'~' - b'!')).unwrap().fill(0xFF);
    broken.write("model.safetensors", weights);
    let server = database.serve_model(broken.name(), &["--job-attempts", "2"]);

    let failed = server.ended(&server.answer(&in_background(with(quick(), json!({"question": "~"})))));
    assert_eq!([&failed["status"], &failed["error"]["code"]], ["failed", "engine_failed"]);
    let detail = failed["error"]["detail"].as_str().unwrap();
    assert!(detail.contains("2 attempts") && detail.contains("not numbers"), "{detail}");
    assert_sound(&server.ended(&server.answer(&in_background(quick()))), &[MIXED_TEXT]);
}
