//! `ear-trainer run`: a recipe from its first step, or from its checkpoint, to its last.

pub mod checkpoint;
pub mod export;
pub mod interrupt;
mod journal;
mod manifest;
mod memory_estimate;
mod report;
mod start;
mod validation;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, bail, ensure};
use clap::Args;
use clap::builder::BoolishValueParser;
use ear_model::{BackendUser, Differentiable, ModelFiles};
use serde_json::json;

use crate::ranks::{self, Ranks};
use crate::recipe::{self, BUILT_IN, Recipe};
use crate::training::{Curriculum, PromptFormat, Start, Trainer};
use checkpoint::Checkpoint;
use interrupt::Interrupt;
use journal::Journal;
use memory_estimate::MemoryEstimate;

/// Where a finished run leaves an adapter, or whole weights.
const RESULTS: [&str; 2] = ["adapter", "model"];

#[derive(Args)]
pub struct Options {
    #[arg(help = format!("A TOML file, or one of: {}, picker", BUILT_IN.map(|(name, _)| name).join(", ")))]
    pub recipe: String,
    /// The run's folder [default: runs/RECIPE]
    #[arg(long, env = "EAR_OUT", value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Changes a key of the recipe, as in `--set rl.steps=100`
    #[arg(long, env = "EAR_SET", value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Go on from the folder's checkpoint, if it has one
    #[arg(long, env = "EAR_RESUME", value_parser = BoolishValueParser::new())]
    pub resume: bool,
    /// Print the resolved recipe, the memory that it needs and whether this machine has that, and stop
    #[arg(long, env = "EAR_DRY_RUN", value_parser = BoolishValueParser::new())]
    pub dry_run: bool,
}

impl Options {
    pub fn folder(&self) -> PathBuf {
        let by_recipe = || Path::new("runs").join(Path::new(&self.recipe).file_stem().unwrap_or_default());
        self.out.clone().unwrap_or_else(by_recipe)
    }
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let tell = |report: &Path, command: &str| {
        eprintln!("done: see {}, and serve the result with", report.display());
        println!("{command}");
    };
    ranks::on_each(|ranks| run_on(ranks, options, &tell))
}

/// As a part of another command, which says how to serve the result. Returns the run's folder.
pub fn train(options: &Options) -> anyhow::Result<PathBuf> {
    ranks::on_each(|ranks| run_on(ranks, options, &|_, _| ())).map(|()| options.folder())
}

/// Is given the report's file, and the command that serves the result.
type OnDone<'a> = &'a (dyn Fn(&Path, &str) + Sync);

fn run_on(ranks: &Ranks, options: &Options, on_done: OnDone) -> anyhow::Result<()> {
    let recipe = &recipe::load(&options.recipe, &options.set)?;
    if options.dry_run {
        if ranks.is_first() {
            let estimate = MemoryEstimate::of(recipe)?;
            print!("{}\n{estimate}", toml::to_string(recipe)?);
            eprintln!("{}", estimate.verdict());
        }
        return Ok(());
    }
    let folder = &options.folder();
    let _lock = ranks.is_first().then(|| claim(folder)).transpose()?;

    let (saved, start, model) = ranks.first_then_rest(|| {
        let saved = has_begun(folder, options.resume)?.then(|| checkpoint::load(folder)).transpose()?;
        saved.iter().try_for_each(|saved| saved.check_same(recipe))?;
        let model = open_model(&recipe.model, recipe.yarn)?;
        saved.iter().try_for_each(|saved| saved.check_model(&model))?;
        let start = recipe.start_from.as_deref().filter(|_| saved.is_none()).map(|from| start::load(from, &model));
        Ok((saved, start.transpose().context("start_from")?, model))
    })?;
    let prompt_format = &ranks.first_then_rest(|| PromptFormat::new(&model, recipe))?;
    let curriculum = &ranks.first_then_rest(|| Curriculum::new(recipe, prompt_format, !ranks.is_first()))?;
    ranks.check_same("their recipes", || Ok(crc32fast::hash(&serde_json::to_vec(recipe)?)))?;
    ranks.check_same("their models' weights", || checkpoint::checksum_of(&model))?;
    ranks.check_same("their data", || Ok(curriculum.checksum()))?;
    let run = TrainingRun { ranks, recipe, folder, model: &model, prompt_format, curriculum, saved, start, on_done };
    ear_model::on_best_backend(&model.config, recipe.precision.into(), run)?
}

/// Creates the folder, and keeps other runs out of it while the result is held.
pub fn claim(folder: &Path) -> anyhow::Result<File> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let lock = File::open(folder)?;
    match lock.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => bail!("another run is using {}", folder.display()),
        // Some clusters' file systems have no locks.
        Err(TryLockError::Error(error)) => eprintln!("warning: cannot lock {}: {error}", folder.display()),
    }
    Ok(lock)
}

/// Whether the folder holds a run.
pub fn has_begun(folder: &Path, may_resume: bool) -> anyhow::Result<bool> {
    let has_begun = folder.join(checkpoint::FILE).exists();
    ensure!(may_resume || !has_begun, "{} holds a run; pass --resume, or another --out", folder.display());
    let has_result = RESULTS.iter().any(|name| folder.join(name).exists());
    ensure!(has_begun || !has_result, "{} holds an earlier result; pass another --out", folder.display());
    Ok(has_begun)
}

