use std::ops::RangeInclusive;

use clap::ValueEnum;
use ear_core::{Truncation, is_blank};
use ear_pipeline::{Question, ReadingMode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::answer_type::AnswerType;
use super::document::{DocumentRef, requested};
use crate::error::ApiError;
use crate::limits;
use crate::service::selection::RequestedDocument;

/// `constrained`: each quote is taken from a document. `free`: the model types its quotes,
/// and the verifier judges them.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, ToSchema, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Quoting {
    #[default]
    Constrained,
    Free,
}

/// `sentence`: each quote is a whole sentence. `span`: it starts and stops at any word.
#[derive(Clone, Copy, Default, Deserialize, ToSchema, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum QuoteUnit {
    #[default]
    Sentence,
    Span,
}

/// `whole` refuses what does not fit; `select` reads the best passages; `auto` reads whole what
/// is within the server's reading budget, and else selects or, with an adapter that was trained only so, reads as an
/// `agent`, in which the model searches in turns.
#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum ReadingChoice {
    #[default]
    Auto,
    Whole,
    Select,
    Agent,
}

/// A question about some documents. A field that is `null` takes its default.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({
    "question": "When is rent due?",
    "documents": [{"title": "Lease", "text": "Rent is due on the first day of each month. Pets are not allowed."}]
})))]
pub struct AnswerRequest {
    #[schema(min_length = 1, max_length = 32768)]
    pub question: String,
    /// Needed, unless they are those of `previous`.
    #[schema(min_items = 1, max_items = 1000)]
    pub documents: Option<Vec<DocumentRef>>,
    /// The id of a stored answer that this question follows up on.
    pub previous: Option<String>,
    pub answer_type: Option<AnswerType>,
    /// An answer with less `support` is withheld as `unsupported`. Above 0, it is refused if the server has no checker.
    #[schema(minimum = 0, maximum = 1, default = 0.5)]
    pub min_support: Option<f64>,
    pub quoting: Option<Quoting>,
    pub quote_unit: Option<QuoteUnit>,
    pub reading: Option<ReadingChoice>,
    /// The most quotes.
    #[schema(minimum = 1, maximum = 100, default = 8)]
    pub max_evidence: Option<u64>,
    /// The most searches and opened passages of an `agent`, together.
    #[schema(minimum = 1, maximum = 100, default = 12)]
    pub max_turns: Option<u64>,
    /// The reply's length, tags included. The prompt is always read, so 1 warms a document up.
    #[schema(format = "uint64", minimum = 1, default = 2048)]
    pub max_tokens: Option<u64>,
    #[schema(minimum = 0, maximum = 2, default = 0)]
    pub temperature: Option<f64>,
    /// Above temperature 0, only the likeliest tokens that together have this share are drawn from. The default is the
    /// model's recommendation.
    #[schema(minimum = 0, maximum = 1)]
    pub top_p: Option<f64>,
    /// The same for so many of the likeliest; 0 for all.
    #[schema(minimum = 0, maximum = 1000000)]
    pub top_k: Option<u64>,
    /// Makes sampling repeatable; drawn at random if left out.
    #[schema(format = "uint64")]
    pub seed: Option<u64>,
    /// Above 1, this many evidence sets are sampled, even at temperature 0, and the reply goes on from
    /// the one that the server's judge scores best. Refused if the server has no judge.
    #[schema(minimum = 1, maximum = 16, default = 1)]
    pub samples: Option<u64>,
    /// Lets a thinking model think first; always on for models that cannot do otherwise.
    #[schema(default = false)]
    pub thinking: Option<bool>,
    /// If false, neither the answer, nor inline documents, nor their KV is kept.
    #[schema(default = true)]
    pub store: Option<bool>,
    /// Sends server-sent events.
    #[schema(default = false)]
    pub stream: Option<bool>,
    /// Answers 202 once the question is stored as a job; poll `GET /v1/answers/{id}` for its reply.
    #[schema(default = false)]
    pub background: Option<bool>,
}

