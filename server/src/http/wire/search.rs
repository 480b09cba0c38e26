use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::document::{DocumentRef, requested};
use super::evidence::Location;
use super::question::{check_words, in_range};
use crate::error::ApiError;
use crate::limits;
use crate::service::search::{FoundPassage, FoundPassages, Search};

const DEFAULT_LIMIT: u64 = 10;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({
    "query": "When is rent due?",
    "documents": [{"title": "Lease", "text": "Rent is due on the first day of each month. Pets are not allowed."}]
})))]
pub struct SearchRequest {
    #[schema(min_length = 1, max_length = 32768)]
    query: String,
    #[schema(min_items = 1, max_items = 1000)]
    documents: Vec<DocumentRef>,
    /// The most passages.
    #[schema(minimum = 1, maximum = 100, default = 10)]
    limit: Option<u64>,
}

impl SearchRequest {
    pub fn check(self) -> Result<Search, ApiError> {
        check_words("query", &self.query)?;
        let limit = in_range("limit", self.limit.unwrap_or(DEFAULT_LIMIT), 1..=limits::PASSAGES as u64)?;
        Ok(Search { query: self.query, documents: requested(self.documents)?, limit: limit as usize })
    }
}

#[derive(Serialize, ToSchema)]
pub struct SearchResults {
    /// Best first; empty when nothing matches.
    passages: Vec<Passage>,
    documents_searched: usize,
    /// Such as that a document was searched by words alone.
    warnings: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Passage {
    /// The source's own characters.
    text: String,
    /// Higher is better. Scores of different searches do not compare.
    #[schema(minimum = 0, maximum = 1)]
    score: f32,
    location: Location,
    #[schema(required)]
    document_title: Option<String>,
}

impl From<FoundPassages> for SearchResults {
    fn from(FoundPassages { passages, documents_searched, warnings }: FoundPassages) -> Self {
        let passage = |FoundPassage { text, score, document_title, location }| Passage {
            text,
            score,
            location: location.into(),
            document_title,
        };
        Self { passages: passages.into_iter().map(passage).collect(), documents_searched, warnings }
    }
}
