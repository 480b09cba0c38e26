//! How much better each rollout of a group, or each of its turns, did than the others.

mod beacon;
pub mod command;
mod planpo;
#[cfg(test)]
mod properties;

use fastrand::Rng;

use crate::trajectory::Trajectory;

pub use beacon::Shaping;
pub use planpo::{NormalizeOver, alpha_at};

/// Of a reward or a weight, so that no sum of squares overflows.
pub const LARGEST: f64 = 1e12;

/// For each rollout, a number for each turn.
pub type ByTurn = Vec<Vec<f64>>;

/// An algorithm with its settings.
#[derive(Clone, Copy, Debug)]
pub enum Estimator {
    Grpo,
    /// GRPO's, but never dividing by less than the deviation of a group in which one reward is off by `gap`. Else a
    /// judge's noise would get full-size advantages wherever the outcomes tie.
    FlooredGrpo {
        gap: f64,
    },
    Planpo {
        weights: TermWeights,
        among: NormalizeOver,
    },
    Beacon {
        weights: TermWeights,
        shaping: Shaping,
        drop_milestones: f64,
        random_milestones: bool,
    },
}

impl Estimator {
    /// `random` serves BEACON's ablations.
    pub fn advantages(self, group: &[Trajectory], random: &mut Rng) -> anyhow::Result<ByTurn> {
        Ok(match self {
            Self::Grpo => grpo_by_turn(group),
            Self::FlooredGrpo { gap } => {
                by_turn(standard_scores(&rewards(group), gap / (group.len() as f64).sqrt()), group)
            }
            Self::Planpo { weights, among } => {
                planpo::check(group)?;
                planpo::planpo(group, weights, among)
            }
            Self::Beacon { weights, shaping, drop_milestones, random_milestones } => {
                // The ablations change what is credited, and not what is reported.
                let mut group: Vec<_> = group.iter().map(Trajectory::without_trace).collect();
                for one in &mut group {
                    beacon::drop_milestones(one, drop_milestones, random);
                    if random_milestones {
                        beacon::scatter_milestones(one, random);
                    }
                }
                beacon::beacon(&group, weights, shaping)
            }
        })
    }
}

/// PlanPO and BEACON each add a term of the whole rollout to a term of the turn. A weight of 0 drops its term.
#[derive(Clone, Copy, Debug)]
pub struct TermWeights {
    rollout: f64,
    turn: f64,
}

impl TermWeights {
    /// `turn_alone` says which of the terms is kept, if only one is.
    pub fn new(turn: f64, turn_alone: Option<bool>) -> Self {
        match turn_alone {
            None => Self { rollout: 1.0, turn },
            Some(true) => Self { rollout: 0.0, turn },
            Some(false) => Self { rollout: 1.0, turn: 0.0 },
        }
    }

    fn combine(self, of_rollouts: &[f64], of_turns: &ByTurn) -> ByTurn {
        let add = |(whole, turns): (&f64, &Vec<f64>)| {
            turns.iter().map(|turn| self.rollout * whole + self.turn * turn).collect()
        };
        of_rollouts.iter().zip(of_turns).map(add).collect()
    }
}

/// GRPO's on the final rewards, given to every turn.
fn grpo_by_turn(group: &[Trajectory]) -> ByTurn {
    by_turn(grpo(&rewards(group)), group)
}

fn by_turn(advantages: Vec<f64>, group: &[Trajectory]) -> ByTurn {
    advantages.into_iter().zip(group).map(|(advantage, one)| vec![advantage; one.turns.len()]).collect()
}

fn rewards(group: &[Trajectory]) -> Vec<f64> {
    group.iter().map(|one| one.reward).collect()
}

/// GRPO's: standard scores, by the sample deviation.
fn grpo(rewards: &[f64]) -> Vec<f64> {
    standard_scores(rewards, 0.0)
}

fn standard_scores(rewards: &[f64], least_deviation: f64) -> Vec<f64> {
    if rewards.iter().all(|&reward| reward == rewards[0]) {
        return vec![0.0; rewards.len()];
    }
    let count = rewards.len() as f64;
    let mean = rewards.iter().sum::<f64>() / count;
    let deviation = (rewards.iter().map(|reward| (reward - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
    rewards.iter().map(|reward| (reward - mean) / (deviation.max(least_deviation) + 1e-6)).collect()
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
