//! PlanPO (Liang et al., arXiv 2608.17289): of two successes, the one with fewer and shorter turns is better.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::{ByTurn, TermWeights, grpo};
use crate::trajectory::{Trajectory, Turn};

/// The rollouts that the episode term is normalised over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NormalizeOver {
    /// As in the paper's equation 3
    All,
    /// Failures get 0, and so does a lone success
    Successes,
}

/// A success with no gain would rank below every failure, and the slower the better.
pub(super) fn check(group: &[Trajectory]) -> anyhow::Result<()> {
    match group.iter().position(|one| one.success && one.reward <= 0.0) {
        Some(at) => {
            anyhow::bail!("rollouts[{at}].reward: PlanPO needs a success to earn more than 0, not {}", group[at].reward)
        }
        None => Ok(()),
    }
}

/// `weights.turn` is the paper's alpha.
pub(super) fn planpo(group: &[Trajectory], weights: TermWeights, among: NormalizeOver) -> ByTurn {
    weights.combine(&episode_term(group, among), &turn_term(group))
}

/// Falls linearly from `first` to `last` as `progress` goes from 0 to 1.
pub fn alpha_at(progress: f64, [first, last]: [f64; 2]) -> f64 {
    first + (last - first) * progress
}

/// Length counts only on success, so giving up early never pays.
fn episode_term(group: &[Trajectory], among: NormalizeOver) -> Vec<f64> {
    let counts = |one: &Trajectory| one.success || among == NormalizeOver::All;
    let score = |one: &Trajectory| if one.success { one.reward / one.turns.len() as f64 } else { 0.0 };
    let mut found = grpo(&group.iter().filter(|one| counts(one)).map(score).collect::<Vec<_>>()).into_iter();
    group.iter().map(|one| counts(one).then(|| found.next()).flatten().unwrap_or(0.0)).collect()
}

/// Over all turns of all successes, as the paper's prose has it; its equations compare turns of one index.
fn turn_term(group: &[Trajectory]) -> ByTurn {
    let score = |one: &Trajectory, turn: &Turn| one.reward / f64::from(turn.tokens.get());
    let scores = group.iter().filter(|one| one.success).flat_map(|one| one.turns.iter().map(|turn| score(one, turn)));
    let mut found = grpo(&scores.collect::<Vec<_>>()).into_iter();
    let of_turns = |one: &Trajectory| match one.success {
        true => found.by_ref().take(one.turns.len()).collect(),
        false => vec![0.0; one.turns.len()],
    };
    group.iter().map(of_turns).collect()
}
