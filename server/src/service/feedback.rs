//! What users say of answers, and the training samples that follow from it.

use std::collections::BTreeSet;
use std::ops::Range;

use ear_core::{Span, sentences};
use futures::{Stream, StreamExt, TryStreamExt, stream};

use super::compute::Compute;
use super::disk_space::DiskSpace;
use super::loaded_document::{LoadedDocument, texts_of};
use super::loader::Loader;
use super::quote_checker::QuoteChecker;
use super::selection::OneDocument;
use crate::error::ApiError;
use crate::owner::{Caller, Owner};
use crate::store::records::{AnswerRecord, AnswerStatus, FeedbackRecord, QuoteRecord};

#[derive(Clone)]
pub struct Feedbacks {
    pub(super) loader: Loader,
    pub(super) compute: Compute,
    pub(super) disk: DiskSpace,
}

pub struct Feedback {
    pub correct: bool,
    /// The right one. Empty if the documents do not say.
    pub answer: Option<String>,
    pub quotes: Vec<String>,
}

pub struct TrainingSample {
    pub id: String,
    pub question: String,
    /// None if the documents do not say.
    pub answer: Option<String>,
    /// Whole sentences.
    pub evidence: Vec<Span>,
    pub documents: Vec<LoadedDocument>,
}

impl Feedbacks {
    pub async fn give(&self, caller: &Caller, id: &str, feedback: Feedback) -> Result<AnswerRecord, ApiError> {
        let (store, Feedback { correct, answer: right, quotes }) = (&self.loader.store, feedback);
        let answer = store.answer(&caller.owner, id).await?.ok_or_else(|| ApiError::not_found("answer", id))?;
        if matches!(answer.status, AnswerStatus::Queued | AnswerStatus::Running) {
            return Err(ApiError::invalid("the answer is not finished yet"));
        }
        let documents = if quotes.is_empty() { Vec::new() } else { self.documents_of(&caller.owner, &answer).await? };
        let given = answer.evidence.clone();
        let verify = move || {
            let texts = texts_of(&documents);
            let checker = QuoteChecker::new(&documents, &texts);
            let check = |(index, quote): (usize, &String)| {
                // A sentence may stand in many places, of which the answer's own is the one that is meant.
                let claimed = given.iter().find(|own| own.text == *quote).and_then(span_of);
                let missing = || ApiError::invalid(format!("`quotes[{index}]` is not in the answer's documents"));
                Some(checker.check(quote, claimed)).filter(|found| found.location.is_some()).ok_or_else(missing)
            };
            quotes.iter().enumerate().map(check).collect()
        };
        let feedback = FeedbackRecord { correct, answer: right, quotes: self.compute.run(verify).await? };
        self.disk.write(|| store.set_feedback(caller, &answer, &feedback)).await
    }

    /// Oldest first, one at a time.
    pub async fn samples(
        &self,
        owner: Owner,
    ) -> Result<impl Stream<Item = Result<TrainingSample, ApiError>> + use<>, ApiError> {
        let (ids, feedbacks) = (self.loader.store.answers_with_feedback(&owner).await?, self.clone());
        let sample = move |id: String| {
            let (feedbacks, owner) = (feedbacks.clone(), owner.clone());
            async move { feedbacks.sample(&owner, &id).await }
        };
        Ok(stream::iter(ids).map(Ok).try_filter_map(sample))
    }

    async fn sample(&self, owner: &Owner, id: &str) -> Result<Option<TrainingSample>, ApiError> {
        let Some(answer) = self.loader.store.answer(owner, id).await? else { return Ok(None) };
        let Some((right, quotes)) = label(&answer) else { return Ok(None) };
        let all = self.documents_of(owner, &answer).await?;
        let build = move || {
            let quoted: BTreeSet<usize> = quotes.iter().map(|quote| quote.document).collect();
            let is_wanted =
                |(at, own): &(_, LoadedDocument)| own.is_stored && (quoted.is_empty() || quoted.contains(at));
            let (mut documents, mut evidence) = (Vec::new(), Vec::new());
            for (at, document) in all.into_iter().enumerate().filter(is_wanted) {
                let is_quoted =
                    |own: &Range<usize>| quotes.iter().any(|quote| quote.within(Span::new(at, own.clone())).is_some());
                let quoted = sentences(&document.text).into_iter().filter(is_quoted);
                evidence.extend(quoted.map(|sentence| Span::new(documents.len(), sentence)));
                documents.push(document);
            }
            let AnswerRecord { id, question, .. } = answer;
            Ok((!documents.is_empty()).then_some(TrainingSample { id, question, answer: right, evidence, documents }))
        };
        self.compute.run(build).await
    }

    /// In their positions. One that was deleted is empty.
    async fn documents_of(&self, owner: &Owner, answer: &AnswerRecord) -> Result<Vec<LoadedDocument>, ApiError> {
        let wanted =
            |id: &Option<String>| id.clone().map_or_else(|| OneDocument::Loaded(Box::default()), OneDocument::Stored);
        self.loader.load_each(owner, answer.document_ids.iter().map(wanted).collect()).await
    }
}

/// The right answer, if the documents have one, and its quotes. None if the feedback does not tell, and for a
/// follow-up, whose question cannot stand alone.
fn label(answer: &AnswerRecord) -> Option<(Option<String>, Vec<Span>)> {
    let feedback = answer.feedback.as_ref().filter(|_| answer.previous.is_none())?;
    let is_confirmed = feedback.correct && matches!(answer.status, AnswerStatus::Answered | AnswerStatus::NoEvidence);
    let right = feedback.answer.as_ref().or(is_confirmed.then_some(&answer.answer))?;
    let quotes = match () {
        () if right.is_empty() => return Some((None, Vec::new())),
        () if feedback.quotes.is_empty() && is_confirmed => &answer.evidence,
        () => &feedback.quotes,
    };
    Some((Some(right.clone()), quotes.iter().filter_map(span_of).collect()))
}

fn span_of(quote: &QuoteRecord) -> Option<Span> {
    quote.location.as_ref().map(|location| location.span())
}
