//! Drives the decoder with an engine's logits, and tells the observer what is there to stay.

use std::time::Instant;

use ear_core::{Decoder, Stage, TokenId};

use super::tree::{Branch, Sampling, Tree};
use super::{Observer, Written};
use crate::{Driver, EngineError};

pub struct Writer<'a> {
    branch: Branch<'a>,
    /// Until the evidence stage begins, if it is to be sampled.
    sampling: Option<Sampling<'a>>,
    /// While it is being sampled.
    tree: Option<Tree<'a>>,
    observer: &'a mut dyn Observer,
    read_at: Option<Instant>,
    discarded_tokens: usize,
    judge_failure: Option<EngineError>,
}

impl<'a> Writer<'a> {
    pub fn new(decoder: Decoder<'a>, sampling: Option<Sampling<'a>>, observer: &'a mut dyn Observer) -> Self {
        let branch = Branch { decoder, tokens: Vec::new() };
        Self { branch, sampling, tree: None, observer, read_at: None, discarded_tokens: 0, judge_failure: None }
    }

    pub fn finish(self, cached_tokens: usize) -> Written {
        let draft = self.branch.decoder.into_draft();
        Written {
            tokens: draft.tokens + self.discarded_tokens,
            draft,
            cached_tokens,
            read_at: self.read_at.unwrap_or_else(Instant::now),
            judge_failure: self.judge_failure,
        }
    }

    fn tell(&mut self) {
        self.branch.decoder.take_events().into_iter().for_each(|event| self.observer.on_event(event));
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
        self.read_at.get_or_insert_with(Instant::now);
        if let Some(sampling) = self.sampling.take_if(|_| self.branch.is_in(Stage::Evidence)) {
            self.tell();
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
            (self.branch, self.discarded_tokens, self.judge_failure) = (pick.branch, pick.discarded, pick.failure);
            self.tell();
        }
        (!self.branch.decoder.is_done()).then(|| self.branch.tokens.clone())
    }
}
