//! That it learns, at any length, and that what it learned can be used.

use serde_json::{Value, json};

use crate::support::*;
use crate::tiny::Tiny;

fn rise(steps: &[Value]) -> f64 {
    mean(&steps[steps.len() - 10..], "reward") - mean(&steps[..10], "reward")
}

#[test]
fn reward_rises_under_eapo_and_not_with_the_update_off() {
    let settings = ["start_from=start", "rl.steps=40", "rl.learning_rate=5e-5"];
    let (on, off) =
        (TAUGHT.run("on", &settings), TAUGHT.run("off", &[&settings[..], &["rl.learning_rate=0"]].concat()));
    assert!(rise(&on) > 0.15 && rise(&off).abs() < 0.1, "{} {}", rise(&on), rise(&off));
    assert!(mean(&on[30..], "outcome_reward") > 0.8 && mean(&off[30..], "outcome_reward") < 0.5);
    assert!(
        on.iter().all(|step| step["stage"] == "eapo" && step["loss"].is_number() && step["judge_updates"].is_number())
    );

    let report = std::fs::read_to_string(TAUGHT.path("on/report.html")).unwrap();
    assert!(report.contains("Outcome reward") && report.contains("Elm is tan.") && report.contains("&lt;b&gt;?"));
    let scores = succeed(&mut TAUGHT.trainer(&["eval", "--data", "one.jsonl", "--model", "on/model", "--json"]));
    assert_eq!(serde_json::from_str::<Value>(&scores).unwrap()["exact_match"], 100.0);
}

#[test]
fn the_trainer_scores_tokens_as_they_were_sampled_free_or_constrained() {
    for quoting in ["free", "constrained"] {
        let settings = ["start_from=start", "rl.steps=3", "rl.temperature=0.7", &format!("rl.quoting={quoting}")];
        assert!(mean(&TAUGHT.run(quoting, &settings), "sampler_gap") < 1e-4);
    }
}

#[test]
fn an_update_does_not_depend_on_how_its_batch_is_split() {
    let settings = ["start_from=start", "rl.steps=1", "rl.batch=4", "rl.mini_batch=4"];
    let [whole, split] = [("whole", 100_000), ("split", 1)].map(|(out, tokens)| {
        let limit = format!("memory={{pass_tokens={tokens}, rollout_tokens={tokens}, activation_mib={}}}", tokens - 1);
        mean(&TAUGHT.run(out, &[&settings[..], &[&limit]].concat()), "gradient_norm")
    });
    assert!(whole > 0.0 && (split / whole - 1.0).abs() < 1e-3, "{whole} {split}");
}

#[test]
fn a_mixtures_adapter_learns_and_merges_into_the_same_model() {
    let task = Task::new(Tiny::mixture());
    let steps = task.run("run", &["weights=lora", "precision=bf16", "sft.steps=30"]);
    assert!(mean(&steps[25..], "loss") < mean(&steps[..5], "loss") - 1.0);
    let command = succeed(&mut task.trainer(&["export", "run", "--out", "merged", "--merge"]));
    assert_eq!(command.trim(), "ear-server --model merged --judge merged/judge");
    assert_fails(&mut task.trainer(&["export", "run", "--out", "merged"]), "not an empty folder");
    let config: Value = serde_json::from_slice(&std::fs::read(task.path("merged/config.json")).unwrap()).unwrap();
    assert_eq!(config["rope_theta"], 1e4);

    task.write("text.txt", "Look for: b. By the evidence: tan");
    let loss = |model: &str, adapter: &str| {
        let output =
            succeed(&mut task.trainer(&["perplexity", "text.txt", "--json", "--model", model, "--adapter", adapter]));
        serde_json::from_str::<Value>(&output).unwrap()["nll"].as_f64().unwrap()
    };
    let base = task.model.name();
    assert!((loss(base, "run/adapter") - loss("merged", "none")).abs() < 0.03);
    assert!((loss(base, "run/adapter/judge") - loss("merged", "merged/judge")).abs() < 0.03);
    assert!((loss(base, "run/adapter") - loss(base, "none")).abs() > 0.2);
}

#[test]
#[cfg(target_os = "linux")]
fn a_step_at_131072_tokens_takes_little_memory() {
    let task = Task::new(Tiny::dense());
    let document = "Ash is old. ".repeat(131_072 / 12) + "Elm is tan.";
    task.write("any.jsonl", &json!({"question": "Elm?", "document": document, "answer": "tan"}).to_string());
    let settings = ["weights=lora", "sft.steps=1", "judge.warm_up_steps=0", "memory.activation_mib=0"];
    let mut child = task.command("run", &settings).spawn().unwrap();
    let mut peak_kib = 0;
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let found =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")?.trim().parse().ok());
        peak_kib = found.unwrap_or(peak_kib);
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    let step = &lines(&task.path("run/metrics.jsonl"))[0];
    println!("{peak_kib} KiB: {step}");
    assert!(step["prompt_tokens"].as_f64() > Some(131_072.0) && step["gradient_norm"].as_f64() > Some(0.0), "{step}");
    assert!((1..1 << 20).contains(&peak_kib), "{peak_kib} KiB");
}

#[test]
fn a_dry_run_prints_a_recipe_that_loads_and_its_memory() {
    let task = Task::new(Tiny::dense());
    for recipe in ["quick", "starter", "documents", "reader", "qwen3-4b", "paper-14b", "paper-30b"] {
        let printed =
            succeed(task.trainer(&["run", recipe, "--dry-run", "--set", "seed=7"]).env("HF_HUB_OFFLINE", "1"));
        let on_gpu = printed.split("on a GPU: ").nth(1).unwrap().split(' ').next().unwrap();
        assert!(printed.contains("seed = 7") && (1.0..79.0).contains(&on_gpu.parse::<f64>().unwrap()), "{printed}");
        task.write("printed.toml", &printed);
        assert_eq!(succeed(&mut task.trainer(&["run", "printed.toml", "--dry-run"])), printed);
    }
    assert!(!task.path("runs").exists());
}

#[test]
fn a_run_can_end_with_its_score_against_the_untrained_model() {
    let settings = ["start_from=start", "sft.steps=1", "sft.learning_rate=0", "embedder=none", "picker=none"];
    let compared = [&settings[..], &["validation.compare=true", "validation.data=['any']"]].concat();
    assert!(succeed(&mut TAUGHT.command("compared", &compared)).starts_with("ear-server --model"));
    let gains = std::fs::read_to_string(TAUGHT.path("compared/comparison.json")).unwrap();
    let f1 = &serde_json::from_str::<serde_json::Value>(&gains).unwrap()[0];
    assert!(f1["figure"] == "f1" && f1["after"].as_f64() > f1["before"].as_f64(), "{gains}");
    assert_fails(&mut TAUGHT.command("uncompared", &["sft.steps=1", "validation.compare=true"]), "needs questions");
}
