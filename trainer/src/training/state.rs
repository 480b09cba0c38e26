//! All that changes during a run, and so all that a checkpoint holds.

use std::collections::BTreeMap;

use anyhow::ensure;
use ear_model::Differentiable;
use ear_model::training::Parameters;
use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::judge::{JudgeEvalCase, Judgement};
use super::{Adam, Trainer};
use crate::recipe::Weights;

#[derive(Clone, Debug, PartialEq)]
pub struct Learner {
    pub parameters: Parameters,
    pub adam: Adam,
}

/// Weights that were trained before the run.
pub struct Start {
    pub policy: Parameters,
    pub judge: Option<Parameters>,
}

pub struct State {
    pub policy: Learner,
    pub judge: Option<Learner>,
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
        let mut judge = recipe.has_local_judge().then(lora);
        if let Some(start) = start {
            let form = |of: &Parameters| {
                (
                    of.scale,
                    of.tokens.clone(),
                    of.arrays.iter().map(|(name, own)| (name.clone(), own.shape.clone())).collect::<Vec<_>>(),
                )
            };
            ensure!(form(&start.policy) == form(&policy), "`start_from` has another `model`, `weights` or `lora`");
            (policy, judge) = (start.policy, start.judge.or(judge));
        }
        let progress = Progress { random: !recipe.seed, ..Progress::default() };
        Ok(State { policy: policy.into(), judge: judge.map(Learner::from), reference: None, progress })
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
