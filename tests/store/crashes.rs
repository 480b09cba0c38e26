//! Background jobs whose server is killed, frozen or stopped.

use super::*;

on_both!(
    a_killed_job_goes_on_from_its_resume_point,
    only_the_job_that_keeps_killing_its_worker_fails,
    a_shutdown_hands_its_job_back_at_no_cost,
);

/// For the real model, which takes long enough over it to be interrupted.
fn lengthy() -> Value {
    let text = "The flat is on the third floor. Rent is due on the first day of each month. Pets are not allowed. ";
    json!({"question": "When is rent due?", "documents": [{"text": text.repeat(8)}], "max_tokens": 160,
           "temperature": 0.5, "seed": 3})
}

fn a_killed_job_goes_on_from_its_resume_point(database: Database) {
    let data = tempfile::tempdir().unwrap();
    let flags = ["--job-lease", "1", "--data-dir", data.path().to_str().unwrap()];
    let server = database.serve_model(real_model(), &flags);
    let job = server.answer(&in_background(lengthy()));
    let so_far = server.poll(&job, |answer| answer["analysis"] != "");
    drop(server);
    assert_eq!(so_far["status"], "running");

    let server = database.serve_model(real_model(), &flags);
    let reply = server.ended(&job);
    assert!(reply["usage"]["resumed_tokens"].as_u64() > Some(0), "{reply}");
    assert!(reply["usage"]["cached_tokens"].as_u64() >= reply["reading"]["tokens_read"].as_u64(), "{reply}");
    assert_eq!(reply["analysis"], so_far["analysis"]);
    assert_eq!(server.listed("answers").len(), 1);
    assert_eq!(written(&reply), written(&server.answer(&lengthy())));
}

fn only_the_job_that_keeps_killing_its_worker_fails(database: Database) {
    let flags = ["--job-attempts", "3"];
    let start = |taken_over: f64| {
        database.execute("UPDATE jobs SET lease_until = 0");
        let server = database.serve(&flags);
        eventually("the takeovers", || (server.metric("ear_jobs_taken_over_total") == taken_over).then_some(()));
        server
    };
    let server = database.serve(&flags);
    let jobs = [(); 2].map(|()| server.answer(&in_background(endless())));
    jobs.iter().for_each(|job| server.running(job));
    drop(server);
    drop(start(2.0));
    // Both have been through two crashes now, so one runs alone.
    drop(start(1.0));

    let server = start(2.0);
    let failed = eventually("a failure", || server.listed("answers").into_iter().find(|job| job["status"] == "failed"));
    assert_eq!(failed["error"]["code"], "worker_crashed");
    assert!(failed["error"]["detail"].as_str().unwrap().contains("3 times"), "{failed}");
    assert_eq!(server.listed("answers").iter().filter(|job| job["status"] == "running").count(), 1);
}

fn a_shutdown_hands_its_job_back_at_no_cost(database: Database) {
    let flags = ["--job-lease", "3600", "--job-attempts", "1", "--shutdown-grace", "0"];
    let mut server = database.serve(&flags);
    let job = server.answer(&in_background(endless()));
    server.running(&job);
    server.terminate();
    server.logged("a job was put back");
    assert!(server.exit_status().success());

    let server = database.serve(&flags);
    server.running(&job);
    assert_eq!(server.metric("ear_jobs_taken_over_total"), 0.0);
}

#[test]
fn a_shutdown_finishes_its_job_within_the_grace() {
    let database = Database::sqlite();
    let mut server = database.serve(&["--shutdown-grace", "600"]);
    let long = json!({"documents": [{"text": "Word upon word. ".repeat(1000)}], "reading": "whole"});
    let job = server.answer(&in_background(with(quick(), long)));
    server.poll(&job, |answer| answer["status"] != "queued");
    server.terminate();
    assert!(server.exit_status().success());
    assert_eq!(server.logged("answered")["answer_id"], job["id"]);
}

/// SQLite is left out: a process that freezes inside a transaction keeps the whole file locked.
#[test]
#[ignore = "needs scripts/with-postgres.sh"]
fn a_replica_that_comes_back_cannot_answer_a_second_time() {
    let database = Database::postgres();
    let frozen = database.serve_model(real_model(), &["--job-lease", "1"]);
    let job = frozen.answer(&in_background(lengthy()));
    frozen.running(&job);
    frozen.signal("STOP");

    let other = database.serve_model(real_model(), &[]);
    let reply = other.ended(&job);
    assert_eq!(other.logged("answered")["answer_id"], job["id"]);
    frozen.signal("CONT");
    frozen.logged("a job was cancelled, or is another's now");
    assert_eq!(frozen.listed("answers"), [reply]);
    assert!(!frozen.log().contains("\"answered\""));
}
