//! An adapter's manifest as a file.

use ear_pipeline::{Manifest, Role, languages_of};

fn read(text: &str) -> Result<Manifest, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("ear_manifest.json"), text).unwrap();
    Manifest::read(folder.path())
}

#[test]
fn it_is_read_as_it_was_written_and_may_be_missing() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(Manifest::read(folder.path()).unwrap(), Manifest::default());
    let manifest = Manifest { roles: vec![Role::Reader], read_budget: Some(900), ..Manifest::default() };
    manifest.write(folder.path()).unwrap();
    assert_eq!(Manifest::read(folder.path()).unwrap(), manifest);
    assert_eq!(read("\u{FEFF}{\"version\": 1,\r\n\"roles\": [\"reader\"], \"read_budget\": 900}").unwrap(), manifest);
}

#[test]
fn a_mistake_is_refused_by_name() {
    for (text, cause) in [
        (r#"{"version": 2, "new": 1}"#, "`version` is 2"),
        (r#"{"version": 1, "read_budgets": 9}"#, "read_budgets"),
        (r#"{"version": 1, "read_budget": 0}"#, "`read_budget`"),
        (r#"{"version": 1, "best_sentences": 99}"#, "`best_sentences`"),
        (r#"{"version": 1, "roles": ["oracle"]}"#, "oracle"),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.contains("ear_manifest.json") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_language_counts_from_a_tenth_of_the_texts() {
    let with =
        |other: &'static str, count| languages_of([vec!["Rent is due."; 18], vec![other; count]].concat().into_iter());
    assert_eq!(with("押金是多少？", 1), ["en"]);
    assert_eq!(with("押金是多少？", 2), ["en", "zh"]);
    assert!(with("Сколько стоит?", 2).is_empty());
}
