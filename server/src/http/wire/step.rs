use serde::Serialize;
use utoipa::ToSchema;

use super::evidence::Location;
use crate::service::records::{HitRecord, StepRecord};

/// What a model that reads as an `agent` did in one turn.
#[derive(Clone, Serialize, ToSchema)]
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
#[derive(Clone, Serialize, ToSchema)]
pub struct Hit {
    pub passage: Location,
    /// What was shown of it.
    pub sentence: Location,
}

impl From<StepRecord> for Step {
    fn from(record: StepRecord) -> Self {
        let hit = |hit: HitRecord| Hit { passage: hit.passage.into(), sentence: hit.sentence.into() };
        match record {
            StepRecord::Search { query, hits } => Self::Search { query, hits: hits.into_iter().map(hit).collect() },
            StepRecord::Open { passage } => Self::Open { passage: passage.into() },
            StepRecord::Quote { evidence_index } => Self::Quote { evidence_index },
        }
    }
}
