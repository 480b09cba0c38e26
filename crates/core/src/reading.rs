//! Decides what the model reads: everything, the best passages that fit, or only what it will ask for.

use crate::prompt::{ChatFrame, GAP, Prompt};
use crate::search;
use crate::source::{Document, Place};
use crate::vocabulary::Tokenizer;

/// Passages that may fail to fit before the budget counts as full.
const MAX_MISFITS: usize = 16;
/// Of the best passage's score, what another needs for a narrow reading.
const NARROW_SHARE: f32 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadingMode {
    Auto,
    Whole,
    Select,
    /// The model searches in turns.
    Agent,
}

#[derive(Clone, Copy, Debug)]
pub struct ReadingLimits {
    /// Prompt and reply together.
    pub context: usize,
    /// Kept free for the reply.
    pub reply: usize,
    /// The most document tokens that `Auto` and `Select` read, and that `Agent` is shown.
    pub budget: usize,
    /// For a model that other text distracts: a selection leaves out the passages that match far less well than
    /// the best one, even if they fit.
    pub is_narrow: bool,
}

impl ReadingLimits {
    /// The tokens that are left for documents, beside the `overhead` of the instructions and the question.
    pub fn room(&self, overhead: usize) -> usize {
        self.context.saturating_sub(overhead + self.reply).min(self.budget)
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadingError {
    #[error(
        "the documents have {documents} tokens; with the instructions, the question and {reply} tokens for the reply \
         that makes {needed}, but the context holds {context}"
    )]
    TooLong { documents: usize, reply: usize, needed: usize, context: usize },
    #[error(
        "no passage fits in the {room} tokens left for documents: the context holds {context}, the instructions and \
         the question take {overhead}, and {reply} are kept for the reply"
    )]
    NoRoom { room: usize, overhead: usize, reply: usize, context: usize },
}

#[derive(Debug)]
pub struct Reading {
    /// Never `Auto`.
    pub mode: ReadingMode,
    /// What the prompt holds, in document order.
    pub passages: Vec<Place>,
    pub tokens_read: usize,
    pub prompt: Prompt,
}

/// `tokens_total` is the documents' own length in tokens, which callers usually have stored.
pub fn plan_reading(
    tokenizer: &dyn Tokenizer,
    frame: &ChatFrame,
    documents: &[Document],
    tokens_total: usize,
    question: &str,
    mode: ReadingMode,
    limits: ReadingLimits,
) -> Result<Reading, ReadingError> {
    let ReadingLimits { context, reply, budget, is_narrow } = limits;
    let prompt_of = |passages: &[Place]| Prompt::new(tokenizer, frame, documents, passages, question);
    let empty_place = |document| Place::new(document, 0..0);

    if mode == ReadingMode::Agent {
        let prompt = Prompt::in_turns(tokenizer, frame, question);
        let overhead = prompt.tokens.len();
        return match limits.room(overhead) {
            0 => Err(ReadingError::NoRoom { room: 0, overhead, reply, context }),
            _ => Ok(Reading { mode, passages: Vec::new(), tokens_read: 0, prompt }),
        };
    }
    if mode == ReadingMode::Whole || tokens_total <= budget {
        let mut needed = tokens_total + reply;
        if needed > context {
            needed += prompt_of(&(0..documents.len()).map(empty_place).collect::<Vec<_>>()).tokens.len();
        } else {
            let passages = Place::all_of(documents);
            let prompt = prompt_of(&passages);
            needed = prompt.tokens.len() + reply;
            if needed <= context {
                let mode = if mode == ReadingMode::Select { mode } else { ReadingMode::Whole };
                return Ok(Reading { mode, passages, tokens_read: tokens_total, prompt });
            }
        }
        if mode == ReadingMode::Whole {
            return Err(ReadingError::TooLong { documents: tokens_total, reply, needed, context });
        }
    }

    let overhead = prompt_of(&[]).tokens.len();
    let room = limits.room(overhead);
    let candidates = search::passages(documents, &search::all_sentences(documents));
    let ranked = search::rank(documents, &candidates, question, if is_narrow { NARROW_SHARE } else { 0.0 });
    let mut chosen = best_that_fit(tokenizer, documents, &candidates, &ranked, room);
    // Titles, and tokens that merge at the seams, are counted only here, in the real prompt.
    while !chosen.is_empty() {
        let passages = join_neighbours(&candidates, &chosen);
        let prompt = prompt_of(&passages);
        let tokens_read: usize = passages.iter().map(|passage| tokenizer.encode(passage.text(documents)).len()).sum();
        let excess = (prompt.tokens.len() + reply).saturating_sub(context).max(tokens_read.saturating_sub(budget));
        if excess == 0 {
            return Ok(Reading {
                mode: ReadingMode::Select,
                passages,
                tokens_read: tokens_read.min(tokens_total),
                prompt,
            });
        }
        chosen.truncate(chosen.len() - (chosen.len() * excess / prompt.tokens.len()).clamp(1, chosen.len()));
    }
    Err(ReadingError::NoRoom { room, overhead, reply, context })
}

fn best_that_fit(
    tokenizer: &dyn Tokenizer,
    documents: &[Document],
    candidates: &[Place],
    ranked: &[usize],
    mut room: usize,
) -> Vec<usize> {
    let gap = tokenizer.encode(GAP).len();
    let mut chosen = Vec::new();
    let mut misfits = 0;
    for &index in ranked {
        match room.checked_sub(tokenizer.encode(candidates[index].text(documents)).len() + gap) {
            Some(left) => {
                room = left;
                chosen.push(index);
            }
            None if misfits == MAX_MISFITS => break,
            None => misfits += 1,
        }
    }
    chosen
}

/// The chosen passages in document order, with neighbours made one.
fn join_neighbours(candidates: &[Place], chosen: &[usize]) -> Vec<Place> {
    let mut chosen = chosen.to_vec();
    chosen.sort_unstable();
    chosen
        .chunk_by(|&a, &b| a + 1 == b && candidates[a].document == candidates[b].document)
        .map(|run| Place { end: candidates[run[run.len() - 1]].end, ..candidates[run[0]] })
        .collect()
}
