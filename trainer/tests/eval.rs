//! `ear-trainer eval`, on the server's tiny test model.

#[allow(dead_code, reason = "the server's tests use the rest")]
#[path = "../../tests/support/mock_judge.rs"]
mod mock_judge;
#[allow(dead_code, reason = "the server's tests use the rest")]
#[path = "../../tests/support/tiny.rs"]
mod tiny;

use std::process::{Command, Output};

use serde_json::{Value, json};

use mock_judge::MockJudge;
use tiny::Tiny;

/// A model, with two files of twelve questions beside it. Every third has no answer.
fn setting() -> Tiny {
    let model = Tiny::dense();
    for file in ["a", "b"] {
        let paragraph = |number: usize| {
            let context = format!("Shed {file}{number} is red. Keys cost {number} pounds. Guests may stay. It rained.");
            let answers = json!([{"text": "red", "answer_start": context.find("red")}]);
            let (id, is_impossible) = (format!("{file}{number}"), number % 3 == 2);
            let question = json!({
                "id": id, "question": format!("What colour has shed {id}?"),
                "answers": if is_impossible { json!([]) } else { answers }, "is_impossible": is_impossible,
            });
            json!({"context": context, "qas": [question]})
        };
        let paragraphs: Vec<_> = (0..12).map(paragraph).collect();
        model.write(&format!("{file}.json"), json!({"data": [{"paragraphs": paragraphs}]}).to_string());
    }
    model
}

fn trainer(model: &Tiny, arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ear-trainer"));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("EAR_")) {
        command.env_remove(name);
    }
    command.current_dir(model.folder()).env("EAR_MODEL", model.name()).env("EAR_MAX_TOKENS", "300");
    command.envs([("EAR_EMBEDDER", "none"), ("EAR_PICKER", "none")]);
    command.args(arguments.split(' ')).output().unwrap()
}

