//! `ear-trainer perplexity`, against the value that transformers gives.

use std::process::{Command, Output};

use serde_json::Value;

const EXPECTED: &str = include_str!("../../crates/model/tests/parity/fixtures/smollm2.json");

fn perplexity(text: &str, flags: &[&str]) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_ear-trainer"));
    command.arg("perplexity").arg(file.path()).args(["--model", "HuggingFaceTB/SmolLM2-135M-Instruct", "--json"]);
    command.args(flags).output().unwrap()
}

#[test]
fn it_gives_the_loss_of_transformers_and_says_when_it_used_windows() {
    let expected: Value = serde_json::from_str(EXPECTED).unwrap();
    let score = |flags| serde_json::from_slice::<Value>(&perplexity(expected["text"].as_str().unwrap(), flags).stdout);
    let excess = |found: &Value| found["nll"].as_f64().unwrap() - expected["nll"].as_f64().unwrap();

    let whole = score(&[]).unwrap();
    assert!(whole["tokens"] == expected["tokens"] && whole["windows"] == 1 && excess(&whole).abs() < 1e-4, "{whole}");
    // The text repeats itself, which a window cannot see from its start.
    let windowed = score(&["--max-context", "100"]).unwrap();
    assert!(windowed["tokens"] == expected["tokens"] && windowed["windows"] != 1 && excess(&windowed) > 0.1);
}

#[test]
fn a_text_with_nothing_to_predict_is_refused() {
    let output = perplexity("", &[]);
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("0 tokens"));
}
