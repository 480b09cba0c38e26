//! Drives the decoder with an engine's logits, and tells the observer what is there to stay.

use std::time::Instant;

use ear_core::{Decoder, Event, Stage, TokenId};

use super::branch::Branch;
use super::milestone::{Detours, Milestone};
use super::tree::{Sampling, Tree};
use super::{Observer, Written};
use crate::{Driver, EngineError};

pub struct Writer<'a> {
    branch: Branch<'a>,
    /// Until the evidence stage begins, if it is to be sampled.
    sampling: Option<Sampling<'a>>,
    /// While it is being sampled.
    tree: Option<Tree<'a>>,
    observer: &'a mut dyn Observer,
    /// The plan's fingerprint.
    plan: String,
    read_at: Option<Instant>,
    detours: Detours,
}

impl<'a> Writer<'a> {
    /// `decoder` stands at `start`.
    pub fn new(
        decoder: Decoder<'a>,
        start: Milestone,
        sampling: Option<Sampling<'a>>,
        observer: &'a mut dyn Observer,
    ) -> Self {
        let Milestone { plan, moves, detours, .. } = start;
        let branch = Branch { decoder, tokens: Vec::new(), moves };
        Self { branch, sampling, tree: None, observer, plan, read_at: None, detours }
    }

    pub fn finish(mut self, cached_tokens: usize, resumed_tokens: usize) -> Written {
        self.tell_events();
        let draft = self.branch.decoder.into_draft();
        Written {
            tokens: draft.tokens + self.detours.discarded_tokens,
            draft,
            cached_tokens,
            resumed_tokens,
            read_at: self.read_at.unwrap_or_else(Instant::now),
            judge_failure: self.detours.judge_failure.map(EngineError::Judge),
        }
    }

    /// Returns whether they close a quote or a stage.
    fn tell_events(&mut self) -> bool {
        let events = self.branch.decoder.take_events();
        let closes = events.iter().any(|event| !matches!(event, Event::Delta(..)));
        events.into_iter().for_each(|event| self.observer.on_event(event));
        closes
    }

    fn tell_milestone(&mut self) {
        self.observer.on_milestone(Milestone {
            plan: self.plan.clone(),
            moves: self.branch.moves.clone(),
            random: self.branch.decoder.random_state(),
            detours: self.detours.clone(),
        });
    }

    fn tell(&mut self) {
        if self.tell_events() || self.branch.decoder.is_done() {
            self.tell_milestone();
        }
    }
}

impl Driver for Writer<'_> {
    fn is_cancelled(&self) -> bool {
        self.observer.is_cancelled()
    }

    fn on_read(&mut self, tokens: usize) {
        self.observer.on_read(tokens);
    }

    fn next_tokens(&mut self, logits: &[f32]) -> Vec<TokenId> {
        if self.read_at.is_none() {
            self.read_at = Some(Instant::now());
            self.tell_events();
            // A milestone that was resumed from is no news.
            if self.branch.moves.is_empty() {
                self.tell_milestone();
            }
        }
        if self.branch.decoder.is_done() {
            return Vec::new();
        }
        if let Some(sampling) = self.sampling.take_if(|_| self.branch.is_in(Stage::Evidence)) {
            self.tree = Some(Tree::new(sampling, self.branch.clone(), logits));
        }
        let tokens = self.branch.step(logits);
        let goes_on = if self.tree.is_some() {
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
        if let Some(next) = self.tree.as_mut()?.add(self.branch.clone()) {
            self.branch = next;
        } else {
            let pick = self.tree.take()?.pick(&|| self.observer.is_cancelled());
            self.branch = pick.branch;
            self.detours.discarded_tokens += pick.discarded;
            self.detours.judge_failure = pick.failure.map(|failure| match failure {
                EngineError::Judge(cause) => cause,
                other => other.to_string(),
            });
            self.tell_events();
            // A judge that was interrupted is asked again by whoever resumes.
            if self.detours.judge_failure.is_none() || !self.observer.is_cancelled() {
                self.tell_milestone();
            }
        }
        (!self.branch.decoder.is_done()).then(|| self.branch.tokens.clone())
    }
}
