//! Each of some questions, asked of each of some documents. Their pairs become background jobs as the model has room.

use std::collections::HashSet;
use std::sync::Arc;

use ear_core::Document;
use ear_pipeline::{Answerer, Question};
use futures::{Stream, stream};
use sha2::{Digest, Sha256};

use super::agenda::Agenda;
use super::answering::without_documents;
use super::deletions::Deletions;
use super::job_record::record_of;
use super::jobs::Jobs;
use super::selection::{OneDocument, RequestedDocument};
use crate::error::{ApiError, Code};
use crate::limits;
use crate::owner::{Caller, Owner};
use crate::store::records::{AnswerRecord, AnswerStatus, BatchRecord, JobRecord, PairRecord};
use crate::store::{Advance, IndexKind, Listing, NewBatch, OpenPairs, PageRequest, Pair, PairStart, Store};

/// One in so many of the model's places is kept for people who are asking.
const PLACES_PER_KEPT: usize = 4;

pub struct Batches {
    pub(super) store: Store,
    pub(super) jobs: Arc<Jobs>,
    pub(super) deletions: Arc<Deletions>,
}

struct Starter<'a> {
    answerer: Arc<Answerer>,
    kind: IndexKind,
    /// None if each pair reads by itself.
    agenda: Option<&'a Agenda>,
}

