//! `ear-trainer run picker` on a tiny random cross-encoder.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use ear_model::{Adapter, CrossEncoder};
use serde_json::{Value, json};
use tempfile::TempDir;

const FIXTURES: &str = "../crates/model/tests/parity/fixtures";
const QUESTION: &str = "When is the rent due?";

/// Word search prefers the paragraphs that echo the question, and only the one about the tenant answers it.
struct Task(TempDir);

fn paragraph(random: &mut fastrand::Rng, start: &str) -> String {
    let filler = (0..22).map(|_| random.choice(["allowed", "interest", "interest", "month"]).unwrap());
    format!("{start} {}.", filler.collect::<Vec<_>>().join(" "))
}

impl Task {
    fn new() -> Self {
        let (task, mut random) = (Self(TempDir::new().unwrap()), fastrand::Rng::with_seed(1));
        let line = |_| {
            let evidence = paragraph(&mut random, "Tenant shall pay rent first day tenant shall pay");
            let mut all: Vec<_> = (0..3).map(|_| paragraph(&mut random, "Pets rent due late rent due pets")).collect();
            all.insert(random.usize(..4), evidence.clone());
            let document = all.join("\n\n");
            format!(
                "{}\n",
                json!({"question": QUESTION, "document": document, "answer": "first day", "evidence": evidence})
            )
        };
        fs::write(task.path("own.jsonl"), (0..30).map(line).collect::<String>()).unwrap();
        task
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, out: &str, settings: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ear-trainer"));
        command.args(["run", "picker", "--out"]).arg(self.path(out)).env("HF_HUB_OFFLINE", "1");
        let files =
            [format!("model={FIXTURES}/bert_picker"), format!("data.own.source={}", self.path("own.jsonl").display())];
        let small = ["mix={own=1}", "steps=60", "batch=4", "learning_rate=1e-2", "lora={rank=4,alpha=4}"];
        let checked = ["validation.documents=0.3", "validation.candidates=64"];
        for setting in files.iter().map(String::as_str).chain(small).chain(checked).chain(settings.iter().copied()) {
            command.args(["--set", setting]);
        }
        command
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    fn losses(&self, out: &str) -> Vec<f64> {
        let lines = fs::read_to_string(self.path(out).join("metrics.jsonl")).unwrap();
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["loss"].as_f64().unwrap()).collect()
    }
}

#[track_caller]
fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[track_caller]
fn assert_refused(command: &mut Command, cause: &str) {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && said.contains(cause), "{cause}: {said}");
}

#[test]
fn training_lowers_the_loss_and_the_adapter_ranks_unseen_documents_better() {
    let task = Task::new();
    // The second has no classifier, and gets a new one.
    for model in ["bert_picker", "xlmr_embedder"] {
        let base = format!("{FIXTURES}/{model}");
        succeed(&mut task.command(model, &[&format!("model={base}")]));
        let losses = task.losses(model);
        assert!(losses[55..].iter().sum::<f64>() < losses[..5].iter().sum::<f64>() / 2.0, "{losses:?}");
        let report = task.json(&format!("{model}/validation.json"));
        let [words, after] = ["words", "after"].map(|key| report[key]["own"]["top_1"].as_f64().unwrap());
        assert!(words == 0.0 && after > 0.0, "{report}");

        let manifest = task.json(&format!("{model}/adapter/ear_manifest.json"));
        assert_eq!(manifest["roles"], json!(["picker"]));
        let adapter = Adapter::open(&task.path(model).join("adapter")).unwrap();
        assert_eq!(adapter.base_model(), manifest["base"].as_str());
        let (picker, mut random) = (CrossEncoder::load(&base, Some(&adapter)).unwrap(), fastrand::Rng::with_seed(2));
        for _ in 0..10 {
            let starts = ["Tenant shall pay rent first day tenant shall pay", "Pets rent due late rent due pets"];
            let [right, wrong] = starts.map(|start| paragraph(&mut random, start));
            let scores = picker.scores(QUESTION, &[&right, &wrong]).unwrap();
            assert!(scores[0] > scores[1], "{model}: {scores:?}");
        }
    }
    let start_from = format!("start_from={}", task.path("bert_picker/adapter").display());
    succeed(&mut task.command("further", &[&start_from, "steps=1"]));
    assert!(task.losses("further")[0] < task.losses("bert_picker")[0] / 2.0);
}

#[test]
fn a_killed_run_resumes_to_the_same_adapter() {
    let task = Task::new();
    succeed(task.command("whole", &[]).env("RAYON_NUM_THREADS", "1"));
    let mut child = task.command("broken", &["checkpoint_seconds=0"]).stderr(Stdio::null()).spawn().unwrap();
    while !task.path("broken/checkpoint.safetensors").exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    child.kill().unwrap();
    child.wait().unwrap();

    assert_refused(&mut task.command("broken", &[]), "--resume");
    assert_refused(task.command("broken", &["loss.pointwise=2"]).arg("--resume"), "loss.pointwise");
    succeed(task.command("broken", &[]).arg("--resume"));
    assert_eq!(task.losses("broken"), task.losses("whole"));
    let weights = |out: &str| fs::read(task.path(out).join("adapter/adapter_model.safetensors")).unwrap();
    assert!(weights("broken") == weights("whole"));

    let questions = fs::read_to_string(task.path("own.jsonl")).unwrap();
    fs::write(task.path("own.jsonl"), questions.replace("When", "Why")).unwrap();
    assert_refused(task.command("broken", &[]).arg("--resume"), "have changed");
}

#[test]
fn bad_settings_and_data_are_named() {
    let task = Task::new();
    for (setting, cause) in [
        ("groups.hard_negtives=3", "hard_negtives"),
        ("steps=0", "`steps`"),
        ("learning_rate=nan", "`learning_rate`"),
        ("mix={own=0}", "`mix`"),
        ("mix={other=1}", "`data.own`"),
        ("data.own.source=missing.csv", "missing.csv"),
        (&format!("model={FIXTURES}/qwen3_picker"), "only BERT and XLM-R"),
    ] {
        assert_refused(&mut task.command("run", &[setting]), cause);
    }
    for (answer, cause) in [("", "has evidence"), ("Monday", "nothing was learnt")] {
        let line = json!({"question": QUESTION, "document": "Rent is due on Monday.", "answer": answer});
        fs::write(task.path("own.jsonl"), line.to_string()).unwrap();
        assert_refused(&mut task.command("run", &[]), cause);
    }
}
