//! The stages of a reply and the tags that part them.
//!
//! ```text
//! <analysis>…</analysis>
//! <evidence>
//! <quote>…</quote>
//! </evidence>
//! <reasoning>…</reasoning>
//! <answer>…</answer>
//! ```

use crate::vocabulary::{TokenId, Tokenizer, Vocabulary, spell};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Thinking,
    Analysis,
    Evidence,
    Reasoning,
    Answer,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Thinking => "thinking",
            Self::Analysis => "analysis",
            Self::Evidence => "evidence",
            Self::Reasoning => "reasoning",
            Self::Answer => "answer",
        }
    }

    /// The stage's closing tag, and all that follows it up to the next stage's content.
    pub(crate) fn closing(self) -> &'static [&'static str] {
        match self {
            Self::Thinking => &["</think>", "\n\n", "<analysis>"],
            Self::Analysis => &["</analysis>", "\n", "<evidence>", "\n"],
            Self::Evidence => &["</evidence>", "\n", "<reasoning>"],
            Self::Reasoning => &["</reasoning>", "\n", "<answer>"],
            Self::Answer => &["</answer>"],
        }
    }

    /// How other stages' tags begin, if spelling one means that this stage is over.
    pub(crate) fn skips(self) -> &'static [&'static str] {
        match self {
            Self::Analysis | Self::Reasoning | Self::Answer => &["<evidence", "<quote", "<reason", "<answer"],
            _ => &[],
        }
    }
}

pub(crate) const OPEN_THINKING: &[&str] = &["<think>", "\n"];
pub(crate) const OPEN_ANALYSIS: &[&str] = &["<analysis>"];
pub(crate) const OPEN_QUOTE: &[&str] = &["<quote>"];
pub(crate) const CLOSE_QUOTE: &[&str] = &["</quote>", "\n"];

impl Vocabulary {
    /// Whether all ten tags are tokens of their own, as in a model trained for EAR.
    pub fn has_ear_tags(&self) -> bool {
        let has_pair =
            |name: &&str| self.control(&format!("<{name}>")).and(self.control(&format!("</{name}>"))).is_some();
        ["analysis", "evidence", "quote", "reasoning", "answer"].iter().all(has_pair)
    }
}

/// Tokens for `text` and then `markup`: a tag is its own token where the model has one, and is
/// spelled as text where it has not.
pub(crate) fn spell_markup(tokenizer: &dyn Tokenizer, text: &[u8], markup: &[&str]) -> Vec<TokenId> {
    let mut tokens = Vec::new();
    let mut text = text.to_vec();
    for piece in markup {
        match tokenizer.vocabulary().control(piece).filter(|_| piece.starts_with('<')) {
            Some(tag) => {
                tokens.extend(spell(tokenizer, &std::mem::take(&mut text)));
                tokens.push(tag);
            }
            None => text.extend(piece.as_bytes()),
        }
    }
    tokens.extend(spell(tokenizer, &text));
    tokens
}
