//! The policy's clipped update, whatever gave the advantages.

use ear_model::Differentiable;
use serde_json::json;

use super::surrogate::{Sampled, term};
use super::{Metrics, State, Trainer, mean, metrics};
use crate::trajectory::{Trajectory, TrajectoryGroup};

impl<B: Differentiable> Trainer<'_, B> {
    /// The loss is the mean over all of a mini-batch's choices, however it is split among ranks and into passes.
    pub(super) fn update_policy(&mut self, state: &mut State, groups: &[TrajectoryGroup]) -> anyhow::Result<Metrics> {
        let (rl, ranks) = (&self.recipe.rl, self.ranks);
        let (mut steps, mut gaps, mut clips) = (Vec::new(), Vec::new(), Vec::new());
        for mini_batch in 0..rl.batch.div_ceil(rl.mini_batch) {
            let own = || groups.iter().filter(|group| group.number / rl.mini_batch == mini_batch);
            let choices = own().flat_map(|group| &group.trajectories).map(|one| one.trace.scores.len());
            let share = (ranks.total(choices.sum())? as f32).recip();
            let used: Vec<_> = own().filter(|group| group.teaches()).collect();
            if ranks.total(used.len())? == 0 {
                continue;
            }
            let bundles: Vec<_> = used.iter().map(|group| group.sequences()).collect();
            let by_choice =
                |group: &&TrajectoryGroup| group.trajectories.iter().map(Trajectory::advantages_by_choice).collect();
            let advantages: Vec<Vec<_>> = used.iter().map(by_choice).collect();
            let mut references = Vec::new();
            if let Some(reference) = &state.reference {
                let model = self.base.model(reference)?;
                let mut scores = self.score(&model, &bundles, rl.temperature)?.into_iter();
                references =
                    bundles.iter().map(|bundle| scores.by_ref().take(bundle.len()).collect::<Vec<_>>()).collect();
            }
            let is_first = steps.is_empty();
            let mut part = |[bundle, sequence, choice]: [usize; 3], now: f32| {
                let advantage = advantages[bundle][sequence][choice];
                let then = used[bundle].trajectories[sequence].trace.scores[choice];
                let reference = references.get(bundle).map(|scores| scores[sequence][choice]);
                let term = term(rl, Sampled { advantage, then, reference }, now);
                // Later, the policy has moved as well.
                gaps.extend(is_first.then_some(f64::from((now - then).abs())));
                clips.push(f64::from(u8::from(term.is_clipped)));
                [term.loss * share, term.grad * share]
            };
            steps.push(self.descend(&mut state.policy, &bundles, [rl.learning_rate, rl.temperature], &mut part)?);
        }
        Ok(metrics(json!({
            "loss": mean(steps.iter().map(|step| step[0])).unwrap_or(0.0),
            "gradient_norm": mean(steps.iter().map(|step| step[1])),
            // The gap is between the sampler's log-probabilities and the trainer's.
            "sampler_gap": ranks.mean(gaps)?, "clipped_share": ranks.mean(clips)?,
            "groups_skipped": ranks.total(groups.iter().filter(|group| !group.teaches()).count())?,
        })))
    }
}
