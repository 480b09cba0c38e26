//! The judge of evidence: its scores, its warm-up, and its co-evolution with the policy.

use anyhow::Context;
use ear_core::{JudgePrompt, Span, sentences};
use ear_model::Differentiable;
use ear_model::training::{Choice, TrainingSequence};
use fastrand::Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::prompted_sample::PromptedSample;
use super::sft_example::{gold_sentences, key_words};
use super::{Learner, PromptFormat, Trainer};
use crate::sample::meet;
use crate::scoring::{Overlap, overlap};

/// A wrong quote in the warm-up is the one most like the question among so many, as a policy's mistakes are.
const RIVALS: usize = 6;

/// A group's evidence sets.
#[derive(Clone, Deserialize, Serialize)]
pub struct JudgeInput {
    pub question: String,
    pub sets: Vec<Vec<String>>,
    /// Of the order in which they are shown.
    pub seed: u64,
}

/// An input with the scores to learn. The judge reads all of the group, also where no score is kept.
#[derive(Clone, Deserialize, Serialize)]
pub struct Judgement {
    #[serde(rename = "case")]
    pub input: JudgeInput,
    pub scores: Vec<Option<u8>>,
}

/// What a judge makes of one set.
#[derive(Clone, Copy)]
pub struct JudgeScore {
    /// From 1 to 5. A language model's is its likeliest digit: the rounded mean is often one that it would never give.
    pub score: u8,
    /// What sets are ranked by.
    pub mean: f32,
}

impl From<f32> for JudgeScore {
    fn from(mean: f32) -> Self {
        Self { score: mean.round() as u8, mean }
    }
}

pub fn gold_score(overlap: &Overlap) -> f32 {
    1.0 + 4.0 * overlap.f1() as f32
}

impl JudgeInput {
    /// Of its quotes: what the ranks share out.
    pub fn bytes(&self) -> usize {
        self.sets.iter().flatten().map(String::len).sum()
    }

    pub fn prompt(&self) -> JudgePrompt {
        JudgePrompt::new(&self.question, &self.sets, self.seed)
    }

    /// With a choice for each of `scores`: a set's number, and a score from 1 to 5.
    fn sequence(&self, prompt_format: &PromptFormat, scores: impl Iterator<Item = (usize, u8)>) -> TrainingSequence {
        let prompt = self.prompt();
        let spelled = prompt.tokens(&prompt_format.planner.tokenizer, &prompt_format.judge_frame);
        let choice = |(set, score): (usize, u8)| Choice {
            after: spelled.ends[prompt.set_of()[set]],
            token: spelled.digits[usize::from(score) - 1],
            among: Some(spelled.digits.into_iter().collect()),
        };
        TrainingSequence { choices: scores.map(choice).collect(), tokens: spelled.tokens }
    }
}

impl Judgement {
    /// Keeps the high scores of right answers and the low scores of wrong ones; None if that is nothing.
    pub fn consistent(input: JudgeInput, outcomes: impl Iterator<Item = (u8, bool)>) -> Option<Self> {
        let kept = |(score, is_right)| matches!((score, is_right), (4.., true) | (..=2, false)).then_some(score);
        Some(Self { input, scores: outcomes.map(kept).collect() }).filter(|own| own.scores.iter().any(Option::is_some))
    }

    /// Makes up `count` sets from the gold sentences and others, and scores them by their overlap with the gold.
    /// Where any of the evidence will do, the first `most` sentences that were read stand for it.
    pub fn from_gold(prompted: &PromptedSample, count: usize, most: usize, random: &mut Rng) -> Self {
        let (sample, read) = (&prompted.sample, prompted.readable());
        let (documents, mut gold, every_place) = (sample.sources(), gold_sentences(sample, &read), sample.gold_spans());
        gold.retain(|&gold| read.iter().any(|read| read.holds(gold)));
        gold.truncate(if sample.any_evidence_suffices { most } else { usize::MAX });
        let within = |read: &Span| {
            let (document, offset) = (read.document, read.start);
            sentences(read.text(&documents)).into_iter().map(move |at| Span {
                document,
                start: offset + at.start,
                end: offset + at.end,
            })
        };
        let is_other = |&span: &Span| !every_place.iter().chain(&gold).any(|&gold| meet(gold, span));
        let others: Vec<Span> = read.iter().flat_map(within).filter(is_other).collect();
        let likeness =
            |span: &&Span| key_words(&sample.question).filter(|word| span.text(&documents).contains(word)).count();
        let (mut sets, mut scores) = (Vec::new(), Vec::new());
        for _ in 0..count {
            let mut set: Vec<Span> = gold.iter().copied().filter(|_| random.f64() < 0.6).collect();
            let wrong = if random.f64() < 0.9 { gold.len() - set.len() } else { 0 } + usize::from(random.f64() < 0.2);
            for _ in 0..wrong {
                let rival = (0..random.usize(1..=RIVALS)).filter_map(|_| random.choice(&others)).max_by_key(likeness);
                if let Some(&rival) = rival.filter(|rival| !set.contains(rival)) {
                    set.insert(random.usize(..=set.len()), rival);
                }
            }
            scores.push(Some(gold_score(&overlap(&set, &gold)).round() as u8));
            sets.push(set.iter().map(|span| span.text(&documents).to_owned()).collect());
        }
        Self { input: JudgeInput { question: sample.question.clone(), sets, seed: random.u64(..) }, scores }
    }
}

