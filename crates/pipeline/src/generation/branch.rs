//! A reply so far.

use ear_core::{Decoder, Stage, TokenId};

use super::resume_point::Move;

/// A clone goes on by itself from the same place.
#[derive(Clone)]
pub struct Branch<'a> {
    pub decoder: Decoder<'a>,
    /// What it adds to the generation's prompt.
    pub tokens: Vec<TokenId>,
    /// All that brings a new decoder here.
    pub moves: Vec<Move>,
    /// How many of its quotes were taken back and written again.
    pub retried_quotes: usize,
}

impl Branch<'_> {
    pub fn is_in(&self, stage: Stage) -> bool {
        !self.decoder.is_done() && self.decoder.stage() == stage
    }

    /// Returns the tokens that were written.
    pub fn step(&mut self, logits: &[f32]) -> Vec<TokenId> {
        self.moves.extend(self.decoder.choose(logits).map(Move::Token));
        let tokens = self.decoder.take_tokens();
        self.tokens.extend(&tokens);
        tokens
    }
}
