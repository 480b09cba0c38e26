//! Shares a reply's tokens among its stages, so that a model that rambles still reaches an answer.

use crate::tags::{Stage, spell_markup};
use crate::vocabulary::Tokenizer;

/// The number of tokens written at which `stage`, starting after `written`, is closed.
///
/// Each stage gets a share of what is left once the tags still to come are paid for, so what
/// one stage does not use goes to the later ones.
pub fn deadline(tokenizer: &dyn Tokenizer, stage: Stage, written: usize, max_tokens: usize) -> usize {
    let to_close = [Stage::Thinking, Stage::Analysis, Stage::Evidence, Stage::Reasoning]
        .into_iter()
        .filter(|&later| later >= stage);
    let tags: usize = to_close.map(|stage| spell_markup(tokenizer, &[], stage.closing()).len()).sum();
    let left = max_tokens.saturating_sub(written + tags);
    let share = match stage {
        Stage::Thinking => left / 2,
        Stage::Analysis => left / 16,
        Stage::Evidence => left - left / 4,
        Stage::Reasoning => (left / 2).min(max_tokens / 4),
        Stage::Answer => left,
    };
    written + share
}
