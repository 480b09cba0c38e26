//! What a run tells as it goes: its two JSON Lines files, and its progress on standard error.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Context;
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use serde_json::Value;

use super::checkpoint::Checkpoint;
use crate::recipe::Recipe;
use crate::training::Metrics;

pub const FILES: [&str; 2] = ["metrics.jsonl", "rollouts.jsonl"];
/// Between lines of progress, where there is no terminal for a bar.
const PAUSE: Duration = Duration::from_secs(20);

pub struct Journal {
    files: [File; 2],
    bar: ProgressBar,
    /// The last step of each stage.
    ends: [u64; 2],
    /// When the stage began in this process, and after which step.
    began: (Instant, u64),
    told: Option<Instant>,
}

impl Journal {
    /// Drops the lines of steps that the checkpoint does not hold, since they will be taken again.
    pub fn open(folder: &Path, recipe: &Recipe, run: &Checkpoint) -> anyhow::Result<Self> {
        let open = |which: usize| -> anyhow::Result<File> {
            let path = folder.join(FILES[which]);
            let file = File::options()
                .create(true)
                .append(true)
                .open(&path)
                .with_context(|| format!("cannot write {}", path.display()))?;
            file.set_len(run.journal_bytes[which].min(file.metadata()?.len()))?;
            Ok(file)
        };
        let (ends, done) =
            ([recipe.sft.steps, recipe.sft.steps + recipe.rl.steps].map(|end| end as u64), run.steps() as u64);
        let bar =
            ProgressBar::new(ends[1]).with_position(done).with_style(ProgressStyle::with_template("{wide_bar} {msg}")?);
        Ok(Self { files: [open(0)?, open(1)?], bar, ends, began: (Instant::now(), done), told: None })
    }

    /// Returns the files' lengths.
    pub fn add(&mut self, metrics: &Metrics, group: Option<Value>) -> anyhow::Result<[u64; 2]> {
        let line = Value::Object(metrics.clone());
        self.files[0].write_all(format!("{line}\n").as_bytes()).context(FILES[0])?;
        if let Some(mut group) = group {
            group["step"] = line["step"].clone();
            self.files[1].write_all(format!("{group}\n").as_bytes()).context(FILES[1])?;
        }
        self.show(&line);
        Ok([self.files[0].metadata()?.len(), self.files[1].metadata()?.len()])
    }

    pub fn sync(&self) -> std::io::Result<()> {
        self.files.iter().try_for_each(File::sync_all)
    }

    fn show(&mut self, line: &Value) {
        self.bar.inc(1);
        let step = self.bar.position();
        let end = self.ends[usize::from(step > self.ends[0])];
        let left = self.began.0.elapsed().mul_f64((end - step) as f64 / (step - self.began.1) as f64);
        let figure = if line.get("reward").is_some() { "reward" } else { "loss" };
        let (stage, value) = (line["stage"].as_str().unwrap_or_default(), line[figure].as_f64().unwrap_or_default());
        let message =
            format!("step {step} of {}: {figure} {value:.3}; {} left in {stage}", self.ends[1], HumanDuration(left));
        if self.bar.is_hidden() && (step == end || self.told.is_none_or(|told| told.elapsed() >= PAUSE)) {
            eprintln!("{message}");
            self.told = Some(Instant::now());
        }
        self.bar.set_message(message);
        if step == end {
            self.began = (Instant::now(), step);
        }
    }
}
