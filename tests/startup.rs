//! What cannot be served is refused at start, in one line.

use serde_json::json;

use crate::support::*;

#[track_caller]
fn assert_refused(flags: &[&str], cause: &str) {
    let data = tempfile::tempdir().unwrap();
    let line = failure_of(ear_server().args(flags).env("EAR_PORT", "0").env("EAR_DATA_DIR", data.path()));
    assert!(line.starts_with("error: ") && line.contains(cause), "{line}");
}

#[test]
fn a_missing_or_damaged_file_is_named() {
    assert_refused(&["--model", "./no/such/folder"], "./no/such/folder");
    for file in ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"] {
        let model = Tiny::dense();
        let whole = std::fs::read(model.folder().join(file)).unwrap();
        model.write(file, &whole[..whole.len() / 2]);
        assert_refused(&["--model", model.name()], file);
        std::fs::remove_file(model.folder().join(file)).unwrap();
        assert_refused(&["--model", model.name()], file);
    }
}

#[test]
fn weights_that_are_not_numbers_are_found_at_start() {
    let model = Tiny::dense();
    let mut weights = std::fs::read(model.folder().join("model.safetensors")).unwrap();
    let half = weights.len() / 2;
    weights[half..].fill(0xFF);
    model.write("model.safetensors", weights);
    assert_refused(&["--model", model.name()], "damaged");
}

#[test]
fn a_configuration_that_would_be_run_wrong_is_refused_by_name() {
    for (keys, cause) in [
        (json!({"rope_scaling": {"rope_type": "longrope", "factor": 4.0}}), "longrope"),
        (json!({"attention_bias": true}), "q_proj.bias"),
        (json!({"model_type": "gemma"}), "gemma"),
        (json!({"num_hidden_layers": 3}), "layers.2"),
        (json!({"hidden_size": 64}), "shape"),
    ] {
        assert_refused(&["--model", Tiny::dense().with("config.json", keys).name()], cause);
    }
    assert_refused(&["--model", Tiny::dense().name(), "--max-context", "300000"], "262144");
}

#[test]
fn mistralrs_is_refused_what_it_would_run_wrong() {
    let model = Tiny::dense().with("config.json", json!({"rope_scaling": {"rope_type": "yarn", "factor": 4.0}}));
    let cause = if cfg!(feature = "mistralrs") { "`rope_scaling` to \"yarn\"" } else { "--features mistralrs" };
    assert_refused(&["--model", model.name(), "--engine", "mistralrs"], cause);
}

#[test]
fn an_adapter_is_named_in_replies_and_a_missing_one_is_refused() {
    let (model, adapter) = (Tiny::dense(), Tiny::adapter());
    assert_refused(&["--model", model.name(), "--adapter", model.name()], "adapter_config.json");
    let request = json!({"question": "Why?", "documents": [{"text": MIXED_TEXT}], "max_tokens": 300});
    let [plain, adapted] =
        ["none", adapter.name()].map(|folder| Server::start(model.name(), &["--adapter", folder]).answer(&request));
    assert_eq!(adapted["model"], format!("{} + {}", model.name(), adapter.name()));
    assert_sound(&adapted, &[MIXED_TEXT]);
    // Only the adapter's tokenizer has the tags.
    let is_untrained = |reply: &serde_json::Value| reply["warnings"].to_string().contains("not trained for EAR");
    assert!(is_untrained(&plain) && !is_untrained(&adapted));
}

#[test]
fn a_judge_that_cannot_be_used_is_refused() {
    let (model, mock) = (Tiny::dense(), MockJudge::start(|_| Err(500)));
    assert_refused(&["--model", model.name(), "--judge", model.name()], "cannot load the judge");
    assert_refused(&["--model", model.name(), "--judge", &format!("{}/elsewhere", mock.url)], "404");
}

#[test]
fn a_taken_port_or_a_damaged_database_is_named_and_left_alone() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, model) = (taken.local_addr().unwrap().port().to_string(), Tiny::dense());
    assert_refused(&["--model", model.name(), "--port", &port], &port);

    let junk = "Not a database. ".repeat(100);
    model.write("ear.sqlite", &junk);
    assert_refused(&["--model", model.name(), "--data-dir", model.name()], "ear.sqlite");
    assert_eq!(std::fs::read_to_string(model.folder().join("ear.sqlite")).unwrap(), junk);
}
