//! A lost database, a full disk, and the way back from a backup.

use std::process::Command;

use super::*;

on_both!(a_lost_database_is_named_and_all_goes_on_when_it_is_back, a_backup_of_a_running_server_restores_whole);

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

fn a_backup_of_a_running_server_restores_whole(database: Database) {
    let key = database.keys(&["create", "only"]);
    let server = database.serve(&["--max-batch", "1", "--job-lease", "1"]);
    let reply = server.with_key(&key).answer(&quick());
    let running = server.occupy();
    let job = server.answer(&in_background(quick()));

    let restored = database.another();
    let succeed = |command: &mut Command| assert!(command.status().unwrap().success());
    if database.is_postgres() {
        let dump = database.folder().join("ear.dump");
        succeed(Command::new("pg_dump").args(["--format", "custom", "--file"]).arg(&dump).arg(&database.url));
        succeed(Command::new("pg_restore").args(["--no-owner", "--dbname", &restored.url]).arg(&dump));
    } else {
        let copy = restored.folder().join("ear.sqlite");
        let mut backup = database.command(&["backup", copy.to_str().unwrap()]);
        succeed(&mut backup);
        assert!(failure_of(&mut backup).contains("exists already"));
        let of_nothing = Database::sqlite();
        assert!(failure_of(&mut of_nothing.command(&["backup", "copy"])).contains("cannot open"));
    }
    drop((running, server));

    let server = restored.serve(&[]);
    assert_eq!(server.get("/v1/answers").status, 401);
    assert_eq!(server.with_key(&key).get(&path_of(&reply)).json(), reply);
    assert_eq!(server.get(&format!("{}/text", path_of(&server.listed("documents")[0]))).text, MIXED_TEXT);
    assert_eq!(written(&server.ended(&job)), written(&reply));
}

#[test]
#[ignore = "needs `unshare` and user namespaces, for a small disk of its own"]
fn a_full_disk_is_named_and_all_goes_on_when_there_is_room() {
    let (disk, model) = (tempfile::tempdir().unwrap(), Tiny::dense());
    let script = r#"mount -t tmpfs -o size=4m none "$1" && exec "$0" --data-dir "$1" --model "$2" --embedder none --picker none"#;
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_ear-server")]);
    let server = Server::of(command.args([disk.path(), model.folder()]));
    let document = server.upload(MIXED_TEXT);

    let filler = format!("/proc/{}/root{}/filler", server.id(), disk.path().display());
    assert!(std::fs::write(&filler, vec![1; 4 << 20]).is_err());
    let large = MIXED_TEXT.repeat(3000);
    let asking = with(quick(), json!({"documents": [{"text": large}]}));
    server.post("/v1/documents", &json!({"text": large})).assert_problem(503, "disk_full", &["disk is full"]);
    server.post("/v1/answers", &in_background(asking.clone())).assert_problem(503, "disk_full", &["disk is full"]);
    assert!(server.answer(&asking)["warnings"].to_string().contains("not stored: the database's disk is full"));
    assert_eq!(server.listed("documents"), [document]);

    std::fs::remove_file(filler).unwrap();
    assert_sound(&server.ended(&server.answer(&in_background(asking))), &[&large]);
}

#[test]
#[ignore = "needs scripts/with-postgres.sh"]
fn a_refused_login_is_named_without_its_password() {
    let url = Database::postgres().url.replacen('@', "-wrong@", 1);
    let failure = failure_of(ear_server().args(["--port", "0", "--database-url", &url]));
    assert!(failure.contains("password authentication failed") && !failure.contains("-wrong"), "{failure}");
}
