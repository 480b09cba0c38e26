//! Training on long documents that are searched, and the manifest that tells the server so.

use serde_json::{Value, json};

use crate::support::*;
use crate::tiny::Tiny;

const SEARCHED: [&str; 5] =
    ["weights=lora", "sft.steps=2", "data_dir=.", "data.any.source=lease", "data.any.read_budget=600"];

/// The set `lease`, whose evidence stands in two paragraphs, of which a search for pets finds one.
fn lease(kind: &str) -> Task {
    let (task, filler) = (Task::new(Tiny::dense()), "Nothing else is agreed here. ".repeat(14));
    let text = ["Pets are allowed.", "The roof is new.", "A dog needs a lead."].map(|own| format!("{own} {filler}"));
    task.write("lease.documents.jsonl", &json!({"id": "d", "title": "Lease", "text": text.join("\n\n")}).to_string());
    let evidence = ["Pets are allowed.", "A dog needs a lead."];
    let asked = json!({"document": "d", "question": "Pets?", "answers": ["Yes"], "evidence": evidence, "kind": kind});
    task.write("lease.questions.jsonl", &asked.to_string());
    task
}

fn manifest(task: &Task, folder: &str) -> Value {
    serde_json::from_slice(&std::fs::read(task.path(folder).join("ear_manifest.json")).unwrap()).unwrap()
}

#[test]
fn a_question_is_taught_on_the_evidence_that_was_read_unless_it_needs_all() {
    let task = lease("yes_no");
    let (searched, whole) = (task.run("searched", &SEARCHED), task.run("whole", &SEARCHED[..4]));
    assert_eq!((mean(&searched, "questions"), mean(&searched, "questions_left_out")), (1.0, 0.0));
    assert!(mean(&searched, "prompt_tokens") + 700.0 < mean(&whole, "prompt_tokens"));
    let in_turns = task.run("turns", &[&SEARCHED[..], &["data.any.agent=true"]].concat());
    assert_eq!(mean(&in_turns, "questions_left_out"), 0.0);
    assert_fails(&mut lease("compute").command("run", &SEARCHED), "the evidence is not among the passages read");
}

#[test]
fn every_export_has_a_manifest_by_which_it_is_served() {
    let task = lease("yes_no");
    task.run("run", &[&SEARCHED[..], &["best_sentences=1"]].concat());
    succeed(&mut task.trainer(&["export", "run", "--out", "exported"]));
    succeed(&mut task.trainer(&["export", "run", "--out", "merged", "--merge"]));
    let base = task.model.name();
    for (folder, model, adapter) in
        [("run/adapter", base, "run/adapter"), ("exported", base, "exported"), ("merged", "merged", "none")]
    {
        let found = manifest(&task, folder);
        let keys = ["base", "roles", "read_budget", "best_sentences", "languages", "judge"];
        assert_eq!(json!(keys.map(|key| &found[key])), json!([base, ["policy"], 600, 1, ["en"], "judge"]));
        assert_eq!(manifest(&task, &format!("{folder}/judge"))["roles"], json!(["judge"]));

        // Neither the budget nor the judge is named.
        let flags = ["--model", model, "--adapter", adapter, "--samples", "2", "--max-tokens", "60", "--json"];
        let report = succeed(task.trainer(&["eval", "--data", "lease.questions.jsonl"]).args(flags));
        assert_eq!(serde_json::from_str::<Value>(&report).unwrap()["partly_read"], 100.0, "{folder}");
    }
    task.run("all", &["sft.steps=1"]);
    let found = manifest(&task, "all/model");
    assert!(found["judge"].is_null() && found["read_budget"].is_null(), "{found}");
}

#[test]
fn the_embedder_and_the_picker_are_loaded_only_if_something_uses_them() {
    let task = lease("yes_no");
    let absent = ["embedder=./no/embedder", "picker=./no/picker"];
    task.run("whole", &[&SEARCHED[..4], &absent, &["judge.base=model"]].concat());
    assert_fails(&mut task.command("judged", &[&SEARCHED[..4], &absent].concat()), "no/picker");
    assert_fails(&mut task.command("a", &[&SEARCHED[..], &absent[..1]].concat()), "no/embedder");
    assert_fails(&mut task.command("b", &[&SEARCHED[..], &absent[1..]].concat()), "no/picker");
    assert_fails(&mut task.command("c", &[&SEARCHED[..4], &absent[1..], &["best_sentences=1"]].concat()), "no/picker");
}
