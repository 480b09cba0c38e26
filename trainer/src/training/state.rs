//! All that changes during a run, and so all that a checkpoint holds.

use std::collections::BTreeMap;

use anyhow::ensure;
use ear_model::Differentiable;
use ear_model::training::Parameters;
use ear_pipeline::PickerParts;
use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::judge::Judgement;
use super::judge_check::JudgeEvalCase;
use super::{Adam, PickerJudge, Trainer};
use crate::recipe::{JudgeBase, Weights};

#[derive(Clone, Debug, PartialEq)]
pub struct Learner {
    pub parameters: Parameters,
    pub adam: Adam,
}

/// Weights that were trained before the run.
pub struct Start {
    pub policy: Parameters,
    pub judge: Option<FirstJudge>,
}

pub struct FirstJudge {
    pub parameters: Parameters,
    /// As in [`State`].
    pub cross_encoder: Option<String>,
}

pub struct State {
    pub policy: Learner,
    pub judge: Option<Learner>,
    /// The model that the judge is an adapter for, unless that is the policy's.
    pub cross_encoder: Option<String>,
    /// The policy as reinforcement found it, if there is a KL term.
    pub reference: Option<Parameters>,
    pub progress: Progress,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Progress {
    pub sft_steps: usize,
    pub rl_steps: usize,
    pub(super) judge_updates: usize,
    random: u64,
    /// How many draws each use of each source has made.
    #[serde(rename = "places")]
    pub(super) cursors: BTreeMap<String, usize>,
    /// The outcome-consistent judgements since the judge's last update.
    pub(super) judgements: Vec<Judgement>,
    #[serde(rename = "probes")]
    pub(super) eval_cases: Vec<JudgeEvalCase>,
}

impl State {
    /// Of the trained weights and the progress.
    pub fn checksum(&self) -> anyhow::Result<u32> {
        let mut hasher = crc32fast::Hasher::new();
        for array in [&self.policy].into_iter().chain(&self.judge).flat_map(|own| own.parameters.arrays.values()) {
            hasher.update(bytemuck::cast_slice(&array.values));
        }
        hasher.update(&serde_json::to_vec(&self.progress)?);
        Ok(hasher.finalize())
    }
}

impl Progress {
    pub(super) fn fork_random(&mut self) -> Rng {
        let mut random = Rng::with_seed(self.random);
        let fork = random.fork();
        self.random = random.get_seed();
        fork
    }
}

impl From<Parameters> for Learner {
    fn from(parameters: Parameters) -> Self {
        Self { parameters, adam: Adam::default() }
    }
}

impl<B: Differentiable> Trainer<'_, B> {
    pub fn first_state(&self, start: Option<Start>) -> anyhow::Result<State> {
        let (recipe, mut random) = (self.recipe, Rng::with_seed(self.recipe.seed));
        let mut lora = || self.base.lora(recipe.lora.rank, recipe.lora.alpha as f32, &mut || random.f32() * 2.0 - 1.0);
        let mut policy = match recipe.weights {
            Weights::Lora => self.base.with_new_tokens(lora())?,
            Weights::All => self.base.all_weights()?,
        };
        let mut judge = None;
        if let Some(start) = start {
            let form = |of: &Parameters| {
                (
                    of.scale,
                    of.tokens.clone(),
                    of.arrays.iter().map(|(name, own)| (name.clone(), own.shape.clone())).collect::<Vec<_>>(),
                )
            };
            ensure!(form(&start.policy) == form(&policy), "`start_from` has another `model`, `weights` or `lora`");
            (policy, judge) = (start.policy, start.judge);
        }
        let judge = match judge.filter(|judge| self.takes_judge_on(judge.cross_encoder.as_deref())) {
            None if recipe.has_local_judge() => Some(match self.picker_to_judge()? {
                Some(picker) => self.ranks.first_then_rest(|| PickerJudge::first(&picker, recipe.seed))?,
                None => FirstJudge { parameters: lora(), cross_encoder: None },
            }),
            judge => judge,
        };
        let (judge, cross_encoder) = judge.map(|judge| (judge.parameters.into(), judge.cross_encoder)).unzip();
        let progress = Progress { random: !recipe.seed, ..Progress::default() };
        Ok(State { policy: policy.into(), judge, cross_encoder: cross_encoder.flatten(), reference: None, progress })
    }

    /// The picker that a new judge starts from; None if that is to be an adapter for the policy's model.
    fn picker_to_judge(&self) -> anyhow::Result<Option<PickerParts>> {
        let base = self.recipe.judge.base;
        let named = match (base, self.recipe.picker.as_deref()) {
            (Some(JudgeBase::Model), _) | (None, Some("none")) => return Ok(None),
            (Some(JudgeBase::Picker), Some("none")) => None,
            (_, named) => named,
        };
        let (picker, languages) = (PickerParts::of(named).map_err(anyhow::Error::msg)?, self.curriculum.languages());
        let knows_them = picker.languages.is_empty()
            || (!languages.is_empty() && languages.iter().all(|own| picker.languages.contains(own)));
        Ok((base.is_some() || knows_them).then_some(picker))
    }

    fn takes_judge_on(&self, cross_encoder: Option<&str>) -> bool {
        self.recipe.judge.base.is_none_or(|base| (base == JudgeBase::Picker) == cross_encoder.is_some())
    }

    pub fn open_judge(&mut self, state: &State) -> anyhow::Result<()> {
        ensure!(
            state.judge.is_none() || self.takes_judge_on(state.cross_encoder.as_deref()),
            "cannot resume: the run's judge has another `judge.base`; use `start_from` and another --out"
        );
        self.picker_judge = state.cross_encoder.as_deref().map(PickerJudge::open).transpose()?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn progress_is_stored_under_the_names_of_format_1() {
        let case = json!({"question": "Who?", "sets": [["Bo."]], "seed": 3});
        let stored = json!({
            "sft_steps": 2, "rl_steps": 1, "judge_updates": 0, "random": 7, "places": {"Lesson own": 8},
            "judgements": [{"case": case, "scores": [5]}], "probes": [{"case": case, "recalls": [1.0]}],
        });
        let progress: Progress = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(serde_json::to_value(&progress).unwrap(), stored);
        let key = format!("{} own", crate::training::prompted_sample::Purpose::Supervised.stored_name());
        assert_eq!(progress.cursors[&key], 8);
    }
}
