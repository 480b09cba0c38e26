//! `ear-server ask`.

use std::process::Command;

use serde_json::Value;

use crate::support::*;

fn ask(model: &Tiny, files: &[&str]) -> Command {
    let mut command = ear_server();
    command.current_dir(model.folder()).arg("ask").args(files).args(["--question", "Pets?", "--max-tokens", "400"]);
    command.env("EAR_MODEL", model.name());
    command
}

#[test]
fn it_prints_the_same_reply_as_json_and_as_text() {
    let model = Tiny::dense();
    let texts = [MIXED_TEXT, "An escape \u{1B}[2J is shown."];
    model.write("a.txt", texts[0]);
    model.write("b.txt", texts[1]);
    let output = |seed: u64, flags: &[&str]| {
        let mut command = ask(&model, &["a.txt", "b.txt"]);
        let output = command.args(["--temperature", "2", "--seed", &seed.to_string()]).args(flags).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let replies = (0..60).map(|seed| (seed, serde_json::from_str::<Value>(&output(seed, &["--json"])).unwrap()));
    let mut replies = replies.inspect(|(_, reply)| assert_sound(reply, &texts));
    let (seed, _) = replies.find(|(_, reply)| reply["evidence"][0]["text"] == texts[1]).unwrap();

    let expected = "[1] b.txt, line 1, characters 0-24 (exact)\n  An escape \\u{1b}[2J is shown.\n";
    assert!(output(seed, &[]).contains(expected));
    assert!(!model.folder().join("ear-data").exists());
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    let model = Tiny::dense();
    model.write("scan.pdf", "%PDF-1.4");
    assert!(failure_of(&mut ask(&model, &["gone.txt"])).contains("gone.txt"));
    assert!(failure_of(&mut ask(&model, &["scan.pdf"])).contains("scan.pdf: the PDF is cut"));
}

#[test]
fn a_quote_from_a_locked_pdf_is_given_with_its_page() {
    let model = Tiny::dense();
    let locked = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/locked.pdf");
    assert!(failure_of(&mut ask(&model, &[locked])).contains("give its `password`"));
    let mut outputs = (0..60).map(|seed| {
        let flags = ["--password", "sesame", "--temperature", "2", "--seed", &seed.to_string()];
        ask(&model, &[locked]).args(flags).output().unwrap()
    });
    let output = outputs.find(|output| String::from_utf8_lossy(&output.stdout).contains("[1] ")).unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("[1] locked.pdf, page"), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("no text on page 2"), "{output:?}");
}