fn open_model(name: &str, yarn: Option<f64>) -> anyhow::Result<ModelFiles> {
    let mut model = ModelFiles::open_for_chat(name).with_context(|| format!("cannot load the model {name}"))?;
    if let Some(factor) = yarn {
        model.config = model.config.with_yarn(factor)?;
    }
    Ok(model)
}

struct TrainingRun<'a> {
    ranks: &'a Ranks,
    recipe: &'a Recipe,
    folder: &'a Path,
    model: &'a ModelFiles,
    prompt_format: &'a PromptFormat,
    curriculum: &'a Curriculum<'a>,
    saved: Option<Checkpoint>,
    start: Option<Start>,
    on_done: OnDone<'a>,
}

impl BackendUser for TrainingRun<'_> {
    type Output = anyhow::Result<()>;

    fn run<B: Differentiable>(self, backend: B) -> anyhow::Result<()> {
        let Self { ranks, recipe, folder, model, curriculum, .. } = self;
        let on_gpu = !backend.device().is_cpu();
        ranks.check_same("having a GPU; start one rank for each GPU", || Ok(on_gpu.into()))?;
        let threads = ranks.all(rayon::current_num_threads())?;
        if ranks.is_first() {
            eprintln!("training {} on {}, in {}", recipe.model, backend.name(), folder.display());
            if ranks.count() > 1 {
                eprintln!("{} ranks, with these numbers of threads: {threads:?}", ranks.count());
            }
        }
        let mut trainer = Trainer::new(backend, model, recipe, self.prompt_format, curriculum, ranks)?;
        let mut has_checkpoint = self.saved.is_some();
        let mut run = match self.saved {
            Some(saved) => saved,
            None => Checkpoint::new(recipe, model, trainer.first_state(self.start)?)?,
        };
        trainer.open_judge(&run.state)?;
        run.languages = curriculum.languages();
        ranks.check_same("where they start; all must see the run's folder", || run.state.checksum())?;
        if ranks.is_first() && !recipe.validation.data.is_empty() {
            crate::data::command::write(&folder.join("validation.jsonl"), curriculum.validation().into_iter().map(Ok))?;
        }
        let mut journal = ranks.is_first().then(|| Journal::open(folder, recipe, &run)).transpose()?;
        let (last, mut saved_at) = (recipe.sft.steps + recipe.rl.steps, Instant::now());
        let interrupt = Interrupt::listen()?;
        for step in run.steps() + 1..=last {
            let (started, stopped) = (Instant::now(), move || stopped(step, has_checkpoint));
            let (mut metrics, group) = trainer.step(&mut run.state).with_context(stopped)?;
            metrics.insert("seconds".into(), json!(started.elapsed().as_secs_f64()));
            if let Some(journal) = &mut journal {
                run.journal_bytes = journal.add(&metrics, group)?;
            }
            // The first rank's clock decides for all.
            let due = ranks.all([saved_at.elapsed().as_secs() >= recipe.checkpoint_seconds, interrupt.has_come()])?;
            let (is_time, is_interrupted) = (due[0][0], due.iter().any(|&[_, has_come]| has_come));
            if step == last || step == recipe.sft.steps || is_time || is_interrupted {
                ranks.check_same("their trained weights", || run.state.checksum()).with_context(stopped)?;
                if let Some(journal) = &journal {
                    journal.sync()?;
                    checkpoint::save(folder, &run).with_context(stopped)?;
                    report::write(folder, recipe)?;
                }
                (has_checkpoint, saved_at) = (true, Instant::now());
            }
            if is_interrupted {
                // An error ends every rank, so none may give one before the first has saved.
                ranks.all(())?;
                return Err(Interrupt::error_after(step));
            }
        }
        drop((journal, interrupt));
        // Questions are asked of the exported result, which needs the trainer's memory.
        let player = recipe.has_environment().then_some(trainer);
        if !ranks.is_first() {
            return Ok(());
        }

        let is_whole = run.state.policy.parameters.rank().is_none();
        let result = folder.join(RESULTS[usize::from(is_whole)]);
        if !result.exists() {
            export::write(&run, model, &result, is_whole)?;
        }
        let compare = || match player {
            Some(mut own) => validation::compare_in_environment(&mut own, recipe, &run.state.policy.parameters, folder),
            None => validation::compare(recipe, &curriculum.validation(), folder, &result, is_whole),
        };
        let compared = recipe.validation.compare.then(compare).transpose();
        (self.on_done)(&report::write(folder, recipe)?, &export::serving_command(&run, &result, is_whole));
        compared.map(drop).context("the result is whole, but was not scored; --resume tries again")
    }
}

fn stopped(step: usize, has_checkpoint: bool) -> String {
    let kept = if has_checkpoint { "the last good checkpoint is intact" } else { "no checkpoint was due yet" };
    format!("the run stopped at step {step}, and {kept}")
}
