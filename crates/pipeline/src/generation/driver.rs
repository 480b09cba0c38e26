//! Drives the decoder with an engine's logits or tokens, and tells the observer what is there to stay.

use std::time::Instant;

use ear_core::{Decoder, Event, Stage, TokenId, Truncation};
use ear_engine::Driver;

use super::branch::Branch;
use super::guard::QuoteGuard;
use super::resume_point::{Move, ReplyStats, ResumePoint};
use super::sampler::{EvidenceSampler, Sampling};
use super::{Generation, Observer};
use crate::PipelineError;

pub struct AnswerDriver<'a> {
    branch: Branch<'a>,
    /// Until the evidence stage begins, if it is to be sampled.
    sampling: Option<Sampling<'a>>,
    /// While it is being sampled.
    sampler: Option<EvidenceSampler<'a>>,
    /// Only for an engine that draws its own tokens.
    guard: Option<QuoteGuard<'a>>,
    /// Whether the guard has just taken a quote back.
    went_back: bool,
    observer: &'a mut dyn Observer,
    /// The plan's fingerprint.
    plan: String,
    read_at: Option<Instant>,
    stats: ReplyStats,
}

impl<'a> AnswerDriver<'a> {
    /// `decoder` stands at `start`.
    pub fn new(
        decoder: Decoder<'a>,
        start: ResumePoint,
        sampling: Option<Sampling<'a>>,
        guard: Option<QuoteGuard<'a>>,
        observer: &'a mut dyn Observer,
    ) -> Self {
        let ResumePoint { plan, moves, retried_quotes, stats, .. } = start;
        let branch = Branch { decoder, tokens: Vec::new(), moves, retried_quotes };
        Self { branch, sampling, sampler: None, guard, went_back: false, observer, plan, read_at: None, stats }
    }

    pub fn finish(mut self, cached_tokens: usize, resumed_tokens: usize) -> Generation {
        self.tell_events();
        let reply = self.branch.decoder.into_reply();
        Generation {
            tokens: reply.tokens + self.stats.discarded_tokens,
            reply,
            cached_tokens,
            resumed_tokens,
            retried_quotes: self.branch.retried_quotes,
            dropped_quote: self.branch.moves.contains(&Move::EndEvidence),
            read_at: self.read_at.unwrap_or_else(Instant::now),
            judge_failure: self.stats.judge_failure.map(PipelineError::Judge),
        }
    }

    /// Returns whether they close a step, a quote or a stage.
    fn tell_events(&mut self) -> bool {
        let events = self.branch.decoder.take_events();
        let closes = events.iter().any(|event| !matches!(event, Event::Delta(..)));
        events.into_iter().for_each(|event| self.observer.on_event(event));
        closes
    }

    fn tell_resume_point(&mut self) {
        self.observer.on_resume_point(ResumePoint {
            plan: self.plan.clone(),
            moves: self.branch.moves.clone(),
            random: self.branch.decoder.sampling().1,
            retried_quotes: self.branch.retried_quotes,
            stats: self.stats.clone(),
        });
    }

    fn tell(&mut self) {
        if self.tell_events() || self.branch.decoder.is_done() {
            self.tell_resume_point();
        }
    }

    fn go_back(&mut self, earlier: Option<Branch<'a>>) -> bool {
        if let Some(earlier) = earlier {
            self.stats.discarded_tokens += self.branch.tokens.len().saturating_sub(earlier.tokens.len());
            (self.branch, self.went_back) = (earlier, true);
        }
        self.went_back
    }

    fn rest_of_request(&self) -> Option<Vec<TokenId>> {
        (!self.branch.decoder.is_done()).then(|| self.branch.tokens.clone())
    }
}

impl Driver for AnswerDriver<'_> {
    fn is_cancelled(&self) -> bool {
        self.observer.is_cancelled()
    }

    fn is_background(&self) -> bool {
        self.observer.is_background()
    }

    fn on_read(&mut self, tokens: usize) {
        self.observer.on_read(tokens);
    }

    fn next_tokens(&mut self, logits: &[f32]) -> Vec<TokenId> {
        if self.read_at.is_none() {
            self.read_at = Some(Instant::now());
            self.tell_events();
            // A resume point that was resumed from is no news.
            if self.branch.moves.is_empty() {
                self.tell_resume_point();
            }
        }
        if self.branch.decoder.is_done() {
            return Vec::new();
        }
        if let Some(sampling) = self.sampling.take_if(|_| self.branch.is_in(Stage::Evidence)) {
            self.sampler =
                Some(EvidenceSampler::new(sampling, self.branch.clone(), self.guard.is_none().then_some(logits)));
        }
        self.guard.iter_mut().for_each(|guard| guard.watch(&self.branch));
        let tokens = self.branch.step(logits);
        let earlier = self.guard.as_mut().and_then(|guard| guard.check(&self.branch));
        if self.go_back(earlier) {
            return Vec::new();
        }
        let goes_on = if self.sampler.is_some() {
            // A sample's events wait in its decoder until it is picked.
            self.branch.is_in(Stage::Evidence)
        } else {
            self.tell();
            !self.branch.decoder.is_done()
        };
        if goes_on { tokens } else { Vec::new() }
    }

    fn guess(&self) -> Vec<TokenId> {
        self.branch.decoder.guess()
    }

    fn start_over(&mut self) -> Option<Vec<TokenId>> {
        if std::mem::take(&mut self.went_back) {
            if self.sampler.is_none() {
                self.tell();
                return self.rest_of_request();
            } else if self.branch.is_in(Stage::Evidence) {
                return self.rest_of_request();
            }
        }
        if let Some(next) = self.sampler.as_mut()?.add(self.branch.clone()) {
            self.branch = next;
        } else {
            let pick = self.sampler.take()?.pick(&|| self.observer.is_cancelled());
            self.branch = pick.branch;
            self.stats.discarded_tokens += pick.discarded;
            self.stats.judge_failure = pick.failure.map(|failure| match failure {
                PipelineError::Judge(cause) => cause,
                other => other.to_string(),
            });
            self.tell_events();
            // A judge that was interrupted is asked again by whoever resumes.
            if self.stats.judge_failure.is_none() || !self.observer.is_cancelled() {
                self.tell_resume_point();
            }
        }
        self.rest_of_request()
    }

    fn sampling(&self) -> (f32, u64) {
        let (temperature, seed) = self.branch.decoder.sampling();
        (temperature.max(self.guard.as_ref().map_or(0.0, |guard| guard.least_temperature(&self.branch))), seed)
    }

    fn truncation(&self) -> Truncation {
        self.branch.decoder.truncation()
    }

    fn allowed(&self) -> Option<Vec<TokenId>> {
        (!self.branch.decoder.is_done()).then(|| self.branch.decoder.allowed().iter().collect())
    }

    fn on_dead_end(&mut self) -> bool {
        let earlier = self.guard.as_mut().and_then(|guard| {
            guard.watch(&self.branch);
            guard.take_back()
        });
        self.go_back(earlier)
    }
}
