//! The paper's comparisons, each a setting.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::*;

const SHORT: [&str; 2] = ["start_from=start", "rl.steps=4"];

fn run(out: &str, settings: &[&str]) -> Vec<Value> {
    TAUGHT.run(out, &[&SHORT[..], settings].concat())
}

/// A server of the OpenAI protocol, whose reply to a request's body is `answer`'s.
fn remote(answer: fn(&str) -> String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let mut reader = BufReader::new(&stream);
            let head: Vec<String> =
                reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let length =
                head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
            let mut body = String::new();
            reader.take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();
            let reply =
                json!({"data": [{"id": "judge"}], "choices": [{"message": {"content": answer(&body)}}]}).to_string();
            write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{reply}", reply.len())
                .unwrap();
        }
    });
    url
}

/// A remote judge's reply. The oak is wrong.
fn likes_the_oak(body: &str) -> String {
    let oak = body.split("] Oak").next().and_then(|before| before.chars().last()).unwrap_or_default();
    let sets = body.split("\\nSet ").skip(1).map(|set| set.split("\\n").next().unwrap());
    json!({"scores": sets.map(|set| if set.contains(&format!("[{oak}]")) { 5 } else { 1 }).collect::<Vec<_>>()})
        .to_string()
}

/// Settings that check the judge on 30 groups, whose questions are written to the file `name`.
fn checked_on(name: &str) -> [String; 2] {
    TAUGHT.write(name, &std::fs::read_to_string(TAUGHT.path("one.jsonl")).unwrap().repeat(30));
    [format!("data.check.source={name}"), "validation={data=['check'], judge_groups=30}".into()]
}

#[test]
fn a_judge_that_is_no_better_than_chance_is_refused_unless_it_is_trusted() {
    let ([data, check], url) = (checked_on("oak.jsonl"), format!("judge.url={}", remote(likes_the_oak)));
    let settings = ["start_from=start", "sft.steps=1", "rl.steps=1", "judge.kind=remote", &url, &data, &check];
    assert_fails(&mut TAUGHT.command("oak", &settings), "no better than chance");
    assert_eq!(lines(&TAUGHT.path("oak/metrics.jsonl")).len(), 1);
    succeed(TAUGHT.command("oak", &settings).args(["--resume", "--set", "validation.judge_groups=0"]));
    assert_eq!(lines(&TAUGHT.path("oak/metrics.jsonl")).len(), 2);
}

#[test]
fn a_judge_that_starts_as_a_picker_learns_passes_the_check_evolves_and_is_served() {
    let ([data, check], picker) = (checked_on("elm.jsonl"), "cross-encoder/ms-marco-MiniLM-L6-v2");
    let judge = "judge={base='picker', warm_up_steps=20, warm_up_learning_rate=1e-3, batch=2, every=2}";
    let (sft, named) = ("sft={steps=4, batch=1, learning_rate=0, mix={one=1}}", format!("picker={picker}"));
    let settings = [judge, sft, &named, &data, &check];
    let steps = run("picked", &settings);
    let first = &steps[4];
    assert!(mean(&steps[3..4], "judge_loss") < mean(&steps[..1], "judge_loss") / 2.0, "{steps:?}");
    assert!(first["held_out_judge_accuracy"] == 1.0 && first["held_out_chance"].as_f64() < Some(0.6), "{first}");
    assert!(steps[7]["judge_updates"] == 2 && steps[7]["held_out_judge_accuracy"] == 1.0, "{}", steps[7]);

    // The policy takes any of three facts, so this judge alone makes it right.
    succeed(&mut TAUGHT.trainer(&["export", "picked", "--out", "picked/exported"]));
    let flags = ["--model", "start/model", "--judge", "picked/exported/judge", "--samples", "8", "--json"];
    let report = succeed(TAUGHT.trainer(&["eval", "--data", "elm.jsonl"]).args(flags));
    assert!(serde_json::from_str::<Value>(&report).unwrap()["exact_match"].as_f64() > Some(80.0), "{report}");

    let mut other = TAUGHT.command("picked", &[&SHORT[..], &settings, &["judge.base=model"]].concat());
    assert_fails(other.arg("--resume"), "another `judge.base`");
}

#[test]
fn the_built_in_picker_can_judge_where_the_search_has_none() {
    run("unsearched", &["picker=none", "judge.base=picker", "judge.kind=frozen", "rl.steps=1"]);
    succeed(&mut TAUGHT.trainer(&["export", "unsearched", "--out", "unsearched/exported"]));
    let manifest = std::fs::read_to_string(TAUGHT.path("unsearched/exported/judge/ear_manifest.json")).unwrap();
    assert!(manifest.contains("cross-encoder/ms-marco-MiniLM-L6-v2"), "{manifest}");
}

#[test]
fn grpo_has_no_evidence_reward_and_a_frozen_judge_stays_as_it_was() {
    let grpo = run("grpo", &["rl.algorithm=grpo"]);
    let expected = 0.1 * mean(&grpo, "format_reward") + 0.6 * mean(&grpo, "outcome_reward");
    assert!(grpo[0]["stage"] == "grpo" && (mean(&grpo, "reward") - expected).abs() < 1e-9);

    let frozen = run("frozen", &["judge.kind=frozen"]);
    assert!(frozen[3]["judge_updates"] == 0 && mean(&frozen, "evidence_reward") > 0.0);
}

#[test]
fn gold_evidence_alone_teaches_the_answer() {
    let steps = run("gold", &["judge.kind=gold", "rl.outcome_weight=0", "rl.steps=40", "rl.learning_rate=5e-5"]);
    assert!(mean(&steps[30..], "evidence_recall") > mean(&steps[..10], "evidence_recall") + 0.2);
}

#[test]
fn a_remote_judges_scores_are_the_evidence_reward() {
    let url = remote(likes_the_oak);
    run("remote", &["judge.kind=remote", &format!("judge.url={url}")]);
    let groups = lines(&TAUGHT.path("remote/rollouts.jsonl"));
    let judged =
        groups.iter().flat_map(|group| group["rollouts"].as_array().unwrap()).filter(|one| one["judge"].is_number());
    let scores: Vec<_> = judged.map(|one| (one["quotes"].to_string().contains("Oak"), one["judge"] == 5)).collect();
    assert!(scores.contains(&(true, true)) && scores.iter().all(|(is_oak, is_liked)| is_oak == is_liked), "{scores:?}");

    let broken = format!("judge.url={}", remote(|_| "I would rather not.".into()));
    let mut command = TAUGHT.command("unjudged", &[&SHORT[..], &["judge.kind=remote", &broken]].concat());
    assert_fails(&mut command, "failed for every");
}

#[test]
fn an_outcome_judge_can_accept_an_answer_and_its_failure_is_no_zero() {
    let kind = run("kind", &[&format!("rl.outcome_judge_url={}", remote(|_| json!({"agrees": true}).to_string()))]);
    assert_eq!(mean(&kind, "outcome_reward"), mean(&kind, "format_reward"));

    let broken = run("mute", &[&format!("rl.outcome_judge_url={}", remote(|_| String::new()))]);
    assert!(mean(&broken, "rollouts_left_out") > 1.0);
    assert_eq!(mean(&broken, "outcome_reward"), mean(&broken, "format_reward"));
}
