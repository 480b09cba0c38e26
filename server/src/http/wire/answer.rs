use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Evidence, Location, Step};
use crate::problem::{Code, Problem};

/// `answered`: there are quotes and all are real, which does not make the answer right.
/// `no_evidence`: the model says that the documents do not say. `unverified`: a quote was not
/// found. `incomplete`: the answer did not end, or no quote was whole, within `max_tokens`.
/// Only a background answer is ever `queued`, `running`, `cancelled` or `failed`.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Answered,
    NoEvidence,
    Unverified,
    Incomplete,
    Queued,
    Running,
    Cancelled,
    Failed,
}

impl Status {
    pub const OF_REPLIES: [Self; 4] = [Self::Answered, Self::NoEvidence, Self::Unverified, Self::Incomplete];
    pub const OF_JOBS: [Self; 4] = [Self::Queued, Self::Running, Self::Cancelled, Self::Failed];

    pub fn name(self) -> &'static str {
        match self {
            Self::Answered => "answered",
            Self::NoEvidence => "no_evidence",
            Self::Unverified => "unverified",
            Self::Incomplete => "incomplete",
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Cancelled => "cancelled",
            Self::Failed => "failed",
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

/// A reply in four stages. A background answer that is not finished holds what its last milestone did.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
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
    /// Present if the model read as an `agent`: its turns, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    pub evidence: Vec<Evidence>,
    pub reasoning: String,
    /// Empty if there is no evidence.
    pub answer: String,
    pub reading: Reading,
    pub usage: Usage,
    pub timings: Timings,
    /// Whatever was cut or left unread, and reasons to doubt the model.
    pub warnings: Vec<String>,
    /// Present if the status is `failed`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

/// Why a background answer failed.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub code: Code,
    pub detail: String,
}

impl Answer {
    /// The text of a stage, by its name in a stream.
    pub fn stage_mut(&mut self, stage: &str) -> Option<&mut String> {
        match stage {
            "thinking" => Some(&mut self.thinking),
            "analysis" => Some(&mut self.analysis),
            "reasoning" => Some(&mut self.reasoning),
            "answer" => Some(&mut self.answer),
            _ => None,
        }
    }

    fn evidence_events(&self) -> Vec<StreamEvent> {
        let (mut quotes, mut events) = (self.evidence.iter().cloned().map(StreamEvent::Evidence), Vec::new());
        for step in &self.steps {
            if matches!(step, Step::Quote { .. }) {
                events.extend(quotes.next());
            }
            events.push(StreamEvent::Step(step.clone()));
        }
        events.extend(quotes);
        events
    }

    /// A stream that ends in this reply.
    pub fn into_events(mut self) -> Vec<StreamEvent> {
        let Usage { prompt_tokens: tokens_total, cached_tokens, .. } = self.usage;
        let progress = |tokens_read| StreamEvent::Progress { tokens_read, tokens_total };
        let mut events = vec![progress(cached_tokens), progress(tokens_total)];
        for stage in ["thinking", "analysis", "evidence", "reasoning", "answer"] {
            let told: Vec<_> = match self.stage_mut(stage).cloned() {
                Some(text) if text.is_empty() => continue,
                Some(text) => vec![StreamEvent::Delta { stage, text }],
                None => self.evidence_events(),
            };
            events.push(StreamEvent::Stage { stage });
            events.extend(told);
        }
        events.push(StreamEvent::Done(Box::new(self)));
        events
    }
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReadingMode {
    Whole,
    Select,
    Agent,
}

/// What the model read.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Reading {
    pub mode: ReadingMode,
    pub tokens_read: usize,
    pub tokens_total: usize,
    /// In modes `select` and `agent`, the passages read, in document order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passages: Vec<Location>,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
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

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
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
    Error(Problem),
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
