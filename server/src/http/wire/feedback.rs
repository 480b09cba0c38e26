use ear_core::Span;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::evidence::Evidence;
use crate::error::ApiError;
use crate::limits;
use crate::service::feedback::{self, TrainingSample};
use crate::service::records::FeedbackRecord;

/// The version of the trainer's samples.
const SAMPLE_FORMAT: u32 = 1;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"correct": false, "answer": "1,800 euros", "quotes": ["The deposit is 1,800 euros."]})))]
pub struct FeedbackRequest {
    correct: bool,
    /// The right answer; empty if the documents do not say.
    #[schema(max_length = 32768)]
    answer: Option<String>,
    /// What shows it. Each must be in the answer's documents, word for word.
    #[schema(max_items = 100)]
    quotes: Option<Vec<String>>,
}

impl FeedbackRequest {
    pub fn check(self) -> Result<feedback::Feedback, ApiError> {
        let (answer, quotes) = (self.answer.map(|answer| answer.trim().to_owned()), self.quotes.unwrap_or_default());
        limits::check_count(quotes.len(), limits::EVIDENCE, "`quotes`")?;
        for text in answer.iter().chain(&quotes) {
            limits::check_count(
                text.chars().count(),
                limits::QUESTION_CHARACTERS,
                "characters in `answer` or a quote",
            )?;
        }
        Ok(feedback::Feedback { correct: self.correct, answer, quotes })
    }
}

/// What a user has said of an answer.
#[derive(Clone, Serialize, ToSchema)]
pub struct Feedback {
    correct: bool,
    /// The right answer; empty if the documents do not say.
    #[schema(required)]
    answer: Option<String>,
    evidence: Vec<Evidence>,
}

/// A training sample, as `ear-trainer` reads it.
#[derive(Serialize, ToSchema)]
pub struct SampleLine {
    ear_sample: u32,
    /// The answer's.
    id: String,
    question: String,
    /// Empty if the documents do not say.
    answers: Vec<String>,
    evidence: Vec<SampleQuote>,
    documents: Vec<SampleDocument>,
}

/// A whole sentence. Offsets are UTF-8 bytes.
#[derive(Serialize, ToSchema)]
struct SampleQuote {
    document: usize,
    start: usize,
    end: usize,
    text: String,
}

#[derive(Serialize, ToSchema)]
struct SampleDocument {
    title: Option<String>,
    text: String,
}

impl From<FeedbackRecord> for Feedback {
    fn from(FeedbackRecord { correct, answer, quotes }: FeedbackRecord) -> Self {
        Self { correct, answer, evidence: quotes.into_iter().map(Into::into).collect() }
    }
}

impl From<TrainingSample> for SampleLine {
    fn from(TrainingSample { id, question, answer, evidence, documents }: TrainingSample) -> Self {
        let quote = |Span { document, start, end }| SampleQuote {
            document,
            start,
            end,
            text: documents[document].text[start..end].to_owned(),
        };
        let evidence = evidence.into_iter().map(quote).collect();
        let documents = documents.into_iter().map(|own| SampleDocument { title: own.title, text: own.text }).collect();
        Self { ear_sample: SAMPLE_FORMAT, id, question, answers: answer.into_iter().collect(), evidence, documents }
    }
}
