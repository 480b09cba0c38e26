//! How much better each rollout of a group, or each of its turns, did than the others.

mod beacon;
pub mod command;
mod planpo;
#[cfg(test)]
mod properties;

use std::num::NonZeroU32;

use serde::Deserialize;

/// One attempt at a task, in turns.
#[derive(Clone, Debug, Deserialize)]
struct Rollout {
    reward: f64,
    success: bool,
    turns: Vec<Turn>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
struct Turn {
    /// What the model wrote in it.
    tokens: NonZeroU32,
    /// Whether the environment saw it reach one.
    milestone: bool,
}

/// For each rollout, a number for each turn.
type ByTurn = Vec<Vec<f64>>;

/// PlanPO and BEACON each add a term of the whole rollout to a term of the turn. A weight of 0 drops its term.
#[derive(Clone, Copy, Debug)]
struct Weights {
    rollout: f64,
    turn: f64,
}

impl Weights {
    fn combine(self, of_rollouts: &[f64], of_turns: &ByTurn) -> ByTurn {
        let add = |(whole, turns): (&f64, &Vec<f64>)| {
            turns.iter().map(|turn| self.rollout * whole + self.turn * turn).collect()
        };
        of_rollouts.iter().zip(of_turns).map(add).collect()
    }
}

/// GRPO's on the final rewards, given to every turn.
fn grpo_by_turn(group: &[Rollout]) -> ByTurn {
    grpo(&rewards(group)).into_iter().zip(group).map(|(advantage, one)| vec![advantage; one.turns.len()]).collect()
}

fn rewards(group: &[Rollout]) -> Vec<f64> {
    group.iter().map(|one| one.reward).collect()
}

/// GRPO's: standard scores, by the sample deviation.
pub fn grpo(rewards: &[f64]) -> Vec<f64> {
    if rewards.iter().all(|&reward| reward == rewards[0]) {
        return vec![0.0; rewards.len()];
    }
    let count = rewards.len() as f64;
    let mean = rewards.iter().sum::<f64>() / count;
    let deviation = (rewards.iter().map(|reward| (reward - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
    rewards.iter().map(|reward| (reward - mean) / (deviation + 1e-6)).collect()
}

#[cfg(test)]
mod tests {
    use super::grpo;

    #[test]
    fn scores_are_standard_and_no_spread_gives_nothing() {
        assert!(grpo(&[1.0, 0.0, 0.0, 0.0]).iter().zip([1.5, -0.5, -0.5, -0.5]).all(|(a, b)| (a - b).abs() < 1e-5));
        assert_eq!((grpo(&[0.1; 6]), grpo(&[0.7]), grpo(&[])), (vec![0.0; 6], vec![0.0], vec![]));
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let rewards: Vec<f64> = (0..random.usize(2..10)).map(|_| random.f64()).collect();
            let (plain, moved) = (grpo(&rewards), grpo(&rewards.iter().map(|r| 3.0 * r + 5.0).collect::<Vec<_>>()));
            assert!(
                plain.iter().sum::<f64>().abs() < 1e-9 && plain.iter().zip(moved).all(|(a, b)| (a - b).abs() < 1e-2)
            );
        }
    }
}
