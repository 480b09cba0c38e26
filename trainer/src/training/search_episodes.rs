//! The reader as an environment: the milestones of its turns, and its reward.

use ear_core::{AgentAction, Reply, Span};

use super::rewards::RolloutChecks;
use super::sft_example::gold_sentences;
use crate::sample::Sample;
use crate::scoring::overlap;
use crate::trajectory::Trajectory;

/// As in the papers.
const SUCCESS_REWARD: f64 = 10.0;
/// How much of a gold passage must be quoted.
const COVERED: f64 = 0.5;
/// With less of its quoted text gold than this, a reply has only swept the gold up with the rest.
const LEAST_PRECISION: f64 = 0.25;

/// Marks the milestones of a `reply`'s trajectory, and rewards it.
pub fn reward(trajectory: &mut Trajectory, sample: &Sample, reply: &Reply, checks: &RolloutChecks) {
    let reached = milestones_in(sample, &checks.spans);
    for (turn, step) in trajectory.turns.iter_mut().zip(&reply.steps) {
        turn.milestone = matches!(*step, AgentAction::Quote(quote) if reached[quote]);
    }
    trajectory.success = checks.is_right == Some(true) && is_grounded(sample, &checks.spans);
    trajectory.reward = if trajectory.success { SUCCESS_REWARD } else { 0.0 };
}

/// No quote is false, and one is a milestone. A guess that rests on no gold would be the shortest way to the reward.
pub fn is_grounded(sample: &Sample, quotes: &[Option<Span>]) -> bool {
    !quotes.contains(&None) && (sample.evidence.is_empty() || milestones_in(sample, quotes).contains(&true))
}

fn milestones_in(sample: &Sample, quotes: &[Option<Span>]) -> Vec<bool> {
    let found: Vec<_> = quotes.iter().flatten().copied().collect();
    milestones(quotes, &sample.evidence_near(&found), &gold_sentences(sample, &found))
}

/// Whether each quote covers a `gold` passage that those before it did not. `sentences` are the gold's whole ones.
fn milestones(quotes: &[Option<Span>], gold: &[Span], sentences: &[Span]) -> Vec<bool> {
    let first = |count: usize| quotes[..count].iter().flatten().copied().collect::<Vec<_>>();
    let covered = |count| gold.iter().filter(|&&passage| overlap(&first(count), &[passage]).recall >= COVERED).count();
    let is_picky = overlap(&first(quotes.len()), sentences).precision >= LEAST_PRECISION;
    (0..quotes.len()).map(|count| is_picky && covered(count + 1) > covered(count)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reached(quotes: &[(usize, usize)]) -> Vec<bool> {
        let span = |(start, end)| Span { document: 0, start, end };
        let gold = [(0, 10), (50, 60)].map(span);
        let found = |&(start, end): &(usize, usize)| (start < end).then(|| span((start, end)));
        milestones(&quotes.iter().map(found).collect::<Vec<_>>(), &gold, &gold)
    }

    #[test]
    fn a_milestone_is_a_verified_quote_of_new_gold() {
        assert_eq!(reached(&[(50, 60), (20, 30), (0, 10)]), [true, false, true]);
        assert_eq!(reached(&[(0, 10), (0, 10), (1, 9)]), [true, false, false]);
        assert_eq!(reached(&[(0, 0), (0, 3), (3, 6)]), [false, false, true]);
    }

    #[test]
    fn quoting_everything_earns_nothing() {
        assert_eq!(reached(&[(0, 100)]), [false]);
        assert_eq!(reached(&(0..10).map(|tenth| (10 * tenth, 10 * tenth + 10)).collect::<Vec<_>>()), [false; 10]);
    }
}
