//! The field `ear` of the vendors' requests and replies.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::http::wire::{
    Answer, AnswerRequest, AnswerType, DocumentRef, QuoteUnit, Quoting, ReadingChoice, only_from_objects,
};

/// The fields of `/v1/answers` that the vendors have no word for.
#[derive(Default, Deserialize, ToSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct EarOptions {
    /// Such as a collection. They come after the documents in the messages.
    #[schema(min_items = 1, max_items = 1000)]
    documents: Option<Vec<DocumentRef>>,
    answer_type: Option<AnswerType>,
    #[schema(minimum = 0, maximum = 1)]
    min_support: Option<f64>,
    quoting: Option<Quoting>,
    quote_unit: Option<QuoteUnit>,
    reading: Option<ReadingChoice>,
    #[schema(minimum = 1, maximum = 100)]
    max_evidence: Option<u64>,
    #[schema(minimum = 1, maximum = 100)]
    max_turns: Option<u64>,
    #[schema(minimum = 1, maximum = 16)]
    samples: Option<u64>,
    #[schema(format = "uint64")]
    seed: Option<u64>,
    store: Option<bool>,
}

only_from_objects!(EarOptions);

impl From<EarOptions> for AnswerRequest {
    fn from(options: EarOptions) -> Self {
        let EarOptions { quoting, quote_unit, reading, max_evidence, max_turns, samples, seed, store, .. } = options;
        let EarOptions { documents, answer_type, min_support, .. } = options;
        let rest = Self { documents, answer_type, min_support, ..Self::default() };
        Self { quoting, quote_unit, reading, max_evidence, max_turns, samples, seed, store, ..rest }
    }
}

/// The reply of `/v1/answers`, and which parts of the request were its documents.
#[derive(Serialize, ToSchema)]
pub struct EarReply {
    #[serde(flatten)]
    pub answer: Answer,
    /// In the order of `document_index`, and without those of `ear.documents`.
    pub documents: Vec<RequestPart>,
}

/// Where in the request a document came from.
#[derive(Clone, Serialize, ToSchema)]
pub struct RequestPart {
    /// Such as `messages[0].content[1]`.
    pub path: String,
    #[schema(required)]
    pub title: Option<String>,
    /// The code points of that text before the document starts: 0 unless the question or a template came first.
    pub start: usize,
    /// The `id` of its `<source>`, by which the client links a citation to it.
    #[serde(skip)]
    pub source_id: Option<u32>,
}
