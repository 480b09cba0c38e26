//! Scores a run's result against the untrained model.

use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};
use ear_model::Differentiable;
use ear_model::training::Parameters;
use ear_pipeline::{AnswererSetup, EngineChoice};
use serde_json::json;

use crate::eval::Scores;
use crate::eval::comparison::{self, Gain};
use crate::recipe::Recipe;
use crate::sample::Sample;
use crate::training::{Episode, Trainer};

const FILE: &str = "comparison.json";
const EPISODE_FIGURES: [&str; 3] = ["success", "turns", "milestones"];

/// `result` is an adapter, unless it `is_whole`.
pub fn compare(
    recipe: &Recipe,
    samples: &[Sample],
    folder: &Path,
    result: &Path,
    is_whole: bool,
) -> anyhow::Result<()> {
    let setup = |model: &str, adapter: &Path| {
        let mut setup = AnswererSetup::default();
        (setup.model, setup.adapter) = (Some(model.to_owned()), Some(adapter.to_owned()));
        (setup.engine, setup.precision) = (EngineChoice::Native, Some(recipe.precision.into()));
        (setup.embedder, setup.picker) = (recipe.embedder.clone(), recipe.picker.clone());
        setup
    };
    let none = Path::new("none");
    let trained = if is_whole { setup(&result.to_string_lossy(), none) } else { setup(&recipe.model, result) };
    eprintln!("asking {} held-out questions of the untrained model, and then of the trained one", samples.len());
    report(&comparison::compare(samples, [&setup(&recipe.model, none), &trained])?, folder)
}

/// Plays the tasks that follow those of training, once each. A task's number is its seed, so that runs can be paired.
pub fn compare_in_environment<B: Differentiable>(
    trainer: &mut Trainer<B>,
    recipe: &Recipe,
    trained: &Parameters,
    folder: &Path,
) -> anyhow::Result<()> {
    let tasks = (recipe.environment.tasks..=u32::MAX).take(recipe.validation.questions);
    let starts: Vec<_> = tasks.map(|task| (task, u64::from(task))).collect();
    eprintln!("playing {} held-out tasks with the untrained model, and then with the trained one", starts.len());
    let untrained = trainer.first_state(None)?.policy.parameters;
    let mut play = |policy: &Parameters, file: &str| -> anyhow::Result<Vec<Scores>> {
        let episodes = trainer.play_all(policy, &starts)?;
        let line = |(episode, (task, _)): (&Option<Episode>, &(u32, u64))| {
            let Episode { trajectory, first_observation, .. } = episode.as_ref()?;
            let actions: Vec<_> = trajectory.turns.iter().map(|turn| &turn.action).collect();
            // Named as in `eval --replies`, for the scripts that compare those.
            let line = json!({
                "data": "environment", "id": task.to_string(), "question": first_observation, "steps": actions,
                "scores": scores(episode),
            });
            Some(format!("{line}\n"))
        };
        let lines: String = episodes.iter().zip(&starts).filter_map(line).collect();
        ensure!(!lines.is_empty(), "every held-out task was left out; the warnings above say why");
        fs::write(folder.join(file), lines).with_context(|| file.to_owned())?;
        Ok(episodes.iter().map(scores).collect())
    };
    let (before, after) = (play(&untrained, "untrained.jsonl")?, play(trained, "trained.jsonl")?);
    report(&comparison::gains(&EPISODE_FIGURES, &before, &after), folder)
}

fn scores(episode: &Option<Episode>) -> Scores {
    let figures = |Episode { trajectory: own, .. }: &Episode| {
        [100.0 * f64::from(own.success), own.turns.len() as f64, own.milestones() as f64]
    };
    Scores(EPISODE_FIGURES.into_iter().zip(episode.iter().flat_map(figures).map(Some)).collect())
}

fn report(gains: &[Gain], folder: &Path) -> anyhow::Result<()> {
    eprintln!("{}", comparison::table(gains));
    fs::write(folder.join(FILE), serde_json::to_string_pretty(gains)? + "\n").context(FILE)
}
