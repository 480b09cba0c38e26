//! BEACON (Milestone-Guided Policy Learning for Long-Horizon Language Agents): credit for each milestone reached.

use fastrand::Rng;

use super::{ByTurn, TermWeights, grpo, rewards};
use crate::trajectory::Trajectory;

#[derive(Clone, Copy, Debug)]
pub struct Shaping {
    pub gamma: f64,
    pub milestone_reward: f64,
}

/// `weights.turn` is the paper's lambda.
pub(super) fn beacon(group: &[Trajectory], weights: TermWeights, shaping: Shaping) -> ByTurn {
    weights.combine(&grpo(&rewards(group)), &segment_term(group, shaping))
}

/// Segment `k` is compared among the rollouts that reached milestone `k`. It is not divided by a deviation.
fn segment_term(group: &[Trajectory], Shaping { gamma, milestone_reward }: Shaping) -> ByTurn {
    let segments: Vec<_> = group.iter().map(|one| discounts(one, gamma)).collect();
    let mut peers = vec![(0.0, 0.0); segments.iter().map(Vec::len).max().unwrap_or(0)];
    for own in &segments {
        for (segment, (sum, count)) in own.iter().zip(&mut peers) {
            *sum += segment.iter().sum::<f64>() / segment.len() as f64;
            *count += 1.0;
        }
    }
    let of_turns = |(one, own): (&Trajectory, &Vec<Vec<f64>>)| {
        // The reward is multiplied in last, so that a gamma of 1 gives exactly 0.
        let finished = own.iter().zip(&peers).flat_map(|(segment, (sum, count))| {
            segment.iter().map(move |discount| milestone_reward * (discount - sum / count))
        });
        finished.chain(std::iter::repeat(0.0)).take(one.turns.len()).collect()
    };
    group.iter().zip(&segments).map(of_turns).collect()
}

/// For each segment that ends on a milestone, each turn's share of that milestone's reward. The tail is left out.
pub(super) fn discounts(one: &Trajectory, gamma: f64) -> Vec<Vec<f64>> {
    let segments = one.turns.split_inclusive(|turn| turn.milestone);
    let finished = segments.filter(|turns| turns.last().is_some_and(|last| last.milestone));
    finished.map(|turns| (0..turns.len()).rev().map(|distance| gamma.powi(distance as i32)).collect()).collect()
}

/// An ablation: each milestone is missed with this chance.
pub(super) fn drop_milestones(one: &mut Trajectory, chance: f64, random: &mut Rng) {
    one.turns.iter_mut().for_each(|turn| turn.milestone &= random.f64() >= chance);
}

/// An ablation: as many milestones, on turns drawn by chance.
pub(super) fn scatter_milestones(one: &mut Trajectory, random: &mut Rng) {
    let mut marks: Vec<bool> = one.turns.iter().map(|turn| turn.milestone).collect();
    random.shuffle(&mut marks);
    one.turns.iter_mut().zip(marks).for_each(|(turn, mark)| turn.milestone = mark);
}