#[track_caller]
fn report(model: &Tiny, arguments: &str) -> Value {
    let output = trainer(model, &format!("{arguments} --json"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The report on `a.json`, and its replies, less their times.
#[track_caller]
fn eval(model: &Tiny, flags: &str) -> (Value, Vec<Value>) {
    let report = report(model, &format!("eval --data a.json --replies replies.jsonl {flags}"));
    let lines = std::fs::read_to_string(model.folder().join("replies.jsonl")).unwrap();
    let untimed = |line| {
        let mut reply: Value = serde_json::from_str(line).unwrap();
        assert!(reply["scores"]["mean_seconds"].take().is_f64(), "{line}");
        reply
    };
    (report, lines.lines().map(untimed).collect())
}

#[test]
fn its_figures_are_the_means_of_its_replies_and_score_agrees() {
    let model = setting();
    let (all, replies) = eval(&model, "--data b.json --predictions answers.json");
    assert_eq!((&all["count"], &all["model"]), (&json!(24), &json!(model.name())));
    assert_eq!((&all["verbatim_rate"], &all["judged_accuracy"]), (&json!(100.0), &Value::Null));
    assert_eq!((&all["counts"]["abstention_unanswerable"], &all["counts"]["evidence_recall"]), (&json!(8), &json!(16)));
    for name in ["exact_match", "f1", "evidence_precision", "evidence_recall", "format_rate", "mean_quotes"] {
        let values: Vec<f64> = replies.iter().filter_map(|reply| reply["scores"][name].as_f64()).collect();
        let [mean, low, high] =
            [&all[name], &all["intervals"][name][0], &all["intervals"][name][1]].map(|value| value.as_f64().unwrap());
        assert!((mean - values.iter().sum::<f64>() / values.len() as f64).abs() < 1e-9, "{name}");
        assert!(low <= mean && mean <= high, "{name}");
    }
    for file in all["files"].as_array().unwrap() {
        let scored =
            report(&model, &format!("score --predictions answers.json --data {}", file["data"].as_str().unwrap()));
        assert!(["count", "exact_match", "f1"].iter().all(|name| scored[name] == file[name]), "{scored} {file}");
    }
    let table = String::from_utf8(trainer(&model, "eval --data a.json --limit 2").stdout).unwrap();
    assert!(table.contains("a.json: 2 questions") && table.contains("exact match"), "{table}");
}

#[test]
fn a_reply_cut_short_is_no_abstention_and_typed_quotes_are_checked() {
    let model = setting();
    let (cut, _) = eval(&model, "--max-tokens 1");
    assert!(["exact_match", "format_rate", "abstention_unanswerable"].iter().all(|name| cut[name] == 0.0), "{cut}");
    assert!(eval(&model, "--quoting free").0["verbatim_rate"].as_f64().unwrap() < 50.0);
}

#[test]
fn a_question_gets_the_same_padding_and_reply_whatever_the_limit_and_the_batch() {
    let model = setting();
    let (report, all) = eval(&model, "--context-tokens 700 --read-budget 200");
    let (_, some) = eval(&model, "--context-tokens 700 --read-budget 200 --limit 4 --max-batch 1");
    assert_eq!(some, all.iter().step_by(3).cloned().collect::<Vec<_>>());
    assert_eq!(report["partly_read"], 100.0);
    assert_eq!(eval(&model, "--read-budget 200").0["partly_read"], 0.0);
    assert_ne!(eval(&model, "--context-tokens 700 --read-budget 200 --seed 1").1, all);
}

#[test]
fn joined_documents_make_another_prompt_and_keep_their_gold_evidence() {
    let model = setting();
    let (_, apart) = eval(&model, "--context-tokens 700");
    let (report, joined) = eval(&model, "--context-tokens 700 --joined");
    assert_eq!(report["counts"]["evidence_recall"], 8);
    assert_ne!(joined, apart);
}

#[test]
fn a_run_that_fails_keeps_the_replies_before_the_failure() {
    let model = setting();
    let text = "It rained all day. ".repeat(2000);
    let long = json!({"ear_sample": 1, "id": "long", "question": "When?", "answers": ["day"], "evidence": [], "documents": [{"text": text}]});
    model.write("long.jsonl", long.to_string());
    let flags = "--reading whole --max-context 2000";
    let output = trainer(&model, &format!("eval --data a.json --data long.jsonl --replies kept.jsonl {flags}"));
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && log.contains("long.jsonl: long"), "{log}");
    let kept = std::fs::read_to_string(model.folder().join("kept.jsonl")).unwrap();
    let ids: Vec<_> = kept.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["id"].take()).collect();
    assert_eq!(ids, (0..12).map(|number| format!("a{number}")).collect::<Vec<_>>());
}

#[test]
fn an_outcome_judge_counts_and_its_failures_are_left_out() {
    let mut calls = 0;
    let judge = MockJudge::start(move |_| {
        calls += 1;
        Ok(if calls <= 2 { "Perhaps." } else { "{\"agrees\": true}" }.into())
    });
    // One at a time, so that both unclear replies go to one question.
    let (report, replies) = eval(&setting(), &format!("--data b.json --max-batch 1 --outcome-judge {}", judge.url));
    assert_eq!((&report["outcome_judge_failures"], &report["counts"]["judged_accuracy"]), (&json!(1), &json!(23)));
    let abstained = replies.iter().filter(|reply| reply["scores"]["abstention_unanswerable"] == 100.0).count();
    let (agreed, accuracy) = (judge.take_chats().len() - 2, report["judged_accuracy"].as_f64().unwrap());
    assert!(agreed > 0 && (accuracy - 100.0 * (agreed + abstained) as f64 / 23.0).abs() < 1e-9, "{report}");
}

#[test]
fn samples_go_to_the_judge() {
    let (model, judge, failing) = (setting(), Tiny::judge(), MockJudge::start(|_| Err(403)));
    let evidence = |replies: Vec<Value>| replies.iter().map(|reply| reply["evidence"].clone()).collect::<Value>();
    let (judged, picked) = eval(&model, &format!("--samples 4 --judge {}", judge.name()));
    let (unjudged, first) = eval(&model, &format!("--samples 4 --judge {}", failing.url));
    assert_eq!(
        (&judged["judge_failures"], &unjudged["judge_failures"]),
        (&json!(0), &json!(failing.take_chats().len()))
    );
    assert_ne!(evidence(picked), evidence(first));
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    let model = setting();
    std::fs::copy(model.folder().join("a.json"), model.folder().join("twin.json")).unwrap();
    for (flags, cause) in [
        ("--samples 3", "--judge"),
        ("--data none.json", "none.json"),
        ("--replies no/such/folder", "no/such/folder"),
        ("--predictions ./a.json", "overwritten"),
        ("--word-matching true", "--word-matching"),
        ("--search --predictions answers.json", "--replies"),
        ("--search --characters 0", "--characters"),
        ("--search --picker ./no/picker", "no/picker"),
        ("--embedder ./no/embedder", "no/embedder"),
        ("--data twin.json --predictions answers.json", "\"a0\" is in both"),
    ] {
        let output = trainer(&model, &format!("eval --data a.json {flags}"));
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && output.stdout.is_empty() && log.contains(cause), "{log}");
    }
}

