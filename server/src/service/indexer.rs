//! Brings stored documents' indexes to their end, in short turns, each of which is stored.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ear_retrieval::DocumentIndex;
use tokio_util::sync::CancellationToken;

use super::activity::Activity;
use super::indexes::{Indexes, open, terms_of};
use super::metrics::Metrics;
use super::model_slot::ModelSlot;
use crate::error::ApiError;
use crate::store::{IndexKind, IndexLease, Store};

/// Embedded at once. Between two batches the indexer looks whether it should stop.
const BATCH_PASSAGES: usize = 32;
/// After this, another document may have its turn.
const TURN: Duration = Duration::from_secs(1);
/// A turn is also this many times as long as opening its document, so that large ones can alternate cheaply.
const TURN_PER_OPENING: u32 = 4;
/// How long the indexes of an embedder or a version that no server uses are kept, for a way back.
const UNUSED_AGE: Duration = Duration::from_secs(7 * 86_400);

pub struct Indexer {
    pub store: Store,
    pub model: ModelSlot,
    pub indexes: Indexes,
    pub activity: Activity,
    pub metrics: Arc<Metrics>,
    /// How long a turn that is never ended keeps others from its document.
    pub lease: Duration,
}

/// The document of the last turn, which the next need not read again. An id stands for one owner's one text.
pub struct OpenDocument {
    id: String,
    text: String,
    index: DocumentIndex,
    opening: Duration,
}

impl Indexer {
    /// Queues the documents of an earlier release, of another embedder and of other replicas.
    pub async fn reconcile(&self) -> Result<(), ApiError> {
        let documents = self.store.queue_missing_indexes(&self.model.index_kind()?).await?;
        if documents > 0 {
            tracing::info!(documents, "stored documents are to be indexed");
            self.indexes.queued.notify_one();
        }
        let indexes = self.store.drop_unused_indexes(UNUSED_AGE).await?;
        if indexes > 0 {
            tracing::info!(indexes, "unused indexes were deleted");
        }
        Ok(())
    }

    /// Returns whether there was anything to do.
    pub async fn take_turn(
        &self,
        last: &mut Option<Arc<OpenDocument>>,
        stop: &CancellationToken,
    ) -> Result<bool, ApiError> {
        let (kind, before) = (self.model.index_kind()?, last.take());
        let Some(lease) = self.store.lease_index(&kind, self.lease).await? else { return Ok(false) };
        let turn = async {
            let Some(record) = lease.record else { return self.make_terms(&lease, &kind).await };
            *last = match before.filter(|document| document.id == lease.document) {
                Some(document) => Some(document),
                None => self.open(&lease, &kind).await?.map(Arc::new),
            };
            match last.clone() {
                Some(document) => self.embed(&lease, &kind, document, record.done, stop.clone()).await,
                None => Ok(()),
            }
        };
        turn.await.inspect_err(|_| self.metrics.index_failures.inc()).map_err(|error| error.within(&lease.document))?;
        Ok(true)
    }

    /// None if the document was deleted meanwhile.
    async fn text(&self, lease: &IndexLease) -> Result<Option<String>, ApiError> {
        Ok(self.store.document_texts(&lease.owner, &[&lease.document]).await?.pop().map(|row| row.text))
    }

    async fn make_terms(&self, lease: &IndexLease, kind: &IndexKind) -> Result<(), ApiError> {
        let Some(text) = self.text(lease).await? else { return Ok(()) };
        let terms = tokio::task::spawn_blocking(move || terms_of(&text)).await?;
        Ok(self.store.add_terms(lease, kind, &terms).await?)
    }

    /// None if it is gone, or begins again.
    async fn open(&self, lease: &IndexLease, kind: &IndexKind) -> Result<Option<OpenDocument>, ApiError> {
        let (started, id) = (Instant::now(), lease.document.clone());
        let row = self.store.indexes(&lease.owner, &[&id], kind).await?.remove(&id);
        let Some((row, text)) = row.zip(self.text(lease).await?) else { return Ok(None) };
        let open = move || {
            let index = open(&row, None).filter(|index| index.is_of(&text))?;
            Some(OpenDocument { index, id, text, opening: started.elapsed() })
        };
        let document = tokio::task::spawn_blocking(open).await?;
        if document.is_none() {
            self.indexes.rebuild(&lease.owner, &lease.document, kind).await?;
        }
        Ok(document)
    }

    async fn embed(
        &self,
        lease: &IndexLease,
        kind: &IndexKind,
        document: Arc<OpenDocument>,
        first: usize,
        stop: CancellationToken,
    ) -> Result<(), ApiError> {
        let (answerer, activity) = (self.model.answerer()?, self.activity.clone());
        let embed = move || {
            let OpenDocument { text, index, opening, .. } = &*document;
            let deadline = Instant::now() + TURN.max(*opening * TURN_PER_OPENING);
            let (mut end, mut vectors) = (first, Vec::new());
            while end < index.passage_count() && !stop.is_cancelled() {
                let batch = end..index.passage_count().min(end + BATCH_PASSAGES);
                end = batch.end;
                vectors.extend(answerer.planner.retriever.embed(text, index, batch)?);
                if Instant::now() >= deadline || !activity.is_idle() {
                    break;
                }
            }
            Ok::<_, ApiError>((end, vectors))
        };
        let (end, vectors) = tokio::task::spawn_blocking(embed).await??;
        if self.store.add_vectors(lease, kind, first..end, &vectors).await? {
            self.metrics.passages_embedded.inc_by((end - first) as u64);
        }
        Ok(())
    }
}
