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
    // It likes the oak, which is wrong.
    let url = remote(|body| {
        let oak = body.split("] Oak").next().and_then(|before| before.chars().last()).unwrap_or_default();
        let sets = body.split("\\nSet ").skip(1).map(|set| set.split("\\n").next().unwrap());
        json!({"scores": sets.map(|set| if set.contains(&format!("[{oak}]")) { 5 } else { 1 }).collect::<Vec<_>>()})
            .to_string()
    });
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
