use ear_pipeline::Question;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::answer::Answer;
use super::answer_type::AnswerType;
use super::document::{DocumentRef, requested};
use super::object::only_from_objects;
use super::question::{AnswerRequest, ReadingChoice};
use crate::error::ApiError;
use crate::limits;
use crate::service::records::{self, BatchRecord, PairRecord};
use crate::service::selection::RequestedDocument;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({
    "documents": [{"title": "Lease", "text": "The deposit is 1,800 euros. Pets are not allowed."}],
    "questions": [{"question": "How much is the deposit?", "answer_type": "number"}]
})))]
pub struct BatchRequest {
    /// Each is asked by itself, and so is each document of a collection.
    #[schema(min_items = 1, max_items = 1000)]
    documents: Vec<DocumentRef>,
    #[schema(min_items = 1, max_items = 500)]
    questions: Vec<BatchQuestion>,
}

/// Its fields are those of `/v1/answers`.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct BatchQuestion {
    #[schema(min_length = 1, max_length = 32768)]
    pub question: String,
    pub answer_type: Option<AnswerType>,
    #[schema(minimum = 0, maximum = 1)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_support: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reading: Option<ReadingChoice>,
    #[schema(format = "uint64", minimum = 1)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
}

only_from_objects!(BatchQuestion);

impl Serialize for BatchQuestion {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

/// The questions of a file, ready for a batch.
#[derive(Serialize, ToSchema)]
pub struct Checklist {
    pub questions: Vec<BatchQuestion>,
    /// What was guessed or left out.
    pub warnings: Vec<String>,
}

impl BatchRequest {
    pub fn check(self) -> Result<(Vec<Question>, Vec<RequestedDocument>), ApiError> {
        Ok((BatchQuestion::check_all(self.questions)?, requested(self.documents)?))
    }
}

impl BatchQuestion {
    pub fn check_all(questions: Vec<Self>) -> Result<Vec<Question>, ApiError> {
        if questions.is_empty() {
            return Err(ApiError::invalid("`questions` is empty; give at least one"));
        }
        limits::check_count(questions.len(), limits::BATCH_QUESTIONS, "`questions`")?;
        let check = |(index, Self { question, answer_type, min_support, reading, max_tokens })| {
            // A fixed seed, so that a later batch's request is equal.
            let rest = AnswerRequest { seed: Some(0), ..AnswerRequest::default() };
            let request = AnswerRequest { question, answer_type, min_support, reading, max_tokens, ..rest };
            request.check().map_err(|error| error.within(&format!("questions[{index}]")))
        };
        questions.into_iter().enumerate().map(check).collect()
    }
}

#[derive(Serialize, ToSchema)]
pub struct Batch {
    pub id: String,
    #[schema(format = DateTime)]
    created_at: String,
    status: BatchStatus,
    questions: Vec<String>,
    /// Pairs of a document and a question that have ended, also those that failed.
    done: usize,
    /// It falls when a document is deleted.
    total: usize,
    /// An estimate, by the pace of its latest answers. Null unless it is running and has written one.
    #[schema(required)]
    seconds_left: Option<u64>,
}

/// `queued` also while its first document is being indexed.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum BatchStatus {
    Queued,
    Running,
    Completed,
    Cancelled,
}

/// One question of a batch, on one document.
#[derive(Serialize, ToSchema)]
pub struct ResultLine {
    document_id: String,
    #[schema(required)]
    document_title: Option<String>,
    question_index: usize,
    /// Null if it has not been asked, or its answer was deleted.
    #[schema(required)]
    reply: Option<Answer>,
}

impl From<BatchRecord> for Batch {
    fn from(BatchRecord { id, created_at, status, questions, done, total, seconds_left }: BatchRecord) -> Self {
        let status = match status {
            records::BatchStatus::Queued => BatchStatus::Queued,
            records::BatchStatus::Running => BatchStatus::Running,
            records::BatchStatus::Completed => BatchStatus::Completed,
            records::BatchStatus::Cancelled => BatchStatus::Cancelled,
        };
        Self { id, created_at, status, questions, done, total, seconds_left }
    }
}

impl From<PairRecord> for ResultLine {
    fn from(PairRecord { document_id, title, question_index, answer, .. }: PairRecord) -> Self {
        Self { document_id, document_title: title, question_index, reply: answer.map(Into::into) }
    }
}
