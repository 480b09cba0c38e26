//! The reader as an environment: its replies cut into turns, their milestones, and their reward.

use ear_core::{Place, Step};

use super::episodes::{Episode, Played, Turn, state_of};
use super::groups::Group;
use super::lessons::gold_sentences;
use super::rewards::Marks;
use super::rollouts::Rollout;
use crate::sample::Sample;
use crate::scoring::overlap;

/// As in the papers.
const SUCCESS_REWARD: f64 = 10.0;
/// How much of a gold passage must be quoted.
const COVERED: f64 = 0.5;
/// With less of its quoted text gold than this, a reply has only swept the gold up with the rest.
const LEAST_PRECISION: f64 = 0.25;

/// A rollout that the judge of outcomes failed on is left out.
pub fn played(Group { number, problem, rollouts, marks, .. }: Group) -> Played {
    let sample = problem.sample;
    let judged = rollouts.into_iter().zip(&marks).filter(|(_, marks)| marks.is_right.is_some());
    let episodes = judged.map(|(rollout, marks)| episode(&sample, rollout, marks)).collect();
    Played { number, task: sample.question, answers: Some(sample.answers), episodes }
}

fn episode(sample: &Sample, Rollout { draft, trace, step_ends }: Rollout, marks: &Marks) -> Episode {
    let reached = milestones(&marks.places, &sample.evidence, &gold_sentences(sample));
    let success = marks.is_right == Some(true) && is_grounded(sample, &marks.places);

    let (mut turns, mut start) = (Vec::<Turn>::new(), [0, 0]);
    let is_milestone = |step: &Step| matches!(*step, Step::Quote(quote) if reached[quote]);
    let actions = draft.steps.iter().map(|step| (sample.describe(step, &draft), is_milestone(step)));
    let ends = step_ends.into_iter().chain([[trace.scores.len(), draft.tokens]]);
    for ((action, milestone), end) in actions.chain([(format!("Answer: {}", draft.answer), false)]).zip(ends) {
        // What the reader was shown follows from what it did.
        let state = state_of(&turns.last().map(|last| (last.state, &last.action)));
        turns.push(Turn { state, action, choices: end[0] - start[0], tokens: end[1] - start[1], milestone });
        start = end;
    }
    Episode { trace, reward: if success { SUCCESS_REWARD } else { 0.0 }, success, turns }
}

/// No quote is false, and one is a milestone. A guess that rests on no gold would be the shortest way to the reward.
pub fn is_grounded(sample: &Sample, quotes: &[Option<Place>]) -> bool {
    let has_milestone = || milestones(quotes, &sample.evidence, &gold_sentences(sample)).contains(&true);
    !quotes.contains(&None) && (sample.evidence.is_empty() || has_milestone())
}

/// Whether each quote covers a `gold` passage that those before it did not. `sentences` are the gold's whole ones.
fn milestones(quotes: &[Option<Place>], gold: &[Place], sentences: &[Place]) -> Vec<bool> {
    let first = |count: usize| quotes[..count].iter().flatten().copied().collect::<Vec<_>>();
    let covered = |count| gold.iter().filter(|&&passage| overlap(&first(count), &[passage]).recall >= COVERED).count();
    let is_picky = overlap(&first(quotes.len()), sentences).precision >= LEAST_PRECISION;
    (0..quotes.len()).map(|count| is_picky && covered(count + 1) > covered(count)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reached(quotes: &[(usize, usize)]) -> Vec<bool> {
        let place = |(start, end)| Place { document: 0, start, end };
        let gold = [(0, 10), (50, 60)].map(place);
        let found = |&(start, end): &(usize, usize)| (start < end).then(|| place((start, end)));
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
