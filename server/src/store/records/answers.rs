//! A reply, and its parts.

use ear_core::{Match, Span};
use ear_ingest::{Ocr, PageBox};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::Code;

/// A reply. That of an unfinished job holds what its last resume point did.
#[derive(Clone, Serialize, Deserialize)]
pub struct AnswerRecord {
    pub id: String,
    /// RFC 3339.
    pub created_at: String,
    pub model: String,
    pub status: AnswerStatus,
    pub question: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<String>,
    /// None for a document that is not stored.
    #[serde(default)]
    pub document_ids: Vec<Option<String>>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub thinking: String,
    pub analysis: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepRecord>,
    pub evidence: Vec<QuoteRecord>,
    pub reasoning: String,
    pub answer: String,
    /// None unless the model finished an answer whose quotes are real.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<CheckRecord>,
    pub reading: ReadingRecord,
    pub usage: UsageRecord,
    pub timings: TimingsRecord,
    pub warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feedback: Option<FeedbackRecord>,
    /// It has a column of its own.
    #[serde(skip)]
    pub failure: Option<FailureRecord>,
}

impl AnswerRecord {
    pub fn lists_other_than(&self, document: &str) -> bool {
        self.document_ids.iter().flatten().any(|id| id != document)
    }

    /// As if the document had never been stored. The places in it stay, as they hold none of its text.
    pub fn without_document(mut self, document: &str) -> Self {
        // A correction may be in the document's words.
        self.feedback.take_if(|feedback| feedback.answer.is_some() || !feedback.quotes.is_empty());
        let is_it = |id: &mut String| id == document;
        for (index, id) in self.document_ids.iter_mut().enumerate() {
            if id.take_if(is_it).is_some() {
                self.warnings.retain(|warning| !warning.starts_with(&document_label(index)));
            }
        }
        for quote in self.evidence.iter_mut().chain(self.check.iter_mut().flat_map(|check| &mut check.nearest)) {
            let places = quote.also_at.len();
            quote.also_at.retain(|place| place.document_id.as_deref() != Some(document));
            quote.occurrences -= places - quote.also_at.len();
        }
        let seen = self.steps.iter_mut().flat_map(|step| match step {
            StepRecord::Search { hits, .. } => {
                hits.iter_mut().flat_map(|hit| [&mut hit.passage, &mut hit.sentence]).collect()
            }
            StepRecord::Open { passage } => vec![passage],
            StepRecord::Quote { .. } => Vec::new(),
        });
        for place in seen.chain(&mut self.reading.passages) {
            // A sheet's name is the document's text too.
            place.label.take_if(|_| place.document_id.as_deref() == Some(document));
            place.document_id.take_if(is_it);
        }
        self
    }
}

/// What a user says of an answer.
#[derive(Clone, Serialize, Deserialize)]
pub struct FeedbackRecord {
    pub correct: bool,
    /// The right one. Empty if the documents do not say.
    pub answer: Option<String>,
    pub quotes: Vec<QuoteRecord>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CheckRecord {
    /// An answer that was withheld.
    pub attempt: Option<String>,
    pub support: Option<f32>,
    pub claims: Vec<ClaimRecord>,
    pub value: Value,
    pub calculations: Vec<CalculationRecord>,
    pub nearest: Vec<QuoteRecord>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ClaimRecord {
    pub text: String,
    pub support: f32,
    pub evidence: Vec<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CalculationRecord {
    pub expression: String,
    pub result: String,
    /// Each with the quote that holds it.
    pub operands: Vec<(String, Option<usize>)>,
}

/// Opens each warning that comes from a document's file.
pub fn document_label(index: usize) -> String {
    format!("documents[{index}]")
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnswerStatus {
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

impl AnswerStatus {
    pub const OF_REPLIES: [Self; 5] =
        [Self::Answered, Self::Unsupported, Self::NoEvidence, Self::Unverified, Self::Incomplete];
    pub const OF_JOBS: [Self; 4] = [Self::Queued, Self::Running, Self::Cancelled, Self::Failed];

    pub fn name(self) -> &'static str {
        match self {
            Self::Answered => "answered",
            Self::Unsupported => "unsupported",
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

impl From<ear_core::Status> for AnswerStatus {
    fn from(status: ear_core::Status) -> Self {
        match status {
            ear_core::Status::Answered => Self::Answered,
            ear_core::Status::NoEvidence => Self::NoEvidence,
            ear_core::Status::Unverified => Self::Unverified,
            ear_core::Status::Incomplete => Self::Incomplete,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FailureRecord {
    pub code: Code,
    pub detail: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum StepRecord {
    Search { query: String, hits: Vec<HitRecord> },
    Open { passage: LocationRecord },
    Quote { evidence_index: usize },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct HitRecord {
    pub passage: LocationRecord,
    pub sentence: LocationRecord,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct QuoteRecord {
    pub text: String,
    #[serde(rename = "match")]
    pub kind: QuoteMatch,
    pub occurrences: usize,
    pub location: Option<LocationRecord>,
    pub also_at: Vec<LocationRecord>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub document_title: Option<String>,
    /// Its table's caption and header.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<(String, LocationRecord)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuoteMatch {
    Exact,
    Normalized,
    NotFound,
}

impl QuoteMatch {
    pub const ALL: [Self; 3] = [Self::Exact, Self::Normalized, Self::NotFound];

    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Normalized => "normalized",
            Self::NotFound => "not_found",
        }
    }
}

impl From<Match> for QuoteMatch {
    fn from(kind: Match) -> Self {
        match kind {
            Match::Exact => Self::Exact,
            Match::Normalized => Self::Normalized,
            Match::NotFound => Self::NotFound,
        }
    }
}

impl From<QuoteMatch> for Match {
    fn from(kind: QuoteMatch) -> Self {
        match kind {
            QuoteMatch::Exact => Self::Exact,
            QuoteMatch::Normalized => Self::Normalized,
            QuoteMatch::NotFound => Self::NotFound,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LocationRecord {
    pub document_index: usize,
    pub document_id: Option<String>,
    /// In code points.
    pub start: usize,
    pub end: usize,
    pub utf16_start: usize,
    pub utf16_end: usize,
    pub byte_start: usize,
    pub byte_end: usize,
    pub page_start: Option<u32>,
    pub page_end: Option<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub boxes: Vec<PageBox>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ocr: Option<Ocr>,
}

/// How a citation names a place, by its label and its first and last page.
pub fn place_name(label: Option<&str>, pages: Option<(u32, u32)>) -> Option<String> {
    let pages =
        pages.map(|(first, last)| if first < last { format!("pages {first}-{last}") } else { format!("page {first}") });
    Some(pages.into_iter().chain(label.map(String::from)).collect::<Vec<_>>().join(", "))
        .filter(|name| !name.is_empty())
}

impl LocationRecord {
    pub fn span(&self) -> Span {
        Span::new(self.document_index, self.byte_start..self.byte_end)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ReadingRecord {
    pub mode: ModeRecord,
    pub tokens_read: usize,
    pub tokens_total: usize,
    /// None for those that the answer lists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub documents_searched: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passages: Vec<LocationRecord>,
}

/// A way to read. Only a job's is ever `Auto`.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModeRecord {
    Auto,
    Whole,
    Select,
    Agent,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct UsageRecord {
    pub prompt_tokens: usize,
    pub cached_tokens: usize,
    pub completion_tokens: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resumed_tokens: Option<usize>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TimingsRecord {
    pub queue_ms: u64,
    pub prefill_ms: u64,
    pub decode_ms: u64,
    pub total_ms: u64,
}
