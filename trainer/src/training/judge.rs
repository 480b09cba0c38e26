//! The judge of evidence: its scores, its warm-up, and its co-evolution with the policy.

use ear_core::{Ballot, Place, sentences};
use ear_model::Differentiable;
use ear_model::training::{Choice, Sequence};
use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::lessons::{gold_sentences, key_words};
use super::problem::Problem;
use super::{Learner, Trainer, Voice, mean};
use crate::scoring::{Overlap, overlap};

/// A wrong quote in the warm-up is the one most like the question among so many, as a policy's mistakes are.
const RIVALS: usize = 6;

/// A group's evidence sets.
#[derive(Clone, Deserialize, Serialize)]
pub struct Case {
    pub question: String,
    pub sets: Vec<Vec<String>>,
    /// Of the order in which they are shown.
    pub seed: u64,
}

/// A case with the scores to learn. The judge reads all of the group, also where no score is kept.
#[derive(Clone, Deserialize, Serialize)]
pub struct Judgement {
    case: Case,
    scores: Vec<Option<u8>>,
}

/// A held-out case, with each set's recall of the gold evidence.
#[derive(Clone, Deserialize, Serialize)]
pub struct Probe {
    pub case: Case,
    pub recalls: Vec<f64>,
}

/// What a judge makes of one set.
#[derive(Clone, Copy)]
pub struct Verdict {
    /// From 1 to 5. A local judge's is its likeliest digit: the rounded mean is often one that it would never give.
    pub score: u8,
    /// What sets are ranked by.
    pub mean: f32,
}

impl From<f32> for Verdict {
    fn from(mean: f32) -> Self {
        Self { score: mean.round() as u8, mean }
    }
}

pub fn gold_score(overlap: &Overlap) -> f32 {
    1.0 + 4.0 * overlap.f1() as f32
}

/// Whether the best-scored set has the most recall, with ties shared out. None if all have the same.
pub fn picks_best(verdicts: &[Verdict], recalls: &[f64]) -> Option<f64> {
    let scores: Vec<f32> = verdicts.iter().map(|verdict| verdict.mean).collect();
    let (top, best) = (scores.iter().copied().fold(f32::MIN, f32::max), recalls.iter().copied().fold(0.0, f64::max));
    let picked = scores.iter().zip(recalls).filter(|&(&score, _)| score == top);
    mean(picked.map(|(_, &recall)| f64::from(u8::from(recall == best))))
        .filter(|_| recalls.iter().any(|&recall| recall < best))
}

impl Case {
    pub fn ballot(&self) -> Ballot {
        Ballot::new(&self.question, &self.sets, self.seed)
    }

    /// With a choice for each of `scores`: a set's number, and a score from 1 to 5.
    fn sequence(&self, voice: &Voice, scores: impl Iterator<Item = (usize, u8)>) -> Sequence {
        let ballot = self.ballot();
        let spelled = ballot.tokens(&voice.tokenizer, &voice.judge_frame);
        let choice = |(set, score): (usize, u8)| Choice {
            after: spelled.ends[ballot.set_of()[set]],
            token: spelled.digits[usize::from(score) - 1],
            among: Some(spelled.digits.into_iter().collect()),
        };
        Sequence { choices: scores.map(choice).collect(), tokens: spelled.tokens }
    }
}

impl Judgement {
    /// Keeps the high scores of right answers and the low scores of wrong ones; None if that is nothing.
    pub fn consistent(case: Case, outcomes: impl Iterator<Item = (u8, bool)>) -> Option<Self> {
        let kept = |(score, is_right)| matches!((score, is_right), (4.., true) | (..=2, false)).then_some(score);
        Some(Self { case, scores: outcomes.map(kept).collect() }).filter(|own| own.scores.iter().any(Option::is_some))
    }

    /// Makes up `count` sets from the gold sentences and others, and scores them by their overlap with the gold.
    pub fn from_gold(Problem { sample, reading, library, .. }: &Problem, count: usize, random: &mut Rng) -> Self {
        let (documents, gold) = (sample.sources(), gold_sentences(sample));
        let within = |read: &Place| {
            let (document, offset) = (read.document, read.start);
            sentences(read.text(&documents)).into_iter().map(move |at| Place {
                document,
                start: offset + at.start,
                end: offset + at.end,
            })
        };
        let read = if library.is_some() { Place::all_of(&documents) } else { reading.passages.clone() };
        let others: Vec<Place> = read.iter().flat_map(within).filter(|place| !gold.contains(place)).collect();
        let likeness =
            |place: &&Place| key_words(&sample.question).filter(|word| place.text(&documents).contains(word)).count();
        let (mut sets, mut scores) = (Vec::new(), Vec::new());
        for _ in 0..count {
            let mut set: Vec<Place> = gold.iter().copied().filter(|_| random.f64() < 0.6).collect();
            let wrong = if random.f64() < 0.9 { gold.len() - set.len() } else { 0 } + usize::from(random.f64() < 0.2);
            for _ in 0..wrong {
                let rival = (0..random.usize(1..=RIVALS)).filter_map(|_| random.choice(&others)).max_by_key(likeness);
                if let Some(&rival) = rival.filter(|rival| !set.contains(rival)) {
                    set.insert(random.usize(..=set.len()), rival);
                }
            }
            scores.push(Some(gold_score(&overlap(&set, &gold)).round() as u8));
            sets.push(set.iter().map(|place| place.text(&documents).to_owned()).collect());
        }
        Self { case: Case { question: sample.question.clone(), sets, seed: random.u64(..) }, scores }
    }
}

