//! `ear-trainer run picker`: trains a cross-encoder's adapter to rank the passages that the server would give it.

mod checkpoint;
mod groups;
mod loss;
mod questions;
mod recipe;
mod step;
mod validation;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use ear_model::training::Parameters;
use ear_model::{Adapter, CrossEncoderBase, Precision};
use ear_pipeline::{Manifest, Role, languages_of};
use indicatif::HumanDuration;
use serde_json::json;

pub use recipe::table_of;

use crate::run::export::{lasting_name, shell_word};
use crate::run::interrupt::Interrupt;
use crate::run::{self, Options};
use crate::training::{Adam, Learner};
use checkpoint::{Metadata, PickerCheckpoint};
use questions::QuestionSet;
use recipe::PickerRecipe;
use step::Steps;

const RESULT: &str = "adapter";
const METRICS: &str = "metrics.jsonl";
/// Between lines of progress.
const PAUSE: Duration = Duration::from_secs(20);

/// `table` is the recipe that `options` names.
pub fn run(options: &Options, table: toml::Table) -> anyhow::Result<()> {
    if options.dry_run {
        print!("{}", toml::to_string(&recipe_of(options, table)?)?);
        return Ok(());
    }
    let result = train(options, table)?;
    eprintln!("done: serve the result with");
    println!("ear-server --picker {}", shell_word(&result.to_string_lossy()));
    Ok(())
}

fn recipe_of(options: &Options, table: toml::Table) -> anyhow::Result<PickerRecipe> {
    PickerRecipe::new(table, &options.set).with_context(|| format!("the recipe {}", options.recipe))
}

/// Returns the adapter's folder.
pub fn train(options: &Options, table: toml::Table) -> anyhow::Result<PathBuf> {
    let (recipe, folder) = (&recipe_of(options, table)?, &options.folder());
    let _lock = run::claim(folder)?;
    let saved = run::has_begun(folder, options.resume)?.then(|| PickerCheckpoint::load(folder)).transpose()?;
    saved.iter().try_for_each(|saved| saved.metadata.check_same(recipe))?;
    let sets = &recipe.mix.keys().map(|name| QuestionSet::read(recipe, name)).collect::<anyhow::Result<Vec<_>>>()?;
    let base = &CrossEncoderBase::open(&recipe.model, Precision::Bf16)
        .with_context(|| format!("cannot load the model {}", recipe.model))?;

    let mut hasher = crc32fast::Hasher::new();
    sets.iter().flat_map(|set| [&set.training, &set.held_out]).for_each(|part| part.add_to_checksum(&mut hasher));
    let (model_checksum, data_checksum) = (base.checksum()?, hasher.finalize());
    let mut run = match saved {
        Some(saved) => saved,
        None => {
            let parameters = first_parameters(recipe, base)?;
            let before = validation::rank(sets, recipe.validation, Some(&base.with(&parameters)?))?;
            let metadata = Metadata { recipe: recipe.clone(), model_checksum, data_checksum, journal_bytes: 0, before };
            PickerCheckpoint { metadata, learner: Learner { parameters, adam: Adam::default() } }
        }
    };
    ensure!(run.metadata.model_checksum == model_checksum, "cannot resume: {} holds other weights", recipe.model);
    ensure!(run.metadata.data_checksum == data_checksum, "cannot resume: the questions or documents have changed");
    eprintln!("training a picker on {}, in {}", recipe.model, folder.display());
    take_steps(recipe, &Steps::new(recipe, base, sets), &mut run, folder)?;

    let (parameters, before, result) = (&run.learner.parameters, &run.metadata.before, folder.join(RESULT));
    if !result.exists() {
        export(recipe, base, sets, parameters, &result)?;
    }
    let words = validation::rank(sets, recipe.validation, None)?;
    let after = validation::rank(sets, recipe.validation, Some(&base.with(parameters)?))?;
    let report = json!({"words": words, "before": before, "after": after});
    fs::write(folder.join("validation.json"), format!("{report:#}\n")).context("validation.json")?;
    if !words.is_empty() {
        eprintln!("{}", validation::table([&words, before, &after]));
    }
    Ok(result)
}

fn first_parameters(recipe: &PickerRecipe, base: &CrossEncoderBase) -> anyhow::Result<Parameters> {
    let mut random = fastrand::Rng::with_seed(recipe.seed);
    match &recipe.start_from {
        Some(folder) => Adapter::open(folder).and_then(|adapter| base.parameters_of(&adapter)).context("start_from"),
        None => Ok(base.new_parameters(recipe.lora.rank, recipe.lora.alpha, || random.f32())?),
    }
}

fn take_steps(recipe: &PickerRecipe, steps: &Steps, run: &mut PickerCheckpoint, folder: &Path) -> anyhow::Result<()> {
    let mut journal = File::options().create(true).append(true).open(folder.join(METRICS)).context(METRICS)?;
    // Steps that the checkpoint does not hold will be taken again.
    journal.set_len(run.metadata.journal_bytes.min(journal.metadata()?.len()))?;
    let (first, began) = (run.steps(), Instant::now());
    let (mut saved_at, mut told_at, mut losses) = (began, began, Vec::new());
    let interrupt = Interrupt::listen()?;
    for step in first + 1..=recipe.steps {
        let started = Instant::now();
        let mut metrics =
            steps.take(step - 1, &mut run.learner).with_context(|| format!("the run stopped at step {step}"))?;
        metrics["seconds"] = json!(started.elapsed().as_secs_f64());
        journal.write_all(format!("{metrics}\n").as_bytes()).context(METRICS)?;
        losses.extend(metrics["loss"].as_f64());
        if !losses.is_empty() && (step == recipe.steps || told_at.elapsed() >= PAUSE) {
            let loss = losses.iter().sum::<f64>() / losses.len() as f64;
            let left = began.elapsed().mul_f64((recipe.steps - step) as f64 / (step - first) as f64);
            eprintln!("step {step} of {}: loss {loss:.3}; {} left", recipe.steps, HumanDuration(left));
            (told_at, losses) = (Instant::now(), Vec::new());
        }
        let is_interrupted = interrupt.has_come();
        if step == recipe.steps || is_interrupted || saved_at.elapsed().as_secs() >= recipe.checkpoint_seconds {
            journal.sync_all()?;
            run.metadata.journal_bytes = journal.metadata()?.len();
            run.save(folder)?;
            saved_at = Instant::now();
        }
        ensure!(!is_interrupted, Interrupt::error_after(step));
    }
    let has_learnt = run.learner.adam.moments.iter().flat_map(|[_, squares]| squares).any(|&square| square > 0.0);
    ensure!(has_learnt, "nothing was learnt: the documents have no passages but those that hold the answers");
    Ok(())
}

/// `out` appears only once it is whole.
fn export(
    recipe: &PickerRecipe,
    base: &CrossEncoderBase,
    sets: &[QuestionSet],
    parameters: &Parameters,
    out: &Path,
) -> anyhow::Result<()> {
    let (name, partial) = (lasting_name(&recipe.model)?, out.with_extension("partial"));
    fs::create_dir_all(&partial).with_context(|| format!("cannot create {}", partial.display()))?;
    base.write_adapter(parameters, &name, &partial)?;
    // By set, so that a small set's language is not drowned by a large one's.
    let mut languages: Vec<_> = sets.iter().flat_map(|set| languages_of(set.training.texts())).collect();
    languages.sort();
    languages.dedup();
    Manifest { base: Some(name), roles: vec![Role::Picker], languages, ..Manifest::default() }.write(&partial)?;
    Ok(fs::rename(partial, out)?)
}
