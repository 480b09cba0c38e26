//! A lost database.

use super::*;

on_both!(a_lost_database_is_named_and_all_goes_on_when_it_is_back);

fn a_lost_database_is_named_and_all_goes_on_when_it_is_back(database: Database) {
    let server = database.serve(&["--max-batch", "1", "--job-lease", "1"]);
    let document = server.upload(MIXED_TEXT);
    let running = server.occupy();
    let job = server.answer(&in_background(quick()));
    server.running(&job);
    let waiting = server.stream(&quick());

    database.set_reachable(false);
    for refused in [server.get("/readyz"), server.get(&path_of(&document)), server.post("/v1/answers", &quick())] {
        refused.assert_problem(503, "database_unavailable", &["database"]);
    }
    assert_eq!(server.get("/healthz").status, 200);
    assert!(server.metric("ear_store_errors_total{kind=\"unavailable\"}") >= 3.0);
    drop(running);
    let reply = assert_stream_joins_to_its_reply(waiting);
    assert!(reply["warnings"].to_string().contains("were not stored: the database"), "{reply}");

    database.set_reachable(true);
    assert_eq!(server.get(&path_of(&document)).json(), document);
    assert_eq!(written(&server.ended(&job)), written(&reply));
}

#[test]
#[ignore = "needs scripts/with-postgres.sh"]
fn a_refused_login_is_named_without_its_password() {
    let url = Database::postgres().url.replacen('@', "-wrong@", 1);
    let failure = failure_of(ear_server().args(["--port", "0", "--database-url", &url]));
    assert!(failure.contains("password authentication failed") && !failure.contains("-wrong"), "{failure}");
}
