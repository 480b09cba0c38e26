//! Tells whether what is said follows from the documents, whichever model or person said it.

mod answers;
mod calculations;
mod claims;
mod grounding;
mod regression;
mod self_check;

use ear_core::{Document, Span};
use ear_model::EntailmentModel;
use ear_retrieval::Corpus;

pub use answers::{AnswerCheck, Claim, Outcome};
pub use calculations::{Calculation, Operand};
pub use claims::CheckedClaim;
pub use self_check::SelfCheck;

/// How many passages or sentences stand in for what is not supported.
const NEAREST: usize = 3;

pub struct Checker {
    pub(crate) model: EntailmentModel,
}

/// `quotes` as one text, each row under its table's caption and header.
fn premise(corpus: &Corpus, documents: &[Document], quotes: &[Span]) -> String {
    let mut parts: Vec<Span> = Vec::new();
    for part in quotes.iter().flat_map(|&quote| corpus.table_context(documents, quote).into_iter().chain([quote])) {
        if !parts.iter().any(|other| other.holds(part)) {
            parts.push(part);
        }
    }
    parts.iter().map(|part| part.text(documents)).collect::<Vec<_>>().join("\n")
}

/// Where a name that `quotes` refer to may stand: their passages, with headings, and their documents' titles.
fn surroundings(corpus: &Corpus, documents: &[Document], quotes: &[Span]) -> String {
    let around = |&quote: &Span| {
        corpus.surroundings(documents, quote).into_iter().chain(documents[quote.document].title.map(String::from))
    };
    quotes.iter().flat_map(around).collect::<Vec<_>>().join("\n")
}

fn chance(log_odds: f32) -> f32 {
    1.0 / (1.0 + (-log_odds).exp())
}
