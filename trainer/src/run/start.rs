//! The weights that a recipe's `start_from` names.

use std::path::Path;

use anyhow::ensure;
use ear_model::training::Parameters;
use ear_model::{Adapter, ModelFiles};
use ear_pipeline::Manifest;

use super::checkpoint;
use super::export::JUDGE;
use crate::training::Start;

/// `folder` is a run's, or an adapter's as `export` writes it.
pub fn load(folder: &Path, model: &ModelFiles) -> anyhow::Result<Start> {
    if folder.join(checkpoint::FILE).exists() {
        let run = checkpoint::load(folder)?;
        run.check_model(model)?;
        return Ok(Start { policy: run.state.policy.parameters, judge: run.state.judge.map(|judge| judge.parameters) });
    }
    let holds_adapter = |folder: &Path| folder.join("adapter_config.json").exists();
    ensure!(holds_adapter(folder), "{} holds neither a run nor an adapter", folder.display());
    let read = |folder: &Path| Parameters::of_adapter(model, &Adapter::open(folder)?);
    let named = Manifest::read(folder).map_err(anyhow::Error::msg)?.judge;
    let judge = Some(folder.join(named.as_deref().unwrap_or(JUDGE))).filter(|folder| holds_adapter(folder));
    Ok(Start { policy: read(folder)?, judge: judge.as_deref().map(read).transpose()? })
}
