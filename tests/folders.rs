//! `ear-server add` and `ear-server batch`.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

/// With two files that can be read, two that cannot, and two that are no documents.
fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    let files = folder.path().join("files");
    std::fs::create_dir_all(files.join("2024")).unwrap();
    for (name, text) in [
        ("=1+1.txt", "=SUM(A1) is due."),
        ("2024/租约.txt", "押金九百元。"),
        ("broken.pdf", "%PDF-1.4 no"),
        (".DS_Store", "Litter."),
        ("~$lease.docx", "Litter."),
    ] {
        std::fs::write(files.join(name), text).unwrap();
    }
    std::os::unix::fs::symlink(files.join(".DS_Store"), files.join("link.txt")).unwrap();
    folder
}

/// Whether it succeeded, and what it told.
fn run(folder: &Path, command: &mut Command) -> (bool, String) {
    let output = command.current_dir(folder).output().unwrap();
    (output.status.success(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_folder_goes_to_the_running_server_or_else_into_the_data_folder() {
    let (folder, model, database) = (folder(), Tiny::dense(), Database::sqlite());
    let (key, server) = (database.keys(&["create", "ours"]), database.serve(&[]));
    let add = |flags: &[&str], key: &str| {
        let words = [
            "add",
            "files",
            "--collection",
            "a b",
            "--model",
            model.name(),
            "--port",
            server.url.rsplit(':').next().unwrap(),
        ];
        run(folder.path(), ear_server().args(words).args(flags).env("EAR_API_KEY", key))
    };
    let (is_success, told) = add(&[], "");
    assert!(!is_success && told.contains("set EAR_API_KEY"), "{told}");

    let (is_success, told) = add(&["--metadata", r#"{"party": "甲"}"#], &key);
    assert!(!is_success && told.contains("2 added, 0 replaced, 0 unchanged, 2 not read"), "{told}");
    assert!(told.contains("not read: broken.pdf: ") && told.contains("not read: link.txt: it is a link"), "{told}");
    assert!(!folder.path().join("ear-data").exists());

    std::fs::write(folder.path().join("files/2024/租约.txt"), "押金八百元。").unwrap();
    for name in ["broken.pdf", "link.txt"] {
        std::fs::remove_file(folder.path().join("files").join(name)).unwrap();
    }
    let (is_success, told) = add(&["--database-url", &database.url], "");
    assert!(is_success && told.contains("0 added, 1 replaced, 1 unchanged, 0 not read"), "{told}");
    let found =
        server.with_key(&key).search("押金", serde_json::json!([{"collection": "a b", "where": {"party": "甲"}}]));
    assert_eq!(
        [&found["passages"][0]["document_title"], &found["passages"][0]["text"]],
        ["2024/租约.txt", "押金八百元。"]
    );
}

#[test]
fn a_batch_gives_a_row_for_every_pair_and_every_unread_file_and_asks_nothing_twice() {
    let (folder, model) = (folder(), Tiny::dense());
    let batch = |questions: &str, out: &str| {
        std::fs::write(folder.path().join("files/questions.csv"), questions).unwrap();
        let words = [
            "batch",
            "files",
            "--questions",
            "files/questions.csv",
            "--out",
            out,
            "--model",
            model.name(),
            "--max-context",
            "1200",
        ];
        let (is_success, told) = run(folder.path(), ear_server().args(words));
        (is_success.then(|| std::fs::read(folder.path().join(out)).unwrap()), told)
    };
    let questions = "Question;Type\n-2+3 @pets?;yes/no\n";
    let lines =
        |bytes: Vec<u8>| Vec::from_iter(serde_json::Deserializer::from_slice(&bytes).into_iter::<Value>().flatten());
    let first = lines(batch(questions, "out.jsonl").0.unwrap());
    let second = lines(batch(&format!("{questions}押金是多少？;number\n"), "out.jsonl").0.unwrap());
    assert_eq!((first.len(), second.len(), [&second[0], &second[2]]), (2, 4, [&first[0], &first[1]]));

    let csv = batch(questions, "files/out.CSV").0.unwrap();
    let rows = Vec::from_iter(csv::Reader::from_reader(&csv[..]).into_records().map(Result::unwrap));
    assert!(csv.starts_with("\u{FEFF}file,question,value,status,support,quotes,page".as_bytes()));
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| &row[0])),
        ["2024/租约.txt", "'=1+1.txt", "broken.pdf", "link.txt"]
    );
    assert_eq!([&rows[0][1], &rows[2][2]], ["'-2+3 @pets?", "(file not read)"]);
    assert!(rows.iter().all(|row| !row[2].is_empty() && !row[5].starts_with('=')));
    std::fs::remove_file(folder.path().join("files/out.CSV")).unwrap();

    let workbook = batch(questions, "out.xlsx").0.unwrap();
    let text = ear_ingest::extract(&workbook, &ear_ingest::Options::default()).unwrap().text;
    for cell in ["=1+1.txt", "2024/租约.txt", "-2+3 @pets?", "(file not read)"] {
        assert!(text.matches(cell).count() >= 2, "{cell} is not on both sheets of {text}");
    }

    for (out, cause) in [
        ("out.xls", "must end in"),
        ("files/questions.csv", "overwrite the questions"),
        ("none/out.csv", "cannot be written"),
    ] {
        let (results, told) = batch(questions, out);
        assert!(results.is_none() && told.contains(cause), "{told}");
    }
}
