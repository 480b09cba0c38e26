//! Tells whether an answer holds any of a document's text.

use std::cell::OnceCell;
use std::collections::HashSet;

use ear_core::INSTRUCTIONS;
use ear_retrieval::telling_terms;

use crate::store::records::{AnswerRecord, AnswerStatus, LocationRecord, ModeRecord, StepRecord};

pub struct BorrowedText<'a> {
    id: &'a str,
    text: &'a str,
    all_terms: OnceCell<HashSet<u64>>,
}

impl<'a> BorrowedText<'a> {
    pub fn of_document(id: &'a str, text: &'a str) -> Self {
        Self { id, text, all_terms: OnceCell::new() }
    }

    /// True if it quotes the document, or may yet. Also if the model wrote any word that it read there and that is
    /// not in the question or in another document's quote: one word may be a name or an amount.
    pub fn is_in(&self, answer: &AnswerRecord) -> bool {
        let is_here = |place: &&LocationRecord| place.document_id.as_deref() == Some(self.id);
        let (found, not_found): (Vec<_>, Vec<_>) = answer.evidence.iter().partition(|quote| quote.location.is_some());
        let nearest = answer.check.iter().flat_map(|check| &check.nearest);
        let is_unfinished = matches!(answer.status, AnswerStatus::Queued | AnswerStatus::Running);
        if is_unfinished
            || found.iter().copied().chain(nearest).flat_map(|quote| &quote.location).any(|place| is_here(&place))
        {
            return true;
        }
        let queries = answer.steps.iter().filter_map(|step| match step {
            StepRecord::Search { query, .. } => Some(query),
            _ => None,
        });
        let prose = [&answer.thinking, &answer.analysis, &answer.reasoning, &answer.answer].into_iter();
        let prose = prose.chain(answer.check.iter().flat_map(|check| &check.attempt));
        let written = prose.chain(queries).chain(not_found.iter().map(|quote| &quote.text)).map(String::as_str);
        let given = found.iter().map(|quote| quote.text.as_str()).chain([&answer.question, INSTRUCTIONS]);
        let new_terms = &telling_terms(written) - &telling_terms(given);
        // The reply of a job that broke off does not say what its turns were shown.
        if answer.reading.mode == ModeRecord::Whole || AnswerStatus::OF_JOBS.contains(&answer.status) {
            return !new_terms.is_disjoint(self.all_terms.get_or_init(|| telling_terms([self.text])));
        }
        let read = answer.reading.passages.iter().filter(is_here);
        !new_terms.is_disjoint(&telling_terms(read.filter_map(|place| self.text.get(place.byte_start..place.byte_end))))
    }
}
