//! Gives a follow-up what came before it.

use ear_pipeline::{Exchange, Question};

use super::selection::RequestedDocument;
use crate::error::ApiError;
use crate::owner::Owner;
use crate::store::Store;
use crate::store::records::AnswerStatus;

/// Fills in the earlier exchanges, and with no `documents` those of the previous answer.
pub async fn follow(
    store: &Store,
    owner: &Owner,
    question: &mut Question,
    documents: &mut Vec<RequestedDocument>,
) -> Result<(), ApiError> {
    let Some(id) = &question.previous else { return Ok(()) };
    let previous =
        store.answer(owner, id).await?.ok_or_else(|| ApiError::not_found("answer", id).within("previous"))?;
    if matches!(previous.status, AnswerStatus::Queued | AnswerStatus::Running) {
        return Err(ApiError::invalid("`previous` is not finished yet"));
    }
    if documents.is_empty() {
        let ids = previous.document_ids.iter().map(|id| id.clone().map(RequestedDocument::stored));
        let gone = || ApiError::invalid("a document of `previous` was deleted; give `documents`");
        *documents = ids.collect::<Option<_>>().ok_or_else(gone)?;
    }
    let mut next = Some(previous);
    while let Some(answer) = next.take() {
        let said = if answer.status == AnswerStatus::Answered { &answer.answer } else { "" };
        question.earlier.insert(0, Exchange::new(&answer.question, said));
        if let Some(id) = answer.previous.filter(|_| question.earlier.len() < Question::MAX_EARLIER) {
            next = store.answer(owner, &id).await?;
        }
    }
    Ok(())
}
