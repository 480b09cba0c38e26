//! The weights that a recipe's `start_from` names.

use std::path::Path;

use anyhow::{Error, ensure};
use ear_model::training::Parameters;
use ear_model::{Adapter, ModelFiles};
use ear_pipeline::{Manifest, PickerParts, Role};

use super::checkpoint;
use super::export::JUDGE;
use crate::training::{FirstJudge, PickerJudge, Start, State};

/// `folder` is a run's, or an adapter's as `export` writes it.
pub fn load(folder: &Path, model: &ModelFiles) -> anyhow::Result<Start> {
    if folder.join(checkpoint::FILE).exists() {
        let run = checkpoint::load(folder)?;
        run.check_model(model)?;
        let State { policy, judge, cross_encoder, .. } = run.state;
        let judge = judge.map(|judge| FirstJudge { parameters: judge.parameters, cross_encoder });
        return Ok(Start { policy: policy.parameters, judge });
    }
    let holds_adapter = |folder: &Path| folder.join("adapter_config.json").exists();
    ensure!(holds_adapter(folder), "{} holds neither a run nor an adapter", folder.display());
    let read = |folder: &Path| Parameters::of_adapter(model, &Adapter::open(folder)?);
    let named = Manifest::read(folder).map_err(Error::msg)?.judge;
    let judge = Some(folder.join(named.as_deref().unwrap_or(JUDGE))).filter(|folder| holds_adapter(folder));
    let read_judge = |folder: &Path| match Manifest::read(folder).map_err(Error::msg)?.roles.contains(&Role::Picker) {
        true => PickerJudge::first(&PickerParts::of(Some(&folder.to_string_lossy())).map_err(Error::msg)?, 0),
        false => Ok(FirstJudge { parameters: read(folder)?, cross_encoder: None }),
    };
    Ok(Start { policy: read(folder)?, judge: judge.as_deref().map(read_judge).transpose()? })
}
