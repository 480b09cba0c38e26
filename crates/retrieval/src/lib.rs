//! Finds the passages that answer a question.
//!
//! A document is cut into passages and indexed once ([`DocumentIndex`]). A search ranks them by their words and
//! their vectors, and a picker then reads the best of them beside the query ([`Corpus::search`]).
//! This crate knows nothing of prompts, HTTP, SQL or owners.

mod bm25;
mod corpus;
mod fusion;
mod headings;
mod index;
mod language;
mod passages;
mod picks;
mod pieces;
mod retriever;
mod shortlist;
mod terms;
mod vectors;

pub use corpus::{Corpus, RankedPassage, RankedSentence, Ranking};
pub use headings::{is_heading_among, with_headings_joined};
pub use index::DocumentIndex;
pub use language::is_in_languages;
pub use retriever::{RetrievalError, Retriever};
pub use terms::{is_stop_word, telling_terms};
