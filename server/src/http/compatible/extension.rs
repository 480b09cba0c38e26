//! Anthropic's and OpenAI's protocols, translated to and from the job that `/v1/answers` runs.

pub mod anthropic;
mod asking;
mod conversation;
pub mod errors;
mod fields;
mod lone_message;
mod narration;
pub mod openai;
mod wording;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::{Answer, AnswerRequest, QuoteUnit, Quoting, ReadingChoice, only_from_objects};

/// The fields of `/v1/answers` that the vendors have no word for.
#[derive(Default, Deserialize, ToSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct EarOptions {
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
        let EarOptions { quoting, quote_unit, reading, max_evidence, max_turns, samples, seed, store } = options;
        Self { quoting, quote_unit, reading, max_evidence, max_turns, samples, seed, store, ..Self::default() }
    }
}

/// The reply of `/v1/answers`, and which parts of the request were its documents.
#[derive(Serialize, ToSchema)]
pub struct EarReply {
    #[serde(flatten)]
    answer: Answer,
    /// In the order of `document_index`.
    documents: Vec<RequestPart>,
}

/// Where in the request a document came from.
#[derive(Clone, Serialize, ToSchema)]
pub struct RequestPart {
    /// Such as `messages[0].content[1]`.
    path: String,
    #[schema(required)]
    title: Option<String>,
    /// The code points of that text before the document starts: 0 unless the question came first.
    start: usize,
}
