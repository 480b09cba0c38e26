//! `ear-trainer questions`, with the smallest real model that can write one.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

fn lease(number: usize) -> String {
    format!("The tenant pays a deposit of {number},800 euros before moving in. It is returned within thirty days.")
}

fn trainer(folder: &Path, arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ear-trainer"));
    command.envs([("EAR_MODEL", "HuggingFaceTB/SmolLM2-360M-Instruct"), ("EAR_PICKER", "none")]);
    command.env("EAR_EMBEDDER", "none").current_dir(folder).args(arguments.split(' ')).output().unwrap()
}

#[test]
fn a_folder_gives_marked_samples_that_the_trainer_reads_with_whole_documents_held_back() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    fs::create_dir_all(at("leases/old")).unwrap();
    (1..=12).for_each(|number| fs::write(at(&format!("leases/{number}.txt")), lease(number)).unwrap());
    fs::write(at("leases/old/copy.txt"), lease(1)).unwrap();
    fs::write(at("leases/cut.pdf"), "%PDF-1.4").unwrap();

    let output = trainer(folder.path(), "questions leases --out own.jsonl");
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && log.contains("not read: cut.pdf") && log.contains("copy.txt"), "{log}");
    let samples = |name: &str| -> Vec<Value> {
        fs::read_to_string(at(name)).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let (training, test) = (samples("own.jsonl"), samples("own.test.jsonl"));
    assert!(training.iter().all(|own| test.iter().all(|other| own["documents"] != other["documents"])));
    assert!(training.iter().any(|sample| sample["answers"][0].is_string()));
    for sample in training.iter().chain(&test) {
        assert!(sample["labelled_by_model"].as_str().unwrap().contains("SmolLM2-360M"), "{sample}");
        assert_eq!(sample["answers"][0].is_string(), sample["evidence"][0].is_object(), "{sample}");
    }
    // Reading checks each quote against its offsets, and a skipped sample would be missing.
    assert!(trainer(folder.path(), "data own.jsonl --out again.jsonl").status.success());
    assert_eq!(samples("again.jsonl"), training);

    for (arguments, cause) in [
        ("questions leases --out own.jsonl", "exists already"),
        ("questions nowhere --out new.jsonl", "nowhere"),
        ("questions leases --out own.jsonl/new.jsonl", "cannot write"),
    ] {
        let output = trainer(folder.path(), arguments);
        assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains(cause), "{arguments}");
    }
    assert_eq!(samples("own.jsonl"), training);
}