impl Batches {
    /// Returns once the batch is on disk. A question that could never be answered is refused here, not failed later.
    pub async fn create(
        &self,
        caller: &Caller,
        questions: Vec<Question>,
        documents: Vec<RequestedDocument>,
    ) -> Result<BatchRecord, ApiError> {
        let Jobs { model, planning, disk, added, .. } = &*self.jobs;
        let (answerer, kind, owner) = (model.answerer()?, model.index_kind()?, caller.owner.clone());
        let candidates = planning.loader.selector.expand(&owner, documents).await?;
        let pairs = candidates.len() * questions.len();
        limits::check_count(pairs, limits::BATCH_PAIRS, "pairs of a document and a question")?;
        let max_text_bytes = planning.loader.max_text_bytes;
        let prepare = move || {
            for (index, question) in questions.iter().enumerate() {
                let plan = answerer.plan(question, &[Document { title: None, text: "." }], &[], 1);
                plan.map_err(|error| ApiError::from(error).within(&format!("questions[{index}]")))?;
            }
            let (mut ids, mut inline, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
            for candidate in candidates {
                let id = match candidate.into() {
                    OneDocument::Stored(id) => id,
                    OneDocument::Loaded(mut document) => {
                        limits::check_text_bytes(document.text.len(), max_text_bytes)?;
                        document.count_tokens(&answerer.planner.tokenizer);
                        let id = document.id_for(&owner);
                        document.id = Some(id.clone());
                        inline.push(document);
                        id
                    }
                };
                ids.extend(seen.insert(id.clone()).then_some(id));
            }
            Ok((Vec::from_iter(questions.iter().map(|question| record_of(question, Vec::new()))), ids, inline))
        };
        let (questions, documents, inline) = &planning.compute.run(prepare).await?;
        let inline = &Vec::from_iter(inline.iter().filter_map(|document| document.new_row(&kind)));
        let id = &format!("batch_{}", uuid::Uuid::now_v7().simple());
        let batch = NewBatch { id, questions, documents, inline };
        disk.write(|| self.store.add_batch(caller, &batch)).await?;
        planning.indexes.queued.notify_one();
        added.notify_one();
        self.get(&caller.owner, id).await
    }

    pub async fn list(&self, owner: &Owner, page: PageRequest) -> Result<Listing<BatchRecord>, ApiError> {
        Ok(self.store.batches(owner, page).await?)
    }

    pub async fn get(&self, owner: &Owner, id: &str) -> Result<BatchRecord, ApiError> {
        self.store.batch(owner, id).await?.ok_or_else(|| ApiError::not_found("batch", id))
    }

    /// Every pair as it stands, document by document, a few documents at a time.
    pub fn results(
        &self,
        owner: Owner,
        batch: BatchRecord,
    ) -> impl Stream<Item = Result<Vec<PairRecord>, ApiError>> + use<> {
        stream::try_unfold((self.store.clone(), owner, batch, 0), async |(store, owner, batch, first)| {
            let (pairs, next) = store.batch_results(&owner, &batch, first).await?;
            Ok((!pairs.is_empty()).then_some((pairs, (store, owner, batch, next))))
        })
    }

    /// Stops its work, and keeps its finished answers.
    pub async fn cancel(&self, owner: &Owner, id: &str) -> Result<BatchRecord, ApiError> {
        self.get(owner, id).await?;
        self.jobs.disk.write(|| self.store.cancel_batch(owner, id)).await?;
        self.jobs.doubts.send_replace(());
        self.get(owner, id).await
    }

    pub async fn delete(self: Arc<Self>, owner: Owner, id: String) -> Result<(), ApiError> {
        // A hang-up must not leave it half done.
        let tasks = self.jobs.shutdown.tasks.clone();
        let delete = async move {
            self.cancel(&owner, &id).await?;
            let documents = self.jobs.disk.write(|| self.store.delete_batch(&owner, &id)).await?;
            self.deletions.forget(&owner, documents).await
        };
        tasks.spawn(delete).await?
    }

    /// Moves the batch whose turn it is on, or `only` that one, if there is room beside `running` jobs. While people
    /// are asking, a batch has one job at a time. Returns whether any got on.
    pub(super) async fn advance(
        &self,
        running: usize,
        only: Option<&str>,
        agenda: &mut Agenda,
    ) -> Result<bool, ApiError> {
        let Jobs { model, disk, planning, .. } = &*self.jobs;
        let (answerer, kind) = (model.answerer()?, model.index_kind()?);
        let places = answerer.engine.info().concurrency;
        if running > 0 && (running + places.div_ceil(PLACES_PER_KEPT) >= places || !model.queue()?.is_empty()) {
            return Ok(false);
        }
        let due = self.store.due_batches(only).await?;
        // Other batches or replicas would part the pairs of a shared reading, and each would read all of it.
        let has_all_jobs = |(queued, leased)| queued + leased <= running as i64;
        let shares = answerer.shares_readings() && due.len() == 1 && has_all_jobs(self.store.count_jobs().await?);
        let starter = Starter { answerer, kind, agenda: shares.then_some(agenda) };
        for (owner, id) in due {
            match disk.write(|| self.store.advance_batch(&owner, &id, &starter)).await {
                Ok(Advance::Moved) => return Ok(true),
                Ok(Advance::Undecided(open)) => {
                    *agenda = Agenda::new(planning, &owner, open).await;
                    return Ok(true);
                }
                Ok(Advance::Stood) => {}
                // A damaged one must not hold up all other work. Its own routes tell of the damage.
                Err(error) if error.code == Code::Internal => {}
                Err(error) => return Err(error),
            }
        }
        Ok(false)
    }
}

impl PairStart for Starter<'_> {
    fn index_kind(&self) -> &IndexKind {
        &self.kind
    }

    fn key(&self, request: &JobRecord) -> String {
        let Answerer { name, prompting, checker, planner, engine, .. } = &*self.answerer;
        let reading = (prompting.read_budget, prompting.stops_early);
        let setup = (env!("CARGO_PKG_VERSION"), name, engine.fingerprint(), reading, checker.is_some());
        let request = JobRecord { shared_passages: Vec::new(), ..request.clone() };
        let parts = serde_json::json!([setup, planner.retriever.embedder_fingerprint(), request]);
        format!("{:x}", Sha256::digest(parts.to_string()))
    }

    fn pick(&self, open: &OpenPairs) -> Option<Pair> {
        match self.agenda {
            Some(agenda) => agenda.next(open).or(open.pairs.first().filter(|_| open.pairs.len() == 1)).cloned(),
            None => open.pairs.first().cloned(),
        }
    }

    fn outline(&self, request: &JobRecord) -> AnswerRecord {
        AnswerRecord {
            status: AnswerStatus::Queued,
            document_ids: request.documents.iter().map(|document| Some(document.id.clone())).collect(),
            ..without_documents(&self.answerer, request.question.clone(), Vec::new())
        }
    }
}
