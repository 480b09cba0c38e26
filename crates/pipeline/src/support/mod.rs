//! Tells whether what is said follows from the documents, whichever model or person said it.

mod answers;
mod calculations;
mod claims;
mod dates;
mod grounding;
mod questionnaire;
mod regression;
mod self_check;

use ear_core::{Document, Span, one_line};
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

/// `quotes` as one text, each row under its table's caption and header. Of several documents, each is named, since what
/// holds for one need not hold for the one that is asked about.
fn premise(corpus: &Corpus, documents: &[Document], quotes: &[Span]) -> String {
    let mut parts: Vec<Span> = Vec::new();
    for part in quotes.iter().flat_map(|&quote| corpus.table_context(documents, quote).into_iter().chain([quote])) {
        if !parts.iter().any(|other| other.holds(part)) {
            parts.push(part);
        }
    }
    let of_document = |parts: &[Span]| {
        let title = documents[parts[0].document].title.filter(|_| documents.len() > 1);
        let texts = parts.iter().map(|part| part.text(documents).to_owned());
        title.map(|title| format!("In \"{}\":", one_line(title))).into_iter().chain(texts).collect::<Vec<_>>()
    };
    parts.chunk_by(|a, b| a.document == b.document).flat_map(of_document).collect::<Vec<_>>().join("\n")
}

/// Where a name that `quotes` refer to may stand: their passages, with headings, and their documents' titles.
fn surroundings(corpus: &Corpus, documents: &[Document], quotes: &[Span]) -> String {
    let around = |&quote: &Span| {
        corpus.surroundings(documents, quote).into_iter().chain(documents[quote.document].title.map(String::from))
    };
    quotes.iter().flat_map(around).collect::<Vec<_>>().join("\n")
}
