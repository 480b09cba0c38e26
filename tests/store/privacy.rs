//! The data folder is its owner's alone, and keys go into the database that is meant.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use super::*;

#[test]
fn what_holds_text_is_private_whoever_made_the_folder() {
    let (data, share) =
        (tempfile::tempdir().unwrap(), |path: &_| fs::set_permissions(path, Permissions::from_mode(0o755)));
    let all = || [data.path(), &data.path().join("kv")].map(files_in).concat();
    share(data.path()).unwrap();
    for round in 0..2 {
        let server = Server::tiny(&["--data-dir", data.path().to_str().unwrap()]);
        server.answer(&quick());
        let shared = Vec::from_iter(all().into_iter().filter(|path| path.metadata().unwrap().mode() & 0o077 != 0));
        assert!(all().len() >= 5 && shared.is_empty(), "round {round}: {shared:?}");
        drop(server);
        // As an earlier release left them.
        for name in ["ear.sqlite", "ear.sqlite-wal", "ear.sqlite-shm", "kv"] {
            share(&data.path().join(name)).unwrap();
        }
    }
}

#[test]
fn a_key_names_its_database_and_makes_none_by_chance() {
    let folder = tempfile::tempdir().unwrap();
    let keys = |arguments: &[&str]| {
        let mut command = ear_server();
        command.current_dir(folder.path()).arg("keys").args(arguments);
        command
    };
    let file = folder.path().canonicalize().unwrap().join("ear-data/ear.sqlite").display().to_string();
    for arguments in [&["create", "a"][..], &["list"], &["revoke", "a", "--data-dir", "ear-data"]] {
        let failure = failure_of(&mut keys(arguments));
        assert!(failure.contains(&file) && failure.contains("--data-dir"), "{failure}");
        assert!(files_in(folder.path()).is_empty());
    }
    for arguments in [&["create", "a", "--data-dir", "ear-data"][..], &["create", "b"], &["revoke", "a"]] {
        let output = keys(arguments).output().unwrap();
        assert!(output.status.success() && String::from_utf8(output.stderr).unwrap().contains(&file));
    }
}
