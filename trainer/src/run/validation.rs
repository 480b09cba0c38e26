//! Scores a run's result against the model that it started from.

use std::fs;
use std::path::Path;

use anyhow::Context;
use ear_pipeline::{AnswererSetup, EngineChoice};

use crate::eval::comparison;
use crate::recipe::Recipe;
use crate::sample::Sample;

const FILE: &str = "comparison.json";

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
    let gains = comparison::compare(samples, [&setup(&recipe.model, none), &trained])?;
    eprintln!("{}", comparison::table(&gains));
    fs::write(folder.join(FILE), serde_json::to_string_pretty(&gains)? + "\n").context(FILE)
}
