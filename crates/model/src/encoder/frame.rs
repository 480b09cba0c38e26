//! Puts texts between a model's own tokens, in windows if they are too long.

use super::Result;
use crate::ModelError;

/// Less room than this leaves no sensible window.
const LEAST_ROOM: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub id: u32,
    /// BERT's token type.
    pub segment: u32,
}

/// What a model reads at once. It is not empty.
pub type Input = Vec<Token>;

#[derive(Clone, Default)]
pub struct Frame {
    pub before: Vec<Token>,
    /// Empty around a single text.
    pub between: Vec<Token>,
    pub after: Vec<Token>,
    /// Those of the first and of the second text.
    pub segments: [u32; 2],
    /// The most tokens in an input.
    pub limit: usize,
}

pub fn tokens(ids: &[u32], segment: u32) -> impl Iterator<Item = Token> {
    ids.iter().map(move |&id| Token { id, segment })
}

impl Frame {
    /// Fails unless there is room for a text after a prompt of so many tokens.
    pub fn check_room(&self, prompt: usize) -> Result<()> {
        match self.room() >= prompt + LEAST_ROOM {
            true => Ok(()),
            false => Err(ModelError::Failed(format!("its limit of {} tokens leaves no room for a text", self.limit))),
        }
    }

    pub fn room(&self) -> usize {
        self.limit.saturating_sub(self.before.len() + self.between.len() + self.after.len())
    }

    pub fn around(&self, first: &[u32], second: &[u32]) -> Input {
        let mut input = self.before.clone();
        input.extend(tokens(first, self.segments[0]));
        input.extend(&self.between);
        input.extend(tokens(second, self.segments[1]));
        input.extend(&self.after);
        input
    }

    /// Every window of the query with every window of the passage. They overlap, so that no sentence is only seen cut.
    pub fn pairs(&self, query: &[u32], passage: &[u32]) -> Vec<Input> {
        let query_room = (self.room() / 2).max(self.room().saturating_sub(passage.len()));
        let with_passage = |query: &[u32]| {
            let room = self.room() - query.len();
            windows(passage, room, room / 4).map(|passage| self.around(query, passage)).collect::<Vec<_>>()
        };
        windows(query, query_room, query_room / 4).flat_map(with_passage).collect()
    }
}

/// The fewest windows of one length that hold all of `ids`. There is always one.
pub fn windows(ids: &[u32], room: usize, overlap: usize) -> impl Iterator<Item = &[u32]> {
    let count = ids.len().saturating_sub(overlap).div_ceil(room - overlap).max(1);
    let length = (ids.len() + (count - 1) * overlap).div_ceil(count);
    (0..count).map(move |number| &ids[number * (ids.len() - length) / (count - 1).max(1)..][..length])
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_token_of_the_query_meets_every_token_of_the_passage_within_the_limit() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let own = vec![Token { id: 999, segment: 2 }];
            let limit = random.usize(11..50);
            let frame = Frame { before: own.clone(), between: own.clone(), after: own, segments: [0, 1], limit };
            let [query, passage] = [60, 120].map(|most| (0..random.u32(..most)).collect::<Vec<_>>());
            let (inputs, mut met) = (frame.pairs(&query, &passage), HashSet::new());
            for input in &inputs {
                assert!(input.len() <= limit, "seed {seed}");
                let of = |segment| input.iter().filter(move |token| token.segment == segment).map(|token| token.id);
                met.extend(of(0).flat_map(|first| of(1).map(move |second| (first, second))));
            }
            assert_eq!(met.len(), query.len() * passage.len(), "seed {seed}");
            assert_eq!(inputs.len() == 1, query.len() + passage.len() <= frame.room(), "seed {seed}");
        }
    }
}
