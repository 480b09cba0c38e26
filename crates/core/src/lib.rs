//! The EAR protocol: what a model reads, what it may write, and whether its quotes are real.
//!
//! This crate knows nothing of tensors, HTTP, SQL, files or async. Offsets are UTF-8 byte
//! offsets throughout; [`OffsetMap`] converts them at the edge.

mod decoder;
mod judging;
mod library;
mod prompt;
mod quoting;
mod reading;
mod search;
mod source;
mod tags;
mod text;
mod verifier;
mod vocabulary;

pub use decoder::{Cut, Decoder, Draft, DraftQuote, Ending, Event, Legal, Lookup, Settings, Status, Step};
pub use judging::{Ballot, BallotTokens, JUDGE_INSTRUCTIONS};
pub use library::{Hit, Library, TurnRules};
pub use prompt::{ChatFrame, INSTRUCTIONS, Prompt, Thinking};
pub use quoting::{QuoteIndex, QuoteUnit};
pub use reading::{Reading, ReadingError, ReadingLimits, ReadingMode, plan_reading};
pub use source::{Document, Place};
pub use tags::{EAR_TAGS, Stage, spell_reply};
pub use text::{Offset, OffsetMap, is_blank, is_boundary, sentences};
pub use verifier::{MAX_OTHER_PLACES, Match, Verdict, Verifier};
pub use vocabulary::{Token, TokenId, Tokenizer, Vocabulary, VocabularyError};
