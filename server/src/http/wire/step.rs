use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Location;

/// What a model that reads as an `agent` did in one turn.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Step {
    /// It searched for these words, and was shown a sentence of each of the best passages.
    Search { query: String, hits: Vec<Hit> },
    /// It was shown all of a passage that the latest search listed.
    Open { passage: Location },
    /// It gave the quote that has this position in `evidence`, from 0.
    Quote { evidence_index: usize },
}

/// A passage that a search listed.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Hit {
    pub passage: Location,
    /// What was shown of it.
    pub sentence: Location,
}