impl AnswerRequest {
    /// Empty for those of `previous`.
    pub fn take_documents(&mut self) -> Result<Vec<RequestedDocument>, ApiError> {
        match self.documents.take() {
            Some(documents) => requested(documents),
            None if self.previous.is_some() => Ok(Vec::new()),
            None => Err(ApiError::invalid("missing field `documents`")),
        }
    }

    pub fn check(&self) -> Result<Question, ApiError> {
        check_words("question", &self.question)?;
        if self.background == Some(true) && self.stream == Some(true) {
            return Err(ApiError::invalid(
                "`background` and `stream` cannot both be true: a background answer is polled",
            ));
        } else if self.background == Some(true) && self.store == Some(false) {
            return Err(ApiError::invalid("`background: true` needs `store: true`: the job and its answer are stored"));
        }
        let unit = match self.quote_unit.unwrap_or_default() {
            QuoteUnit::Sentence => ear_core::QuoteUnit::Sentence,
            QuoteUnit::Span => ear_core::QuoteUnit::Span,
        };
        let count = |field, value: Option<u64>, default: usize, most: usize| {
            in_range(field, value.unwrap_or(default as u64), 1..=most as u64).map(|count| count as usize)
        };
        let mut question = Question::new(&self.question);
        question.previous = self.previous.clone();
        question.answer_type = self.answer_type.clone().unwrap_or_default().check()?;
        let min_support = self.min_support.map(|least| in_range("min_support", least, 0.0..=1.0)).transpose()?;
        question.min_support = min_support.map(|least| least as f32);
        question.constraint = (self.quoting != Some(Quoting::Free)).then_some(unit);
        question.reading = match self.reading.unwrap_or_default() {
            ReadingChoice::Auto => ReadingMode::Auto,
            ReadingChoice::Whole => ReadingMode::Whole,
            ReadingChoice::Select => ReadingMode::Select,
            ReadingChoice::Agent => ReadingMode::Agent,
        };
        question.max_evidence = count("max_evidence", self.max_evidence, question.max_evidence, limits::EVIDENCE)?;
        question.max_turns = count("max_turns", self.max_turns, question.max_turns, limits::TURNS)?;
        question.max_tokens = count("max_tokens", self.max_tokens, question.max_tokens, usize::MAX)?;
        question.samples = count("samples", self.samples, question.samples, Question::MAX_SAMPLES)?;
        question.temperature = in_range("temperature", self.temperature.unwrap_or(0.0), 0.0..=2.0)? as f32;
        question.truncation = Truncation {
            top_k: self
                .top_k
                .map(|count| in_range("top_k", count, 0..=1_000_000))
                .transpose()?
                .map(|count| count as usize),
            top_p: self.top_p.map(|share| in_range("top_p", share, 0.0..=1.0)).transpose()?.map(|share| share as f32),
        };
        question.seed = self.seed.unwrap_or_else(|| getrandom::u64().unwrap_or_default());
        question.thinking = self.thinking.unwrap_or(false);
        question.store = self.store.unwrap_or(true);
        Ok(question)
    }
}

/// A question or a query.
pub(super) fn check_words(field: &str, text: &str) -> Result<(), ApiError> {
    if text.chars().all(is_blank) {
        return Err(ApiError::invalid(format!("`{field}` is blank")));
    }
    limits::check_count(text.chars().count(), limits::QUESTION_CHARACTERS, &format!("characters in `{field}`"))
}

pub(super) fn in_range<T: PartialOrd + std::fmt::Display>(
    field: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<T, ApiError> {
    match range.into_inner() {
        (least, most) if value >= least && value <= most => Ok(value),
        (_, most) if value > most => {
            Err(ApiError::invalid(format!("`{field}` is {value}, and must be at most {most}")))
        }
        (least, _) => Err(ApiError::invalid(format!("`{field}` is {value}, and must be at least {least}"))),
    }
}