impl<B: Differentiable> Trainer<'_, B> {
    /// The scores for each input, on this rank alone; None where a remote judge failed.
    pub(super) fn ask_judge(
        &mut self,
        judge: Option<&Learner>,
        inputs: &[&JudgeInput],
    ) -> anyhow::Result<Vec<Option<Vec<JudgeScore>>>> {
        let Some(remote) = &self.remote_judge else {
            let scores = self.ask_local_judge(judge.context("the run has no judge")?, inputs)?;
            return Ok(scores.into_iter().map(Some).collect());
        };
        let ask = |input: &&JudgeInput| {
            let prompt = input.prompt();
            let scores = remote.scores(&prompt, &|| false);
            let scores = scores.inspect_err(|error| eprintln!("warning: a group is left out: {error}")).ok()?;
            Some(prompt.set_of().iter().map(|&set| scores[set].into()).collect())
        };
        Ok(inputs.par_iter().map(ask).collect())
    }

    fn ask_local_judge(&mut self, judge: &Learner, inputs: &[&JudgeInput]) -> anyhow::Result<Vec<Vec<JudgeScore>>> {
        if let Some(picker) = &self.picker_judge {
            return picker.scores(&judge.parameters, inputs);
        }
        let every_score = |input: &&JudgeInput| {
            input.sequence(
                self.prompt_format,
                (0..input.sets.len()).flat_map(|set| (1..=5).map(move |score| (set, score))),
            )
        };
        let sequences: Vec<_> = inputs.iter().map(every_score).collect();
        self.check_prompts_fit(&sequences)?;
        let model = self.base.model(&judge.parameters)?;
        let found = self.score(&model, &sequences.iter().map(|one| vec![one]).collect::<Vec<_>>(), 1.0)?;
        anyhow::ensure!(found.iter().flatten().all(|score| !score.is_nan()), "the judge's logits are not numbers");
        let judge_score = |digits: &[f32]| {
            let scored = || digits.iter().zip(1_u8..);
            let score = scored().max_by(|a, b| a.0.total_cmp(b.0)).map_or(1, |(_, score)| score);
            JudgeScore { score, mean: scored().map(|(log, score)| log.exp() * f32::from(score)).sum() }
        };
        Ok(found.iter().map(|scores| scores.chunks(5).map(judge_score).collect()).collect())
    }

    /// One step; returns its loss.
    pub(super) fn teach_judge(
        &mut self,
        judge: &mut Learner,
        judgements: &[Judgement],
        rate: f64,
    ) -> anyhow::Result<f64> {
        if let Some(picker) = &self.picker_judge {
            return picker.teach(judge, judgements, rate, self.ranks);
        }
        let sequence = |Judgement { input, scores }: &Judgement| {
            input.sequence(
                self.prompt_format,
                scores.iter().enumerate().filter_map(|(set, score)| Some((set, (*score)?))),
            )
        };
        let sequences: Vec<_> = judgements.iter().map(sequence).collect();
        self.check_prompts_fit(&sequences)?;
        Ok(self.imitate(judge, &sequences.iter().map(|one| vec![one]).collect::<Vec<_>>(), rate)?[0])
    }

    fn check_prompts_fit(&self, prompts: &[TrainingSequence]) -> anyhow::Result<()> {
        let (longest, positions) =
            (prompts.iter().map(|one| one.tokens.len()).max().unwrap_or(0), self.prompt_format.planner.context);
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
        let input = || JudgeInput { question: String::new(), sets: Vec::new(), seed: 0 };
        let outcomes = [true, false].into_iter().flat_map(|is_right| (1..=5).map(move |score| (score, is_right)));
        let kept = Judgement::consistent(input(), outcomes).unwrap().scores;
        assert_eq!(kept, [None, None, None, Some(4), Some(5), Some(1), Some(2), None, None, None]);
        assert!(Judgement::consistent(input(), [(3, true), (5, false), (1, true)].into_iter()).is_none());
    }
}
