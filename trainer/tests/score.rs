//! `ear-trainer score`.

use std::process::Command;

use serde_json::{Value, json};

/// The report, which is null if the command failed, and its standard error.
fn score(predictions: &Value) -> (Value, String) {
    let questions = "id,question,document,answer\n\
        a,When?,At noon.,noon\nb,Where?,By the old mill.,the old mill\ntwin,How many?,Twelve.,12\ntwin,How many?,Some.,\n";
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("questions.csv"), questions).unwrap();
    std::fs::write(folder.path().join("predictions.json"), format!("\u{FEFF}{predictions}")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_ear-trainer"));
    command.args(["score", "--data", "questions.csv", "--json"]).env("EAR_PREDICTIONS", "predictions.json");
    let output = command.current_dir(&folder).output().unwrap();
    (serde_json::from_slice(&output.stdout).unwrap_or_default(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn it_gives_means_out_of_100_inside_their_intervals() {
    let (report, _) = score(&json!({"a": "Noon.", "b": "a new mill", "twin": [12, ""]}));
    assert!(report["count"] == 4 && report["exact_match"] == 75.0 && report["f1"] == 87.5, "{report}");
    assert_eq!(report["intervals"], json!({"exact_match": [25.0, 100.0], "f1": [62.5, 100.0]}));
}

#[test]
fn missing_unknown_and_shared_ids_are_reported() {
    let (report, warnings) = score(&json!({"a": "noon", "twin": "12", "z": "dusk"}));
    assert!(
        report["count"] == 4 && report["f1"] == 50.0 && report["missing"] == 1 && report["unknown"] == 1,
        "{report}"
    );
    assert!(["[\"b\"]", "[\"z\"]", "[\"twin\"]"].iter().all(|ids| warnings.contains(ids)), "{warnings}");
}

#[test]
fn predictions_that_fit_nothing_are_refused() {
    let cases = [
        (json!({"z": "dusk"}), "answers no question"),
        (json!(["noon"]), "must be one object"),
        (json!({"a": {"text": "noon"}}), "is not text"),
        (json!({"a": ["noon", "dusk"]}), "2 answers for 1"),
    ];
    for (predictions, cause) in cases {
        let (report, error) = score(&predictions);
        assert!(report.is_null() && error.contains(cause), "{error}");
    }
}