/// Writes the set `name`: one document of long paragraphs, and for each of `asked` a question with its evidence.
fn write_set(model: &Tiny, name: &str, asked: &[(&str, &[&str])]) {
    let filler = "Nothing else is agreed here. ".repeat(14);
    let paragraphs = [
        format!("Pets are allowed. {filler}Notices go to Acme."),
        format!("{filler}The deposit is nine pounds."),
        format!("The roof is mended by Acme. {filler}"),
    ];
    model.write(&format!("{name}.documents.jsonl"), json!({"id": "d", "text": paragraphs.join("\n\n")}).to_string());
    let line = |&(question, evidence): &(&str, &[&str])| {
        format!(
            "{}\n",
            json!({"id": question, "document": "d", "question": question, "answers": evidence, "evidence": evidence})
        )
    };
    model.write(&format!("{name}.questions.jsonl"), asked.iter().map(line).collect::<String>());
}

#[test]
fn the_search_is_measured_without_a_model_for_each_set_and_as_their_mean() {
    let model = setting();
    let asked: [(_, &[_]); 5] = [
        ("How much is the deposit?", &["nine pounds"]),
        ("Who mends the roof?", &["Acme"]),
        ("Are pets allowed?", &["Pets are allowed."]),
        ("Zebras?", &["nine pounds"]),
        ("Is there a lift?", &[]),
    ];
    write_set(&model, "most", &asked);
    write_set(&model, "miss", &[("Are pets allowed?", &["nine pounds"])]);
    let flags = "eval --search --model no/model --data most.questions.jsonl --data miss.questions.jsonl";
    let all = report(&model, &format!("{flags} --replies rankings.jsonl"));
    let found = |report: &Value| {
        ["count", "found_within_characters", "found_in_best_passage"].map(|name| report[name].as_f64().unwrap())
    };
    assert_eq!(
        [&all, &all["files"][0], &all["files"][1]].map(found),
        [[5.0, 37.5, 37.5], [4.0, 75.0, 75.0], [1.0, 0.0, 0.0]]
    );
    assert_eq!(all["intervals"]["found_in_best_passage"][1], 50.0);
    // The deposit's sentence is at the end of its passage.
    assert_eq!(found(&report(&model, &format!("{flags} --characters 30"))["files"][0]), [4.0, 50.0, 75.0]);

    let lines = std::fs::read_to_string(model.folder().join("rankings.jsonl")).unwrap();
    let rankings: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let best = &rankings[1]["passages"][0];
    assert!(best["is_gold"] == true && best["text"].as_str().unwrap().starts_with("The roof"), "{best}");
    assert_eq!((rankings.len(), &rankings[3]["passages"]), (5, &json!([])));

    let table = String::from_utf8(trainer(&model, flags).stdout).unwrap();
    assert!(table.contains("mean of the files: 5 questions") && table.contains("37.5"), "{table}");
    write_set(&model, "bare", &asked[4..]);
    for (more, cause) in
        [("--data bare.questions.jsonl", "marks no evidence"), ("--replies most.documents.jsonl", "overwritten")]
    {
        let output = trainer(&model, &format!("{flags} {more}"));
        assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains(cause), "{more}");
    }
}
