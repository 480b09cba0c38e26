//! Ranks documents' passages for a query, by the search that answers use. It stores nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ear_pipeline::Answerer;
use ear_retrieval::{Corpus, RankedPassage, Ranking};

use super::activity::Activity;
use super::compute::Compute;
use super::indexes::Indexes;
use super::loaded_document::{LoadedDocument, file_warnings, take_indexes, texts_of};
use super::loader::Loader;
use super::metrics::Metrics;
use super::model_slot::ModelSlot;
use super::queue::Queue;
use super::quote_checker::Locator;
use super::selection::RequestedDocument;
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
    pub documents_searched: usize,
    pub warnings: Vec<String>,
}

/// What a search works on.
pub(super) struct Searched<'a> {
    pub answerer: &'a Answerer,
    pub documents: &'a [LoadedDocument],
    pub corpus: &'a Corpus,
    /// More than `documents`, if those were picked from large collections.
    pub count: usize,
    /// About that, and about their files.
    pub warnings: Vec<String>,
}

pub struct FoundPassage {
    pub text: String,
    pub score: f32,
    pub document_title: Option<String>,
    pub location: LocationRecord,
}

impl Searches {
    pub async fn search(&self, caller: &Caller, search: Search) -> Result<FoundPassages, ApiError> {
        let Search { query, documents, limit } = search;
        let queries = vec![query.clone()];
        let rank = move |Searched { documents, corpus, count, warnings: earlier, .. }: Searched| {
            let (texts, locator) = (texts_of(documents), Locator::new(documents));
            let Ranking { passages, warnings, .. } = corpus.search(&texts, &query, limit)?;
            let found = |RankedPassage { span, score, .. }| FoundPassage {
                text: span.text(&texts).to_owned(),
                score,
                document_title: documents[span.document].title.clone(),
                location: locator.locate(span),
            };
            let passages = passages.into_iter().map(found).collect();
            Ok(FoundPassages { passages, documents_searched: count, warnings: [earlier, warnings].concat() })
        };
        let (found, elapsed) = self.in_turn(caller, documents, queries, rank).await?;
        self.metrics.record_search(found.passages.len(), elapsed);
        Ok(found)
    }

    /// Runs `work` on the documents once a core is free. Also returns how long it took from then.
    pub(super) async fn in_turn<T: Send + 'static>(
        &self,
        caller: &Caller,
        documents: Vec<RequestedDocument>,
        queries: Vec<String>,
        work: impl FnOnce(Searched) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<(T, Duration), ApiError> {
        let (answerer, mut ticket) = (self.model.answerer()?, self.queue.join(caller)?);
        // Before the documents are read, so that a search which waits holds no memory.
        let held = (self.queue.wait(caller, &mut ticket).await, self.activity.begin());
        let started = Instant::now();
        let (documents, shortlist) = self.loader.load(&caller.owner, documents, queries).await?;
        let mut documents = self.indexes.attach(&caller.owner, documents).await?;
        let run = move || {
            let (_held, indexes) = (held, take_indexes(&mut documents));
            let corpus = &answerer.planner.retriever.corpus(&texts_of(&documents), &indexes);
            let count = shortlist.as_ref().map_or(documents.len(), |shortlist| shortlist.documents_searched);
            let warnings =
                file_warnings(&documents).into_iter().chain(shortlist.into_iter().flat_map(|own| own.warnings));
            work(Searched { answerer: &answerer, documents: &documents, corpus, count, warnings: warnings.collect() })
        };
        Ok((self.compute.run(run).await?, started.elapsed()))
    }
}
