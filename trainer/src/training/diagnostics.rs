//! What a step in turns reports, with BEACON's diagnostics under every algorithm.

use std::collections::BTreeMap;

use anyhow::ensure;
use ear_model::Differentiable;
use serde_json::json;

use super::{Metrics, Trainer, metrics};
use crate::recipe::Algorithm;
use crate::trajectory::{Trajectory, TrajectoryGroup, Turn};

impl<B: Differentiable> Trainer<'_, B> {
    pub(super) fn diagnose(&self, groups: &[TrajectoryGroup]) -> anyhow::Result<Metrics> {
        let (rl, ranks) = (&self.recipe.rl, self.ranks);
        let episodes = || groups.iter().flat_map(|group| &group.trajectories);
        let counted = ranks.total(episodes().count())?;
        ensure!(counted > 0, "every rollout of the step was left out; the warnings above say why");

        let mean = |of: &dyn Fn(&Trajectory) -> f64| ranks.mean(episodes().map(of));
        let share = |is: &dyn Fn(&Trajectory) -> bool| mean(&|episode| f64::from(is(episode)));
        let turns = || groups.iter().flat_map(TrajectoryGroup::turns);
        let size =
            |milestone| ranks.mean(turns().filter(|turn| turn.milestone == milestone).map(|turn| turn.advantage.abs()));
        let concentration =
            size(true)?.zip(size(false)?.filter(|&others| others > 0.0)).map(|(own, others)| own / others);
        let contradictions =
            groups.iter().flat_map(|group| contradictions(group.trajectories.iter().map(|one| one.turns.as_slice())));
        let earns = |one: &Trajectory| one.reward > 0.0 || (rl.algorithm == Algorithm::Beacon && one.milestones() > 0);
        Ok(metrics(json!({
            "reward": mean(&|one| one.reward)?,
            "success_share": share(&|one| one.success)?,
            "partial_share": share(&|one| !one.success && one.milestones() > 0)?,
            "failure_share": share(&|one| !one.success && one.milestones() == 0)?,
            "mean_milestones": mean(&|one| one.milestones() as f64)?,
            "mean_turns": mean(&|one| one.turns.len() as f64)?,
            "turn_tokens": ranks.mean(turns().map(|turn| f64::from(turn.tokens.get())))?,
            "sample_utilisation": share(&earns)?,
            "contradictory_actions": ranks.mean(contradictions.map(f64::from))?,
            // The mean size of the advantage on milestone turns, over that on the others.
            "credit_concentration": concentration,
            "rollouts_left_out": rl.batch * rl.rollouts - counted,
        })))
    }
}

/// For each action that several rollouts took in one state, whether one was pushed toward it and another away.
fn contradictions<'a>(rollouts: impl Iterator<Item = &'a [Turn]>) -> Vec<bool> {
    let mut takers = BTreeMap::<_, Vec<(usize, f64)>>::new();
    for (rollout, turns) in rollouts.enumerate() {
        for turn in turns {
            takers.entry((turn.state, &turn.action)).or_default().push((rollout, turn.advantage));
        }
    }
    let is_shared = |all: &Vec<(usize, f64)>| all.iter().any(|&(rollout, _)| rollout != all[0].0);
    let is_split = |all: Vec<(usize, f64)>| {
        all.iter().any(|&(one, up)| up > 0.0 && all.iter().any(|&(other, down)| other != one && down < 0.0))
    };
    takers.into_values().filter(is_shared).map(is_split).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_action_that_rollouts_share_in_one_state_can_contradict() {
        let turns = |moves: [(u64, &str, f64); 3]| {
            moves.map(|(state, action, advantage)| Turn { advantage, ..Turn::new(state, action.into(), 1, 1) })
        };
        let rollouts = [
            turns([(0, "a", 1.0), (1, "b", 1.0), (2, "c", 1.0)]),
            turns([(0, "a", -1.0), (1, "b", 0.0), (3, "c", -1.0)]),
        ];
        assert_eq!(contradictions(rollouts.iter().map(|own| &own[..])), [true, false]);
    }
}
