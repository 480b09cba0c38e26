use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Evidence, Location};
use crate::problem::Problem;

/// `answered`: there are quotes and all are real, which does not make the answer right.
/// `no_evidence`: the model says that the documents do not say. `unverified`: a quote was not
/// found. `incomplete`: the answer did not end, or no quote was whole, within `max_tokens`.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Answered,
    NoEvidence,
    Unverified,
    Incomplete,
}

impl Status {
    pub const ALL: [Self; 4] = [Self::Answered, Self::NoEvidence, Self::Unverified, Self::Incomplete];

    pub fn name(self) -> &'static str {
        match self {
            Self::Answered => "answered",
            Self::NoEvidence => "no_evidence",
            Self::Unverified => "unverified",
            Self::Incomplete => "incomplete",
        }
    }
}

impl From<ear_core::Status> for Status {
    fn from(status: ear_core::Status) -> Self {
        match status {
            ear_core::Status::Answered => Self::Answered,
            ear_core::Status::NoEvidence => Self::NoEvidence,
            ear_core::Status::Unverified => Self::Unverified,
            ear_core::Status::Incomplete => Self::Incomplete,
        }
    }
}

/// A reply in four stages.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Answer {
    pub id: String,
    #[schema(format = DateTime)]
    pub created_at: String,
    /// The model that wrote it.
    pub model: String,
    pub status: Status,
    pub question: String,
    /// The ids of the request's documents, in order; null for one that is not stored.
    #[serde(default)]
    pub document_ids: Vec<Option<String>>,
    /// Present if the model thought first.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub thinking: String,
    pub analysis: String,
    pub evidence: Vec<Evidence>,
    pub reasoning: String,
    /// Empty if there is no evidence.
    pub answer: String,
    pub reading: Reading,
    pub usage: Usage,
    pub timings: Timings,
    /// Whatever was cut or left unread, and reasons to doubt the model.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReadingMode {
    Whole,
    Select,
}

/// What the model read.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Reading {
    pub mode: ReadingMode,
    pub tokens_read: usize,
    pub tokens_total: usize,
    /// In mode `select`, the passages read, in document order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passages: Vec<Location>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Usage {
    pub prompt_tokens: usize,
    /// Prompt tokens that did not have to be read again.
    pub cached_tokens: usize,
    /// With `samples`, also those of the evidence sets that were not picked.
    pub completion_tokens: usize,
}

#[derive(Serialize, Deserialize, ToSchema)]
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
    /// `done`: the whole reply, and the last event.
    Done(Box<Answer>),
    /// `error`: the last event, in place of `done`.
    Error(Problem),
}

impl StreamEvent {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Progress { .. } => "progress",
            Self::Delta { .. } => "delta",
            Self::Stage { .. } => "stage",
            Self::Evidence(_) => "evidence",
            Self::Done(_) => "done",
            Self::Error(_) => "error",
        }
    }
}
