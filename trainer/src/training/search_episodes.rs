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
    for (turn, step) in trajectory.turns.iter_mut().zip(&reply.steps) {
        turn.milestone =
            matches!(*step, AgentAction::Quote(quote) if ends_in_milestone(sample, &checks.spans[..=quote]));
    }
    trajectory.success = checks.is_right == Some(true) && is_grounded(sample, &checks.spans);
    trajectory.reward = if trajectory.success { SUCCESS_REWARD } else { 0.0 };
}

/// No quote is false, and they cover some gold. A guess that rests on none would be the shortest way to the reward.
pub fn is_grounded(sample: &Sample, quotes: &[Option<Span>]) -> bool {
    !quotes.contains(&None) && (sample.evidence.is_empty() || adds_gold(sample, quotes, 0))
}

/// It goes by the quotes so far, so later padding costs the success and erases no milestone.
fn ends_in_milestone(sample: &Sample, quotes: &[Option<Span>]) -> bool {
    adds_gold(sample, quotes, quotes.len() - 1)
}

/// Whether `quotes` cover a gold passage that the first `earlier` of them do not, and are picky.
fn adds_gold(sample: &Sample, quotes: &[Option<Span>], earlier: usize) -> bool {
    let [before, all] = [&quotes[..earlier], quotes].map(|quotes| quotes.iter().flatten().copied().collect::<Vec<_>>());
    let gold = sample.evidence_near(&all);
    let covered =
        |quotes: &[Span]| gold.iter().filter(|&&passage| overlap(quotes, &[passage]).recall >= COVERED).count();
    covered(&all) > covered(&before) && overlap(&all, &gold_sentences(sample, &all)).precision >= LEAST_PRECISION
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::SampleDocument;

    /// Each quote's milestone, and whether the reply is grounded. Of ten sentences of ten bytes, two are gold.
    fn reached(quotes: &[(usize, usize)]) -> (Vec<bool>, bool) {
        let span = |(start, end)| Span { document: 0, start, end };
        let text: String = ('a'..='j').map(|letter| format!("It is {letter}{letter}. ")).collect();
        let documents = vec![SampleDocument { title: None, text: text.into() }];
        let sample = Sample { documents, evidence: [(0, 9), (50, 59)].map(span).into(), ..Sample::default() };
        let quotes: Vec<_> = quotes.iter().map(|&(start, end)| (start < end).then(|| span((start, end)))).collect();
        let milestones = (1..=quotes.len()).map(|count| ends_in_milestone(&sample, &quotes[..count]));
        (milestones.collect(), is_grounded(&sample, &quotes))
    }

    #[test]
    fn a_milestone_is_a_verified_quote_of_new_gold() {
        assert_eq!(reached(&[(50, 59), (20, 29), (0, 9)]), (vec![true, false, true], true));
        assert_eq!(reached(&[(0, 9), (0, 9), (1, 8)]), (vec![true, false, false], true));
        assert_eq!(reached(&[(0, 0), (0, 3), (3, 6)]), (vec![false, false, true], false));
    }

    #[test]
    fn padding_costs_the_success_and_later_milestones_but_no_earlier_one() {
        assert_eq!(reached(&[(0, 99)]), (vec![false], false));
        assert_eq!(reached(&[(0, 9), (10, 49), (60, 99), (50, 59)]), (vec![true, false, false, false], false));
    }
}
