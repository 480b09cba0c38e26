//! Reinforcement in turns: in an environment, and with the reader.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::*;
use crate::tiny::Tiny;

pub const CORRIDOR: [&str; 8] = [
    "environment.command=['sh', 'corridor.sh']",
    "environment.instructions=Go.",
    "rl.mix={}",
    "rl.max_turns=4",
    "rl.max_tokens=32",
    "rl.rollouts=8",
    "rl.temperature=2",
    "rl.learning_rate=3e-4",
];

fn corridor() -> Task {
    let task = Task::new(Tiny::dense());
    task.write("corridor.sh", include_str!("corridor.sh"));
    task
}

fn with<'a>(settings: &[&'a str], more: &[&'a str]) -> Vec<&'a str> {
    [settings, more].concat()
}

#[test]
fn success_rises_under_each_method_and_not_with_the_update_off() {
    let task = corridor();
    let success = |out: &str, more: &[&str]| {
        let steps = task.run(out, &with(&CORRIDOR, &with(&["rl.steps=24"], more)));
        assert!(mean(&steps, "sampler_gap") < 1e-4);
        (mean(&steps[..2], "success_share"), mean(&steps[16..], "success_share"), mean(&steps[16..], "mean_turns"))
    };
    for method in ["grpo", "planpo", "beacon"] {
        let (first, last, turns) = success(method, &[&format!("rl.algorithm={method}")]);
        assert!(first < 0.7 && last > 0.9 && turns < 3.5, "{method}: {first} {last} {turns}");
    }
    let (_, last, _) = success("off", &["rl.algorithm=beacon", "rl.learning_rate=0"]);
    assert!(last < 0.6, "{last}");

    let report = std::fs::read_to_string(task.path("beacon/report.html")).unwrap();
    for shown in ["Contradictory action ratio", "Credit concentration ratio", "Turns a rollout", "Tokens a turn", "★"]
    {
        assert!(report.contains(shown), "{shown}");
    }
}

#[test]
fn a_run_ends_by_playing_tasks_that_it_never_drew() {
    let task = corridor();
    // Training draws only task 0. Of the held-out 1 to 40, three in eight break the environment.
    let fragile = ["environment.command=['sh', 'corridor.sh', 'fragile']", "environment.timeout_seconds=2"];
    let held_out =
        ["environment.tasks=1", "environment.processes=40", "validation.compare=true", "validation.questions=40"];
    task.run("run", &[&CORRIDOR[..], &fragile, &held_out, &["rl.algorithm=beacon", "rl.steps=24"]].concat());
    let [before, after] = ["untrained", "trained"].map(|name| lines(&task.path(&format!("run/{name}.jsonl"))));
    assert_eq!((before.len(), after.len(), &after[0]["id"], &after[24]["id"]), (25, 25, &json!("4"), &json!("40")));
    let gains: Value = serde_json::from_slice(&std::fs::read(task.path("run/comparison.json")).unwrap()).unwrap();
    let success = &gains[0];
    assert_eq!((&success["figure"], &success["questions"]), (&json!("success"), &json!(25)));
    assert!(success["interval"][0].as_f64() > Some(0.0), "{success}");
    for (side, episodes) in [("before", before), ("after", after)] {
        let pushes = |line: &Value| line["steps"].as_array().unwrap().iter().filter(|step| *step == "push").count();
        assert_eq!(success[side], 4.0 * episodes.iter().filter(|line| pushes(line) == 3).count() as f64);
    }
}

#[test]
fn a_run_gives_each_turn_the_advantage_that_the_command_does() {
    let task = corridor();
    for (out, (settings, flags)) in [
        (&["rl.algorithm=planpo", "planpo.among=successes"][..], "planpo --among successes --progress 1"),
        (&["rl.algorithm=planpo", "planpo.only=episode"], "planpo --only episode"),
        (&["rl.algorithm=beacon", "beacon.gamma=0.5", "beacon.lambda=2"], "beacon --gamma 0.5 --lambda 2"),
        (&["rl.algorithm=beacon", "beacon.only=segment"], "beacon --only segment"),
        (&["rl.algorithm=beacon", "beacon.drop_milestones=1"], "grpo"),
    ]
    .into_iter()
    .enumerate()
    {
        task.run(
            &out.to_string(),
            &with(&CORRIDOR, &with(&["rl.steps=2", "rl.max_turns=12", "rl.learning_rate=0"], settings)),
        );
        let episodes = lines(&task.path(&format!("{out}/rollouts.jsonl")))[1]["episodes"].clone();
        task.write("group.jsonl", &json!({"rollouts": episodes}).to_string());
        let mut command = task.trainer(&["advantages", "group.jsonl", "--algorithm"]);
        let expected: Value = serde_json::from_str(&succeed(command.args(flags.split(' ')))).unwrap();
        let all = |rollouts: &Value| rollouts.as_array().unwrap().clone();
        let found = all(&episodes).into_iter().flat_map(|one| all(&one["turns"])).map(|turn| turn["advantage"].clone());
        let found: Vec<_> = found.collect();
        assert_eq!(found, all(&expected["advantages"]).iter().flat_map(all).collect::<Vec<_>>(), "{flags}");
        assert!(found.iter().any(|advantage| advantage != 0.0), "{flags}");
    }
}

#[test]
fn an_environment_that_hangs_dies_or_babbles_costs_only_its_rollouts() {
    let task = corridor();
    let fragile = ["environment.command=['sh', 'corridor.sh', 'fragile']", "environment.timeout_seconds=2"];
    let size = ["rl.algorithm=beacon", "rl.steps=2", "rl.batch=16", "rl.rollouts=2", "environment.processes=32"];
    let output = task.command("run", &with(&CORRIDOR, &with(&fragile, &size))).output().unwrap();
    let warnings = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{warnings}");
    for cause in ["no reply in 2 seconds", "ended without a reply", "it wrote \"Traceback\""] {
        assert!(warnings.contains(cause), "{warnings}");
    }
    let steps = lines(&task.path("run/metrics.jsonl"));
    assert_eq!(2.0 * mean(&steps, "rollouts_left_out"), warnings.matches("is left out").count() as f64);
    assert!(steps[1]["gradient_norm"].as_f64() > Some(0.0));

    let with_command =
        |command| task.command("broken", &with(&CORRIDOR, &["rl.algorithm=grpo", "rl.steps=1", command]));
    assert_fails(&mut with_command("environment.command=['./absent']"), "cannot start the environment \"./absent\"");
    assert_fails(&mut with_command("environment.command=['false']"), "every rollout of the step was left out");
}

#[test]
fn free_turns_end_by_their_tokens_and_rollouts_by_their_context() {
    let free = ["environment.constrained=false", "environment.context_tokens=200", "rl.algorithm=grpo", "rl.steps=1"];
    let step = &corridor().run("run", &with(&CORRIDOR, &free))[0];
    assert!((10.0..=33.0).contains(&step["turn_tokens"].as_f64().unwrap()), "{step}");
    assert!(step["rollouts_cut"].as_u64() > Some(8) && step["mean_turns"].as_f64() < Some(4.0), "{step}");
}

const READER: [&str; 4] =
    ["data.any.agent=true", "data.one.agent=true", "judge.warm_up_steps=0", "data.any.questions=1"];

/// It has learned, in `start`, to find Rex's owner, and then where that is; and as often, to give up after one hop.
static READING: LazyLock<Task> = LazyLock::new(|| {
    let task = Task::new(Tiny::dense());
    let documents =
        json!([{"title": "Rex", "text": "Rex barks. Bo has him."}, {"title": "Bo", "text": "Bo is in Oslo."}]);
    let line = |answer: &str, evidence: &[&str]| {
        format!("{}\n", json!({"question": "Rex?", "documents": documents, "answer": answer, "evidence": evidence}))
    };
    let (right, hasty) = (line("Oslo", &["Bo has him.", "Bo is in Oslo."]), line("here", &["Rex barks."]));
    task.write("any.jsonl", &format!("{right}{hasty}"));
    task.write("one.jsonl", &right);
    task.run("start", &with(&READER, &["sft.steps=300", "sft.batch=2"]));
    task
});

#[test]
fn a_reader_learns_its_hops_and_then_to_take_them() {
    for method in ["grpo", "planpo", "beacon"] {
        let settings = ["start_from=start", "rl.steps=30", "rl.batch=1", "rl.learning_rate=1e-4", "rl.max_tokens=600"];
        let steps = READING.run(method, &with(&READER, &with(&settings, &[&format!("rl.algorithm={method}")])));
        let (first, last) = (mean(&steps[..3], "success_share"), mean(&steps[20..], "success_share"));
        assert!(first < 0.8 && last > 0.9 && mean(&steps[20..], "mean_milestones") > 1.6, "{method}: {first} {last}");
        assert!(mean(&steps, "sampler_gap") < 1e-4);
    }
    let model = ["--model", "beacon/model", "--reading", "agent", "--replies", "replies.jsonl"];
    succeed(READING.trainer(&["eval", "--data", "one.jsonl"]).args(model));
    let reply = &lines(&READING.path("replies.jsonl"))[0];
    let steps =
        ["Search: Rex", "Open: Rex barks. Bo has him.", "Quote: Bo has him.", "Search: Bo", "Quote: Bo is in Oslo."];
    assert_eq!((&reply["steps"], &reply["answer"]), (&json!(steps), &json!("Oslo")));
    assert_eq!(reply["scores"]["mean_turns"], 6.0);
}
