//! A task that a tiny model can learn, and runs on it.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::tiny::Tiny;

const FACTS: [(&str, &str); 3] = [("Ash is red.", "red"), ("Elm is tan.", "tan"), ("Oak is blue.", "blue")];

/// The supervised stage teaches all three answers alike, and reinforcement then rewards only one.
const RECIPE: &str = r#"
embedder = "none"
picker = "none"
weights = "all"
precision = "f32"
checkpoint_seconds = 0
lora = { rank = 4, alpha = 8 }
sft = { steps = 0, batch = 1, learning_rate = 1e-2, mix = { any = 1 } }
judge = { warm_up_steps = 4, batch = 1, every = 3 }
validation = { judge_groups = 0 }
data = { any = { source = "any.jsonl", questions = 3 }, one = { source = "one.jsonl" } }
[rl]
steps = 0
batch = 2
mini_batch = 1
learning_rate = 2e-3
quoting = "constrained"
max_tokens = 400
mix = { one = 1 }
"#;

pub struct Task {
    pub model: Tiny,
    folder: TempDir,
}

/// With the supervised stage done, in `start`.
pub static TAUGHT: LazyLock<Task> = LazyLock::new(|| {
    let task = Task::new(Tiny::dense());
    let steps = task.run("start", &["sft.steps=250"]);
    assert!(mean(&steps[..5], "loss") > 3.0 && mean(&steps[240..], "loss") < 0.1, "{:?}", steps.last());
    task
});

impl Task {
    pub fn new(model: Tiny) -> Self {
        let task = Self { model, folder: TempDir::new().unwrap() };
        let document = FACTS.map(|(sentence, _)| sentence).join(" ");
        let lines = FACTS.map(|(evidence, answer)| {
            format!("{}\n", json!({"question": "<b>?", "document": document, "answer": answer, "evidence": evidence}))
        });
        task.write("any.jsonl", &lines.concat());
        task.write("one.jsonl", &lines[1]);
        task.write("recipe.toml", &format!("model = {:?}\n{RECIPE}", task.model.name()));
        task
    }

    /// The embedding of `Z` is damaged, and one document in twenty has that letter.
    pub fn poisoned() -> Self {
        let task = Self::new(Tiny::dense());
        let mut weights = std::fs::read(task.model.folder().join("model.safetensors")).unwrap();
        let (header_bytes, header) = safetensors::SafeTensors::read_metadata(&weights).unwrap();
        let table = header.info("model.embed_tokens.weight").unwrap();
        let row = 8 + header_bytes + table.data_offsets.0 + usize::from(b'Z' - b'!') * table.shape[1] * 4;
        weights[row..row + 4].copy_from_slice(&f32::NAN.to_le_bytes());
        task.model.write("model.safetensors", weights);
        let line = |letter| {
            format!("{}\n", json!({"question": "Who?", "document": format!("It is {letter}."), "answer": letter}))
        };
        task.write("any.jsonl", &('G'..='Z').map(line).collect::<String>());
        task
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn trainer(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ear-trainer"));
        command.current_dir(&self.folder).envs([("EAR_EMBEDDER", "none"), ("EAR_PICKER", "none")]).args(arguments);
        command
    }

    pub fn command(&self, out: &str, settings: &[&str]) -> Command {
        let mut command = self.trainer(&["run", "recipe.toml", "--out", out]);
        command.args(settings.iter().flat_map(|setting| ["--set", setting]));
        command
    }

    /// Returns the metrics.
    #[track_caller]
    pub fn run(&self, out: &str, settings: &[&str]) -> Vec<Value> {
        succeed(&mut self.command(out, settings));
        lines(&self.path(out).join("metrics.jsonl"))
    }
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

/// Returns its standard error.
#[track_caller]
pub fn assert_fails(command: &mut Command, cause: &str) -> String {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && message.contains(cause), "{message}");
    message.into_owned()
}

pub fn lines(file: &Path) -> Vec<Value> {
    std::fs::read_to_string(file).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Over the steps that have `key`.
#[track_caller]
pub fn mean(steps: &[Value], key: &str) -> f64 {
    let values: Vec<f64> = steps.iter().filter_map(|step| step[key].as_f64()).collect();
    assert!(!values.is_empty(), "no step has {key}");
    values.iter().sum::<f64>() / values.len() as f64
}
