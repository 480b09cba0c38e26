//! `ear-trainer questions` and `adapt`, with the smallest real model that can write a question.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

/// With twelve files in `leases`.
fn folder_of_leases() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("leases")).unwrap();
    for number in 1..=12 {
        let text = format!(
            "The tenant pays a deposit of {number},800 euros before moving in. It is returned within thirty days."
        );
        fs::write(folder.path().join(format!("leases/{number}.txt")), text).unwrap();
    }
    folder
}

fn trainer(folder: &Path, arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ear-trainer"));
    command.envs([("EAR_MODEL", "HuggingFaceTB/SmolLM2-360M-Instruct"), ("EAR_PICKER", "none")]);
    command.env("EAR_EMBEDDER", "none").current_dir(folder).args(arguments.split(' ')).output().unwrap()
}

#[test]
fn a_folder_gives_marked_samples_that_the_trainer_reads_with_whole_documents_held_back() {
    let folder = folder_of_leases();
    let at = |name: &str| folder.path().join(name);
    fs::create_dir_all(at("leases/old")).unwrap();
    fs::copy(at("leases/1.txt"), at("leases/old/copy.txt")).unwrap();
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

#[test]
fn one_command_goes_from_a_folder_to_a_picker_and_an_adapter_with_their_scores() {
    let folder = folder_of_leases();
    let at = |name: &str| folder.path().join(name);

    let output = trainer(folder.path(), "adapt leases --out it's");
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && log.contains("| found in best passage |") && log.contains("| f1 |"), "{log}");
    // Each document is one passage, so no picker can do worse.
    assert!(output.stdout.starts_with(br"ear-server --picker 'it'\''s/picker/adapter'"), "{output:?}");
    for part in ["picker", "policy"] {
        let weights = |folder: String| fs::read(at(&folder).join("adapter_model.safetensors")).unwrap();
        assert!(weights(format!("it's/{part}/adapter")) != weights(format!("it's/start/{part}")), "{part}");
    }
    let report: Value = serde_json::from_slice(&fs::read(at("it's/comparison.json")).unwrap()).unwrap();
    assert!(report["search"][0]["after"] == 100.0 && report["answers"][0]["before"].is_number(), "{report}");

    let again = trainer(folder.path(), "adapt leases --out it's");
    assert!(!again.status.success() && String::from_utf8_lossy(&again.stderr).contains("pass --resume"));
    assert_eq!(trainer(folder.path(), "adapt leases --out it's --resume").stdout, output.stdout);
}
