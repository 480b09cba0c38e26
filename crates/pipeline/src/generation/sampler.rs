//! Tree-structured evidence sampling: one analysis, several evidence sets, and the rest from the best.
//!
//! The sets are written one after another, each from the same place in the generation's one KV.

use ear_core::{Document, FinishReason, JudgePrompt, Stage, Verifier};

use super::branch::Branch;
use super::shortlist::{Candidate, shortlist};
use crate::judge::Judge;
use crate::{PipelineError, Question};

/// The temperature of training, at which the judge has seen sets. A request may ask for more.
const SAMPLING_TEMPERATURE: f32 = 1.0;

pub struct Sampling<'a> {
    pub question: &'a Question,
    pub documents: &'a [Document<'a>],
    pub judge: &'a Judge,
}

pub struct EvidenceSampler<'a> {
    sampling: Sampling<'a>,
    /// At the start of the evidence stage, and the logits there, if the engine has any.
    root: Branch<'a>,
    logits: Option<Vec<f32>>,
    seeds: fastrand::Rng,
    /// The first is what a reply without sampling would hold.
    samples: Vec<Branch<'a>>,
}

pub struct Pick<'a> {
    pub branch: Branch<'a>,
    /// Tokens of the other samples.
    pub discarded: usize,
    pub failure: Option<PipelineError>,
}

impl<'a> EvidenceSampler<'a> {
    pub fn new(sampling: Sampling<'a>, root: Branch<'a>, logits: Option<&[f32]>) -> Self {
        let seeds = fastrand::Rng::with_seed(sampling.question.seed);
        Self { sampling, root, logits: logits.map(Vec::from), seeds, samples: Vec::new() }
    }

    /// Takes a finished sample. Returns the start of the next that needs the model, if any does.
    pub fn add(&mut self, sample: Branch<'a>) -> Option<Branch<'a>> {
        self.samples.push(sample);
        let question = self.sampling.question;
        while self.samples.len() < question.samples {
            let mut branch = self.root.clone();
            branch.decoder.set_sampling(question.temperature.max(SAMPLING_TEMPERATURE), self.seeds.u64(..));
            if let Some(logits) = &self.logits {
                branch.step(logits);
            }
            if branch.is_in(Stage::Evidence) {
                return Some(branch);
            }
            self.samples.push(branch);
        }
        None
    }

    /// If the judge fails, the first sample that it would have been shown is taken.
    pub fn pick(mut self, is_cancelled: &dyn Fn() -> bool) -> Pick<'a> {
        let Sampling { question, documents, judge } = self.sampling;
        let verifier = Verifier::new(documents);
        let mut candidates: Vec<_> =
            self.samples.iter().map(|sample| candidate(sample, documents, &verifier)).collect();
        let listed = shortlist(&candidates);
        let sets: Vec<_> = listed.iter().map(|&sample| std::mem::take(&mut candidates[sample].quotes)).collect();
        let judge_prompt = JudgePrompt::new(&question.text, &sets, question.seed);
        let scores = if judge_prompt.shown() > 1 { judge.scores(&judge_prompt, is_cancelled) } else { Ok(vec![0.0]) };
        let best = scores.as_ref().ok().and_then(|scores| {
            let score = |member: usize| scores[judge_prompt.set_of()[member]];
            (0..listed.len()).reduce(|best, next| if score(next) > score(best) { next } else { best })
        });

        let chosen = listed[best.unwrap_or(0)];
        let mut branch = self.samples.swap_remove(chosen);
        if chosen > 0 {
            branch.decoder.set_sampling(question.temperature, self.seeds.u64(..));
        }
        let written = |branch: &Branch| branch.decoder.reply().tokens;
        let discarded = self.samples.iter().map(|other| written(other) - written(&self.root)).sum();
        Pick { branch, discarded, failure: scores.err() }
    }
}

fn candidate(sample: &Branch, documents: &[Document], verifier: &Verifier) -> Candidate {
    let reply = sample.decoder.reply();
    let mut candidate =
        Candidate { quotes: Vec::new(), is_verified: true, abstains: reply.finish_reason == FinishReason::NoEvidence };
    for quote in &reply.quotes {
        let (text, claimed) = quote.claim(documents);
        let span = verifier.verify(text, claimed).span;
        candidate.is_verified &= span.is_some();
        candidate.quotes.push(span.map_or(text, |span| span.text(documents)).to_owned());
    }
    candidate
}
