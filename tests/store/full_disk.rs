//! A full disk is named, saved KV gives way, and deletion still works.

use std::path::PathBuf;
use std::process::Command;

use super::*;

/// A server whose data folder is a disk of 16 MiB.
struct SmallDisk {
    server: Server,
    /// As seen from outside.
    folder: PathBuf,
    _mount_point: tempfile::TempDir,
}

impl SmallDisk {
    fn new(settings: &[(&str, &str)]) -> Self {
        let (disk, model) = (tempfile::tempdir().unwrap(), Tiny::dense());
        let script = r#"mount -t tmpfs -o size=16m none "$1" && exec "$0" --data-dir "$1" --model "$2" --embedder none --picker none --checker none"#;
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_ear-server")]);
        let server = Server::of(command.envs(settings.iter().copied()).args([disk.path(), model.folder()]));
        let folder = format!("/proc/{}/root{}", server.id(), disk.path().display()).into();
        Self { server, folder, _mount_point: disk }
    }

    /// As another program would.
    fn fill(&self) {
        let mut filler = std::fs::File::options().create(true).append(true).open(self.folder.join("filler")).unwrap();
        assert!(std::io::copy(&mut std::io::repeat(1), &mut filler).is_err());
    }
}

#[test]
#[ignore = "needs `unshare` and user namespaces, for a small disk of its own"]
fn it_is_named_and_deleting_makes_room() {
    let disk = SmallDisk::new(&[]);
    let (server, large) = (&disk.server, MIXED_TEXT.repeat(1000));
    let [small, huge] = [1, 8000].map(|times| server.upload(&MIXED_TEXT.repeat(times)));
    let reply = server.answer(&with(quick(), json!({"documents": [{"id": huge["id"]}]})));

    disk.fill();
    server.get("/readyz").assert_problem(503, "disk_full", &["disk is full"]);
    let asking = with(quick(), json!({"documents": [{"text": large}]}));
    disk.fill();
    server.post("/v1/documents", &json!({"text": large})).assert_problem(503, "disk_full", &["disk is full"]);
    server.post("/v1/answers", &in_background(asking.clone())).assert_problem(503, "disk_full", &["disk is full"]);
    assert!(server.answer(&asking)["warnings"].to_string().contains("not stored: the database's disk is full"));

    for stored in [&reply, &huge] {
        disk.fill();
        assert_eq!(server.delete(&path_of(stored)).status, 204);
    }
    assert_eq!(server.listed("documents"), [small]);
    assert_eq!(server.get("/readyz").status, 200);
    assert_sound(&server.ended(&server.answer(&in_background(asking))), &[&large]);
}

#[test]
#[ignore = "needs `unshare` and user namespaces, for a small disk of its own"]
fn saved_kv_leaves_room_and_gives_way() {
    let disk = SmallDisk::new(&[]);
    let saved = || files_in(&disk.folder.join("kv")).len();
    for number in 0..24 {
        let text = format!("{number}. {}", MIXED_TEXT.repeat(12));
        let reply = disk.server.answer(&with(quick(), json!({"documents": [{"text": text}], "reading": "whole"})));
        assert!(!reply["warnings"].to_string().contains("not stored"), "{reply}");
    }
    assert!((1..24).contains(&saved()) && !disk.server.log().contains("disk is full"), "{}", saved());

    disk.fill();
    disk.server.upload(&MIXED_TEXT.repeat(3000));
    assert_eq!((saved(), disk.server.get("/readyz").status), (0, 200));
}

#[test]
#[ignore = "needs `unshare` and user namespaces, for a small disk of its own"]
fn what_has_expired_is_deleted_on_it() {
    let disk = SmallDisk::new(&[("EAR_RETENTION_DAYS", "0.00005"), ("EAR_UPKEEP_INTERVAL", "1")]);
    disk.server.upload(&MIXED_TEXT.repeat(8000));
    disk.fill();
    eventually("the document expires", || disk.server.listed("documents").is_empty().then_some(()));
}

#[test]
fn the_reserve_is_not_let_go_while_nothing_is_deleted() {
    let (data, model) = (tempfile::tempdir().unwrap(), Tiny::dense());
    let flags = ["--data-dir", data.path().to_str().unwrap(), "--retention-days", "1", "--upkeep-interval", "1"];
    let server = Server::start(model.name(), &flags);
    let document = server.upload(MIXED_TEXT);
    eventually("the index", || (server.get(&path_of(&document)).json()["index"] == "ready").then_some(()));
    let changed = || data.path().join("ear.sqlite-reserve").metadata().unwrap().modified().unwrap();
    // The first upkeep empties the log that an earlier process may have left.
    std::thread::sleep(std::time::Duration::from_millis(1500));
    let before = changed();
    for path in ["/v1/answers/ans_0", "/v1/documents/doc_0"] {
        assert_eq!(server.delete(path).status, 404);
    }
    std::thread::sleep(std::time::Duration::from_millis(2500));
    assert_eq!(changed(), before);
}
