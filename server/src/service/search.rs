//! Ranks documents' passages for a query, by the search that answers use. It stores nothing.

use std::sync::Arc;
use std::time::Instant;

use ear_retrieval::{RankedPassage, Ranking};

use super::activity::Activity;
use super::compute::Compute;
use super::indexes::Indexes;
use super::loaded_document::{file_warnings, take_indexes, texts_of};
use super::loader::{Loader, RequestedDocument};
use super::metrics::Metrics;
use super::model_slot::ModelSlot;
use super::queue::Queue;
use super::quote_checker::Locator;
use crate::error::ApiError;
use crate::owner::Caller;
use crate::store::records::LocationRecord;

pub struct Searches {
    pub(super) model: ModelSlot,
    pub(super) queue: Queue,
    pub(super) loader: Loader,
    pub(super) indexes: Indexes,
    pub(super) compute: Compute,
    pub(super) activity: Activity,
    pub(super) metrics: Arc<Metrics>,
}

pub struct Search {
    pub query: String,
    pub documents: Vec<RequestedDocument>,
    pub limit: usize,
}

pub struct FoundPassages {
    /// Best first.
    pub passages: Vec<FoundPassage>,
    pub warnings: Vec<String>,
}

pub struct FoundPassage {
    pub text: String,
    pub score: f32,
    pub location: LocationRecord,
}

impl Searches {
    pub async fn search(&self, caller: &Caller, search: Search) -> Result<FoundPassages, ApiError> {
        let Search { query, documents, limit } = search;
        let (answerer, mut ticket) = (self.model.answerer()?, self.queue.join(caller)?);
        // Before the documents are read, so that a search which waits holds no memory.
        let held = (self.queue.wait(caller, &mut ticket).await, self.activity.begin());
        let started = Instant::now();
        let documents = self.loader.load(&caller.owner, documents).await?;
        let mut documents = self.indexes.attach(&caller.owner, documents).await?;
        let rank = move || {
            let (_held, indexes) = (held, take_indexes(&mut documents));
            let (texts, locator) = (texts_of(&documents), Locator::new(&documents));
            let Ranking { passages, warnings, .. } =
                answerer.planner.retriever.corpus(&texts, &indexes).search(&texts, &query, limit)?;
            let found = |RankedPassage { span, score, .. }| FoundPassage {
                text: span.text(&texts).to_owned(),
                score,
                location: locator.locate(span),
            };
            let warnings = [file_warnings(&documents), warnings].concat();
            Ok(FoundPassages { passages: passages.into_iter().map(found).collect(), warnings })
        };
        let found = self.compute.run(rank).await?;
        self.metrics.record_search(found.passages.len(), started.elapsed());
        Ok(found)
    }
}
