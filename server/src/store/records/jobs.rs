//! Jobs and batches.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::answers::{AnswerRecord, ModeRecord};

/// A background job's question. A field that is null or missing takes its default.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobRecord {
    pub question: String,
    pub documents: Vec<JobDocument>,
    pub quoting: Option<QuotingRecord>,
    pub quote_unit: Option<UnitRecord>,
    pub reading: Option<ModeRecord>,
    pub max_evidence: Option<usize>,
    pub max_turns: Option<usize>,
    pub max_tokens: Option<usize>,
    pub temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_p: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_k: Option<usize>,
    pub seed: u64,
    pub samples: Option<usize>,
    pub thinking: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_support: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer_type: Option<AnswerTypeRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shortlist: Option<ShortlistRecord>,
    /// Of a batch's pair: bytes of its one document.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shared_passages: Vec<Range<usize>>,
}

/// How a request's documents were picked from collections that were too large to load.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShortlistRecord {
    pub documents_searched: usize,
    pub warnings: Vec<String>,
}

/// Any but text.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnswerTypeRecord {
    Boolean,
    Number,
    Date,
    List,
    Choices(Vec<String>),
    Schema(Value),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct JobDocument {
    pub id: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuotingRecord {
    Constrained,
    Free,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UnitRecord {
    Sentence,
    Span,
}

pub struct BatchRecord {
    pub id: String,
    /// RFC 3339.
    pub created_at: String,
    pub status: BatchStatus,
    pub questions: Vec<String>,
    /// Both in pairs.
    pub done: usize,
    pub total: usize,
    pub seconds_left: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BatchStatus {
    Queued,
    Running,
    Completed,
    Cancelled,
}

/// One question of a batch, on one document.
pub struct PairRecord {
    pub document_id: String,
    pub title: Option<String>,
    pub question_index: usize,
    pub question: String,
    pub was_started: bool,
    /// None until it is started, and once its answer is deleted.
    pub answer: Option<AnswerRecord>,
}
