use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::check::{Calculation, Claim};
use super::evidence::{Evidence, Location};
use super::feedback::Feedback;
use super::step::Step;
use crate::error::Code;
use crate::http::errors::ProblemDetails;
use crate::service::answering::AnswerEvent;
use crate::service::records::{AnswerRecord, AnswerStatus, ModeRecord, ReadingRecord, TimingsRecord, UsageRecord};

/// `answered`: the quotes are real and, unless `support` is null, they support the answer.
/// `unsupported`: they do not bear the answer out, or the model found none in a part that matches the question.
/// `no_evidence`: the model says that the documents do not say. `unverified`: a quote was not
/// found. `incomplete`: the answer did not end, or no quote was whole, within `max_tokens`.
/// Only a background answer is ever `queued`, `running`, `cancelled` or `failed`.
#[derive(Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Answered,
    Unsupported,
    NoEvidence,
    Unverified,
    Incomplete,
    Queued,
    Running,
    Cancelled,
    Failed,
}

/// A reply in four stages. A background answer that is not finished holds what its last resume point did.
#[derive(Clone, Serialize, ToSchema)]
pub struct Answer {
    pub id: String,
    #[schema(format = DateTime)]
    pub created_at: String,
    /// The model that wrote it.
    pub model: String,
    pub status: Status,
    pub question: String,
    /// Present for a follow-up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<String>,
    /// The ids of the request's documents, in order, with a collection's in its place; null for one that is not stored,
    /// or was deleted.
    #[serde(default)]
    pub document_ids: Vec<Option<String>>,
    /// Present if the model thought first.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub thinking: String,
    pub analysis: String,
    /// Present if the model read as an `agent`: its turns, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    pub evidence: Vec<Evidence>,
    pub reasoning: String,
    /// Empty if it is `unsupported`, or there is no evidence.
    pub answer: String,
    /// Present if it is `unsupported`: what the model wrote, which is empty if it found no answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<String>,
    /// Present if it is `unsupported`: the passages that match the question best.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nearest: Vec<Evidence>,
    /// The chance that the answer is right: that of its weakest claim. Null with no answer, or no checker.
    #[schema(required, minimum = 0, maximum = 1)]
    pub support: Option<f32>,
    pub claims: Vec<Claim>,
    /// The answer as its `answer_type` parses it. Null for text, and unless it is `answered`.
    pub value: Value,
    pub calculations: Vec<Calculation>,
    pub reading: ReadingReport,
    pub usage: Usage,
    pub timings: Timings,
    /// Whatever was cut or left unread, and reasons to doubt the model.
    pub warnings: Vec<String>,
    /// Present once a user has marked it right or wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feedback: Option<Feedback>,
    /// Present if the status is `failed`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

/// Why a background answer failed.
#[derive(Clone, Serialize, ToSchema)]
pub struct Failure {
    pub code: Code,
    pub detail: String,
}

#[derive(Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReadingMode {
    Whole,
    Select,
    Agent,
}

/// What the model read.
#[derive(Clone, Serialize, ToSchema)]
#[schema(as = Reading)]
pub struct ReadingReport {
    pub mode: ReadingMode,
    pub tokens_read: usize,
    /// Of the documents in `document_ids`.
    pub tokens_total: usize,
    /// More than `document_ids` has, if those are the best of a large collection.
    pub documents_searched: usize,
    /// In modes `select` and `agent`, the passages read, in document order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passages: Vec<Location>,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct Usage {
    /// For an `agent`, with all that it was shown.
    pub prompt_tokens: usize,
    /// Prompt tokens that did not have to be read again.
    pub cached_tokens: usize,
    /// With `samples`, also those of the evidence sets that were not picked.
    pub completion_tokens: usize,
    /// Present if a background answer was interrupted: the completion tokens that did not have to be written again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resumed_tokens: Option<usize>,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct Timings {
    pub queue_ms: u64,
    pub prefill_ms: u64,
    pub decode_ms: u64,
    /// The three above, and the time to tokenise, search and index.
    pub total_ms: u64,
}

