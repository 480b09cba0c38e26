//! The way back from a backup.

use std::process::Command;

use super::*;

on_both!(a_backup_of_a_running_server_restores_whole, a_key_that_was_revoked_since_stays_out);

/// By the manual's commands, into another database.
fn restored(database: &Database) -> Database {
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
        assert!(failure_of(&mut Database::sqlite().command(&["backup", "copy"])).contains("cannot open"));
    }
    restored
}

fn a_backup_of_a_running_server_restores_whole(database: Database) {
    let key = database.keys(&["create", "only"]);
    let server = database.serve(&["--max-batch", "1", "--job-lease", "1"]);
    let reply = server.with_key(&key).answer(&quick());
    let running = server.occupy();
    let job = server.answer(&in_background(quick()));
    let restored = restored(&database);
    drop((running, server));

    if database.is_postgres() {
        restored.keys(&["resume", "--all"]);
    }
    let server = restored.serve(&[]);
    assert_eq!(server.get("/v1/answers").status, 401);
    assert_eq!(server.with_key(&key).get(&path_of(&reply)).json(), reply);
    assert_eq!(server.get(&format!("{}/text", path_of(&server.listed("documents")[0]))).text, MIXED_TEXT);
    assert_eq!(written(&server.ended(&job)), written(&reply));
}

fn a_key_that_was_revoked_since_stays_out(database: Database) {
    let keys = ["kept", "leaked", "later"].map(|name| database.keys(&["create", name]));
    let statuses = |server: &Server| keys.each_ref().map(|key| server.with_key(key).get("/v1/answers").status);
    let [first, second, orphan] = [(); 3].map(|()| restored(&database));
    database.keys(&["revoke", "leaked"]);
    if !database.is_postgres() {
        assert_eq!(statuses(&first.serve(&[])), [200, 401, 200]);
        first.keys(&["revoke", "later"]);
        assert_eq!(statuses(&second.serve(&[])), [200, 401, 401]);
        drop(database);
    }

    // Nothing tells this one what was revoked.
    let server = orphan.serve(&[]);
    server.with_key(&keys[1]).get("/v1/answers").assert_problem(401, "unauthorized", &["restored", "keys resume"]);
    assert_eq!(orphan.keys(&["list"]).matches("suspended").count(), 3);
    orphan.keys(&["resume", "kept"]);
    assert_eq!([statuses(&server), statuses(&orphan.serve(&[]))], [[200, 401, 401]; 2]);
}

#[test]
fn a_plain_copy_that_is_put_back_revives_no_key_either() {
    let database = Database::sqlite();
    let (key, file) = (database.keys(&["create", "leaked"]), database.folder().join("ear.sqlite"));
    let copy = std::fs::read(&file).unwrap();
    database.keys(&["revoke", "leaked"]);
    std::fs::write(&file, copy).unwrap();
    database.serve(&[]).with_key(&key).get("/v1/answers").assert_problem(401, "unauthorized", &["revoked"]);
}
