//! `ear-trainer run`: a recipe from its first step, or from its checkpoint, to its last.

pub mod checkpoint;
pub mod export;
mod journal;
mod needs;
mod report;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, ensure};
use clap::Args;
use clap::builder::BoolishValueParser;
use ear_model::{BackendUser, Checkpoint, Differentiable};
use serde_json::json;

use crate::recipe::{self, BUILT_IN, Recipe};
use crate::training::{Curriculum, State, Trainer, Voice};
use checkpoint::Saved;
use journal::Journal;

/// Where a finished run leaves an adapter, or whole weights.
const RESULTS: [&str; 2] = ["adapter", "model"];

#[derive(Args)]
pub struct Options {
    #[arg(help = format!("A TOML file, or one of: {}", BUILT_IN.map(|(name, _)| name).join(", ")))]
    recipe: String,
    /// The run's folder [default: runs/RECIPE]
    #[arg(long, env = "EAR_OUT", value_name = "DIR")]
    out: Option<PathBuf>,
    /// Changes a key of the recipe, as in `--set rl.steps=100`
    #[arg(long, env = "EAR_SET", value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Go on from the folder's checkpoint, if it has one
    #[arg(long, env = "EAR_RESUME", value_parser = BoolishValueParser::new())]
    resume: bool,
    /// Print the resolved recipe and the memory that it needs, and stop
    #[arg(long, env = "EAR_DRY_RUN", value_parser = BoolishValueParser::new())]
    dry_run: bool,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let recipe = recipe::load(&options.recipe, &options.set)?;
    if options.dry_run {
        print!("{}\n{}", toml::to_string(&recipe)?, needs::describe(&recipe)?);
        return Ok(());
    }
    let default_folder = || Path::new("runs").join(Path::new(&options.recipe).file_stem().unwrap_or_default());
    let folder = &options.out.clone().unwrap_or_else(default_folder);
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let lock = File::open(folder)?;
    ensure!(lock.try_lock().is_ok(), "another run is using {}", folder.display());

    let has_begun = folder.join(checkpoint::FILE).exists();
    ensure!(options.resume || !has_begun, "{} holds a run; pass --resume, or another --out", folder.display());
    let has_result = RESULTS.iter().any(|name| folder.join(name).exists());
    ensure!(has_begun || !has_result, "{} holds an earlier result; pass another --out", folder.display());
    let saved = has_begun.then(|| checkpoint::load(folder)).transpose()?;
    saved.iter().try_for_each(|saved| saved.check_same(&recipe))?;
    let earlier = recipe.start_from.as_deref().filter(|_| !has_begun).map(checkpoint::load);
    let earlier = earlier.transpose().context("start_from")?;

    let model = &open_model(&recipe.model, recipe.yarn)?;
    saved.iter().chain(&earlier).try_for_each(|saved| saved.check_model(model))?;
    let voice = &Voice::new(model)?;
    let curriculum = &Curriculum::new(&recipe, voice)?;
    let session =
        Session { recipe: &recipe, folder, model, voice, curriculum, saved, earlier: earlier.map(|run| run.state) };
    ear_model::on_best_backend(&model.config, recipe.precision.into(), session)?
}

fn open_model(name: &str, yarn: Option<f64>) -> anyhow::Result<Checkpoint> {
    let mut model = Checkpoint::open(name).with_context(|| format!("cannot load the model {name}"))?;
    if let Some(factor) = yarn {
        model.config = model.config.with_yarn(factor)?;
    }
    Ok(model)
}

struct Session<'a> {
    recipe: &'a Recipe,
    folder: &'a Path,
    model: &'a Checkpoint,
    voice: &'a Voice,
    curriculum: &'a Curriculum<'a>,
    saved: Option<Saved>,
    earlier: Option<State>,
}

impl BackendUser for Session<'_> {
    type Output = anyhow::Result<()>;

    fn run<B: Differentiable>(self, backend: B) -> anyhow::Result<()> {
        let Self { recipe, folder, model, curriculum, .. } = self;
        eprintln!("training {} on {}, in {}", recipe.model, backend.name(), folder.display());
        let mut trainer = Trainer::new(backend, model, recipe, self.voice, curriculum)?;
        let mut run = match self.saved {
            Some(saved) => saved,
            None => Saved::new(recipe, model, trainer.first_state(self.earlier)?)?,
        };
        if !recipe.validation.data.is_empty() {
            crate::data::command::write(&folder.join("validation.jsonl"), curriculum.validation().into_iter().map(Ok))?;
        }
        let (mut journal, mut saved_at) = (Journal::open(folder, recipe, &run)?, Instant::now());
        let last = recipe.sft.steps + recipe.rl.steps;
        for step in run.steps() + 1..=last {
            let started = Instant::now();
            let (mut metrics, group) = trainer.step(&mut run.state).with_context(|| stopped(step, folder))?;
            metrics.insert("seconds".into(), json!(started.elapsed().as_secs_f64()));
            run.journal_bytes = journal.add(&metrics, group)?;
            if step == last || step == recipe.sft.steps || saved_at.elapsed().as_secs() >= recipe.checkpoint_seconds {
                journal.sync()?;
                checkpoint::save(folder, &run).with_context(|| stopped(step, folder))?;
                report::write(folder, recipe)?;
                saved_at = Instant::now();
            }
        }
        drop((journal, trainer));

        let is_whole = run.state.policy.parameters.rank().is_none();
        let result = folder.join(RESULTS[usize::from(is_whole)]);
        if !result.exists() {
            export::write(&run, model, &result, is_whole)?;
        }
        eprintln!("done: see {}, and serve the result with", report::write(folder, recipe)?.display());
        println!("{}", export::serving_command(&run, &result, is_whole));
        Ok(())
    }
}

fn stopped(step: usize, folder: &Path) -> String {
    let kept = if folder.join(checkpoint::FILE).exists() {
        "the last good checkpoint is intact"
    } else {
        "no checkpoint was due yet"
    };
    format!("the run stopped at step {step}, and {kept}")
}
