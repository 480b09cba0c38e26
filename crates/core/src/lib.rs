//! The EAR protocol: what a model reads, what it may write, and whether its quotes are real.
//!
//! This crate knows nothing of tensors, HTTP, SQL, files or async. Offsets are UTF-8 byte
//! offsets throughout; [`OffsetMap`] converts them at the edge.

mod corpus;
mod decoder;
mod examples;
mod judging;
mod prompt;
mod quoting;
mod source;
mod tags;
mod text;
mod verifier;
mod vocabulary;

pub use corpus::{SearchCorpus, SearchHit, TurnRules};
pub use decoder::{
    AgentAction, AllowedTokens, AnswerGrammar, Calculator, Cut, Decoder, Event, EvidenceCompletion, FinishReason,
    Lookup, Pointing, Reply, ReplyQuote, Settings, Status, Truncation,
};
pub use examples::{Language, findings, need, without_leads, worked_examples};
pub use judging::{JUDGE_INSTRUCTIONS, JudgePrompt, JudgeTokens};
pub use prompt::{ChatFrame, GAP, Hint, INSTRUCTIONS, Prompt, Thinking, one_line};
pub use quoting::{QuoteIndex, QuoteUnit, SentenceFinder};
pub use source::{Document, Span, under_title};
pub use tags::{EAR_TAGS, Stage, spell_reply};
pub use text::{Offset, OffsetMap, cells, chars, is_blank, is_boundary, plain_form, sentences};
pub use verifier::{MAX_OTHER_PLACES, Match, QuoteCheck, Verifier};
pub use vocabulary::{Token, TokenId, Tokenizer, Vocabulary, VocabularyError};
