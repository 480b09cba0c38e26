//! Questions that are answered after their request has ended. They wait in the database, from where
//! any replica takes them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ear_pipeline::Question;
use tokio::sync::{Notify, watch};

use super::disk_space::DiskSpace;
use super::job_record::record_of;
use super::metrics::Metrics;
use super::model_slot::ModelSlot;
use super::planning::Planning;
use super::selection::RequestedDocument;
use super::shutdown::Shutdown;
use super::sweep::Sweeper;
use crate::error::ApiError;
use crate::owner::{Caller, Owner};
use crate::store::records::{AnswerRecord, JobRecord};
use crate::store::{Lease, NewJob, Store};

#[derive(Clone, Copy)]
pub struct JobLimits {
    /// Unfinished, on all replicas.
    pub max_jobs: usize,
    pub lease: Duration,
    pub attempts: u32,
}

pub struct Jobs {
    pub(super) store: Store,
    pub(super) model: ModelSlot,
    pub(super) disk: DiskSpace,
    pub(super) planning: Planning,
    pub(super) sweeper: Sweeper,
    pub(super) metrics: Arc<Metrics>,
    pub(super) shutdown: Shutdown,
    pub(super) limits: JobLimits,
    pub(super) added: Notify,
    /// Bumped when a job may have been cancelled or deleted, so that those which run here see at once whether they
    /// are still wanted. Elsewhere they see it with their next lease.
    pub(super) doubts: watch::Sender<()>,
}

impl Jobs {
    /// Returns once the job is on disk. A question that could never be answered is refused here, not failed later.
    pub async fn accept(
        &self,
        caller: &Caller,
        question: Question,
        documents: Vec<RequestedDocument>,
    ) -> Result<AnswerRecord, ApiError> {
        if let Some(earlier) = self.store.earlier_answer(caller).await? {
            return Ok(earlier);
        }
        let (answerer, kind) = (self.model.answerer()?, self.model.index_kind()?);
        self.store.check_job_room(caller, self.limits.max_jobs).await?;
        let prepared = self.planning.prepare(&caller.owner, question, documents, Instant::now()).await?;
        let (answer, prepared) = self.planning.compute.run(move || Ok((prepared.outline(&answerer), prepared))).await?;
        let request = JobRecord {
            shortlist: prepared.shortlist.clone(),
            ..record_of(&prepared.plan.question, prepared.document_ids())
        };
        let inline = &prepared.inline_rows(&kind);
        let job = || NewJob { answer: &answer, request: &request, inline };
        let earlier = self.disk.write(|| self.store.add_job(caller, job(), self.limits.max_jobs)).await?;
        self.added.notify_one();
        self.planning.indexes.queued.notify_one();
        Ok(earlier.unwrap_or(answer))
    }

    /// Whether one more job should run here beside `running`. One always waits its turn, so that other questions
    /// cannot keep jobs out. More are left to idle replicas.
    pub(super) fn has_room(&self, running: usize) -> Result<bool, ApiError> {
        let concurrency = self.model.answerer()?.engine.info().concurrency;
        Ok(running == 0 || (running < concurrency && self.model.queue()?.permits.has_free()))
    }

    /// The owner, id and crashes of those that may be claimed next; with `only`, of that batch.
    pub(super) async fn due(&self, limit: usize, only: Option<&str>) -> Result<Vec<(Owner, String, u32)>, ApiError> {
        Ok(self.store.due_jobs(limit, only).await?)
    }

    /// None if another attempt was quicker.
    pub(super) async fn claim(&self, owner: &Owner, id: &str) -> Result<Option<Lease>, ApiError> {
        self.disk.write(|| self.store.claim_job(owner, id, self.limits.lease)).await
    }
}