/// The `data` of a server-sent event, by the event's name.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum StreamEvent {
    /// `progress`: how much of the prompt has been read.
    Progress { tokens_read: usize, tokens_total: usize },
    /// `delta`: more text of a stage, in whole characters. A stage's deltas join to its text.
    Delta { stage: &'static str, text: String },
    /// `stage`: `thinking`, `analysis`, `evidence`, `reasoning` or `answer` begins.
    Stage { stage: &'static str },
    /// `evidence`: a quote, once the verifier has judged it.
    Evidence(Evidence),
    /// `step`: an `agent` has taken a turn. That of a quote follows the quote.
    Step(Step),
    /// `done`: the whole reply, and the last event.
    Done(Box<Answer>),
    /// `error`: the last event, in place of `done`.
    Error(ProblemDetails),
}

impl StreamEvent {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Progress { .. } => "progress",
            Self::Delta { .. } => "delta",
            Self::Stage { .. } => "stage",
            Self::Evidence(_) => "evidence",
            Self::Step(_) => "step",
            Self::Done(_) => "done",
            Self::Error(_) => "error",
        }
    }
}

impl From<AnswerEvent> for StreamEvent {
    fn from(event: AnswerEvent) -> Self {
        match event {
            AnswerEvent::Progress { tokens_read, tokens_total } => Self::Progress { tokens_read, tokens_total },
            AnswerEvent::Stage(stage) => Self::Stage { stage },
            AnswerEvent::Delta { stage, text } => Self::Delta { stage, text },
            AnswerEvent::Evidence(quote) => Self::Evidence(quote.into()),
            AnswerEvent::Step(step) => Self::Step(step.into()),
            AnswerEvent::Done(answer) => Self::Done(Box::new((*answer).into())),
            AnswerEvent::Error(error) => Self::Error(error.into()),
        }
    }
}

impl From<AnswerRecord> for Answer {
    fn from(record: AnswerRecord) -> Self {
        let check = record.check.unwrap_or_default();
        let reading = ReadingReport::new(record.reading, record.document_ids.len());
        Self {
            id: record.id,
            created_at: record.created_at,
            model: record.model,
            status: record.status.into(),
            question: record.question,
            previous: record.previous,
            document_ids: record.document_ids,
            thinking: record.thinking,
            analysis: record.analysis,
            steps: record.steps.into_iter().map(Into::into).collect(),
            evidence: record.evidence.into_iter().map(Into::into).collect(),
            reasoning: record.reasoning,
            answer: record.answer,
            attempt: check.attempt,
            nearest: check.nearest.into_iter().map(Into::into).collect(),
            support: check.support,
            claims: check.claims.into_iter().map(Into::into).collect(),
            value: check.value,
            calculations: check.calculations.into_iter().map(Into::into).collect(),
            reading,
            usage: record.usage.into(),
            timings: record.timings.into(),
            warnings: record.warnings,
            feedback: record.feedback.map(Into::into),
            error: record.failure.map(|failure| Failure { code: failure.code, detail: failure.detail }),
        }
    }
}

impl ReadingReport {
    fn new(record: ReadingRecord, documents: usize) -> Self {
        let ReadingRecord { mode, tokens_read, tokens_total, documents_searched, passages } = record;
        let mode = match mode {
            ModeRecord::Auto | ModeRecord::Whole => ReadingMode::Whole,
            ModeRecord::Select => ReadingMode::Select,
            ModeRecord::Agent => ReadingMode::Agent,
        };
        let passages = passages.into_iter().map(Into::into).collect();
        Self { mode, tokens_read, tokens_total, documents_searched: documents_searched.unwrap_or(documents), passages }
    }
}

impl From<AnswerStatus> for Status {
    fn from(record: AnswerStatus) -> Self {
        match record {
            AnswerStatus::Answered => Self::Answered,
            AnswerStatus::Unsupported => Self::Unsupported,
            AnswerStatus::NoEvidence => Self::NoEvidence,
            AnswerStatus::Unverified => Self::Unverified,
            AnswerStatus::Incomplete => Self::Incomplete,
            AnswerStatus::Queued => Self::Queued,
            AnswerStatus::Running => Self::Running,
            AnswerStatus::Cancelled => Self::Cancelled,
            AnswerStatus::Failed => Self::Failed,
        }
    }
}

impl From<UsageRecord> for Usage {
    fn from(record: UsageRecord) -> Self {
        let UsageRecord { prompt_tokens, cached_tokens, completion_tokens, resumed_tokens } = record;
        Self { prompt_tokens, cached_tokens, completion_tokens, resumed_tokens }
    }
}

impl From<TimingsRecord> for Timings {
    fn from(record: TimingsRecord) -> Self {
        let TimingsRecord { queue_ms, prefill_ms, decode_ms, total_ms } = record;
        Self { queue_ms, prefill_ms, decode_ms, total_ms }
    }
}