impl<B: Differentiable> Trainer<'_, B> {
    /// On this rank alone.
    pub(super) fn ask_judge(&mut self, judge: &Learner, cases: &[&Case]) -> anyhow::Result<Vec<Vec<Verdict>>> {
        let every_score = |case: &&Case| {
            case.sequence(self.voice, (0..case.sets.len()).flat_map(|set| (1..=5).map(move |score| (set, score))))
        };
        let sequences: Vec<_> = cases.iter().map(every_score).collect();
        self.check_ballots_fit(&sequences)?;
        let model = self.base.model(&judge.parameters)?;
        let found = self.score(&model, &sequences.iter().map(|one| vec![one]).collect::<Vec<_>>(), 1.0)?;
        anyhow::ensure!(found.iter().flatten().all(|score| !score.is_nan()), "the judge's logits are not numbers");
        let verdict = |digits: &[f32]| {
            let scored = || digits.iter().zip(1_u8..);
            let score = scored().max_by(|a, b| a.0.total_cmp(b.0)).map_or(1, |(_, score)| score);
            Verdict { score, mean: scored().map(|(log, score)| log.exp() * f32::from(score)).sum() }
        };
        Ok(found.iter().map(|scores| scores.chunks(5).map(verdict).collect()).collect())
    }

    /// One step; returns its loss.
    pub(super) fn teach_judge(
        &mut self,
        judge: &mut Learner,
        judgements: &[Judgement],
        rate: f64,
    ) -> anyhow::Result<f64> {
        let sequence = |Judgement { case, scores }: &Judgement| {
            case.sequence(self.voice, scores.iter().enumerate().filter_map(|(set, score)| Some((set, (*score)?))))
        };
        let sequences: Vec<_> = judgements.iter().map(sequence).collect();
        self.check_ballots_fit(&sequences)?;
        Ok(self.imitate(judge, &sequences.iter().map(|one| vec![one]).collect::<Vec<_>>(), rate)?[0])
    }

    /// Its best-of-N accuracy on `probes`.
    pub(super) fn probe_judge(&mut self, judge: &Learner, probes: &[Probe]) -> anyhow::Result<Option<f64>> {
        let size = |probe: &&Probe| {
            probe.case.question.len() + probe.case.sets.iter().flatten().map(String::len).sum::<usize>()
        };
        let own = self.ranks.share(probes.iter().collect(), usize::MAX, size);
        let scores = self.ask_judge(judge, &own.iter().map(|(_, probe)| &probe.case).collect::<Vec<_>>())?;
        self.ranks.mean(scores.iter().zip(own).filter_map(|(scores, (_, probe))| picks_best(scores, &probe.recalls)))
    }

    fn check_ballots_fit(&self, ballots: &[Sequence]) -> anyhow::Result<()> {
        let (longest, positions) =
            (ballots.iter().map(|one| one.tokens.len()).max().unwrap_or(0), self.voice.positions);
        anyhow::ensure!(
            longest <= positions,
            "a group's evidence takes {longest} tokens, and the judge has {positions} positions; lower `rl.max_evidence` or `rl.rollouts`"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_outcome_consistent_judgements_are_kept() {
        let case = || Case { question: String::new(), sets: Vec::new(), seed: 0 };
        let outcomes = [true, false].into_iter().flat_map(|is_right| (1..=5).map(move |score| (score, is_right)));
        let kept = Judgement::consistent(case(), outcomes).unwrap().scores;
        assert_eq!(kept, [None, None, None, Some(4), Some(5), Some(1), Some(2), None, None, None]);
        assert!(Judgement::consistent(case(), [(3, true), (5, false), (1, true)].into_iter()).is_none());
    }

    #[test]
    fn accuracy_counts_only_groups_with_a_choice_and_shares_ties() {
        assert_eq!(picks_best(&[5.0, 1.0].map(Verdict::from), &[0.5, 0.5]), None);
        assert_eq!(picks_best(&[4.0, 4.0, 1.0].map(Verdict::from), &[1.0, 0.5, 1.0]), Some(0.5));
        assert_eq!(picks_best(&[2.0, 3.0].map(Verdict::from), &[1.0, 0.0]), Some(0.0));
    }
}
