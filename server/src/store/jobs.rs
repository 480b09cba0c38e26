//! Background jobs. An attempt holds a job under a lease, and only the holder may change or end it,
//! so a job is finished once however many attempts it takes.

use std::time::Duration;

use sqlx::{Any, Executor, Row};

use super::answers::earlier;
use super::columns::{after, from_json, now, sought, to_json};
use super::database::Store;
use super::documents::{NewDocumentRow, longest_text};
use super::records::{AnswerRecord, AnswerStatus, FailureRecord, JobRecord, REQUEST_FORMAT};
use super::transaction::OwnerTransaction;
use crate::error::{ApiError, Code};
use crate::owner::{Caller, Owner};

pub struct NewJob<'a> {
    /// What is shown until the job ends.
    pub answer: &'a AnswerRecord,
    pub request: &'a JobRecord,
    pub inline: &'a [NewDocumentRow<'a>],
}

/// An attempt's hold on a job.
pub struct Lease {
    pub owner: Owner,
    pub id: String,
    pub created_at: i64,
    pub resume_point: Option<String>,
    /// Attempts in a row that broke off with no new resume point.
    pub crashes: u32,
    /// Whether the attempt before let its lease run out.
    pub is_taken_over: bool,
    request: String,
    token: String,
}

impl Lease {
    /// A damaged one fails its own job, and not the search for the next.
    pub fn request(&self) -> sqlx::Result<JobRecord> {
        from_json("job", &self.request)
    }
}

pub enum AttemptOutcome {
    Finished(Box<AnswerRecord>),
    Failed(FailureRecord),
    /// To be tried again after the pause.
    Released {
        pause: Duration,
        crashed: bool,
    },
}

impl Store {
    /// Stores the job with its inline documents, or nothing. Returns an earlier try's answer instead, if there is one.
    pub async fn add_job(
        &self,
        caller: &Caller,
        job: NewJob<'_>,
        max_jobs: usize,
    ) -> Result<Option<AnswerRecord>, ApiError> {
        let mut transaction = self.begin_adding(&caller.owner, longest_text(job.inline)).await?;
        if let Some(earlier) = earlier(transaction.connection(), caller).await? {
            return Ok(Some(earlier));
        }
        if self.file.is_none() {
            // The count is of all owners' jobs. SQLite has one writer anyway.
            transaction
                .connection()
                .execute("SELECT 1 FROM pg_advisory_xact_lock('jobs'::regclass::oid::bigint)")
                .await?;
        }
        check_job_room(transaction.connection(), caller, max_jobs).await?;
        transaction.insert_answer(caller, job.answer, job.inline).await?;
        transaction.check_room(caller)?;
        transaction.insert_job(&job.answer.id, job.request, None).await?;
        transaction.commit().await?;
        Ok(None)
    }

    /// Refuses as [`Self::add_job`] would, before any work is spent on the job.
    pub async fn check_job_room(&self, caller: &Caller, max_jobs: usize) -> Result<(), ApiError> {
        check_job_room(&self.pool, caller, max_jobs).await
    }

    /// The owner, id and crashes of the jobs that may be claimed next. Owners take turns; each one's oldest job is first.
    /// With `only`, those of that batch alone.
    pub async fn due_jobs(&self, limit: usize, only: Option<&str>) -> sqlx::Result<Vec<(Owner, String, u32)>> {
        const DUE: &str = "SELECT jobs.owner, id, crashes + CASE WHEN lease IS NULL THEN 0 ELSE 1 END \
                           FROM jobs JOIN owners ON owners.owner = jobs.owner \
                           WHERE lease_until <= $1 AND request_format = $2 AND ($4 = '' OR batch_id = $4) \
                           ORDER BY served_at, created_at, id LIMIT $3";
        let query = sqlx::query_as(DUE).bind(self.clock().await?).bind(REQUEST_FORMAT).bind(limit as i64);
        let query = query.bind(only.unwrap_or_default());
        let due: Vec<(String, String, i64)> = self.promptly(query.fetch_all(&self.pool)).await?;
        Ok(due.into_iter().map(|(owner, id, crashes)| (Owner::named(owner), id, crashes as u32)).collect())
    }

    /// None if another attempt was quicker.
    pub async fn claim_job(&self, owner: &Owner, id: &str, term: Duration) -> sqlx::Result<Option<Lease>> {
        const FIND: &str = "SELECT created_at, lease, crashes, request, resume_point FROM jobs \
                            WHERE owner = $1 AND id = $2 AND lease_until <= $3";
        const HOLD: &str = "UPDATE jobs SET lease = $3, lease_until = $4, crashes = $5 WHERE owner = $1 AND id = $2";
        let now = self.clock().await?;
        let mut transaction = self.begin(owner).await?;
        let find = sqlx::query(FIND).bind(transaction.owner).bind(id).bind(now);
        let Some(row) = find.fetch_optional(transaction.connection()).await? else { return Ok(None) };
        let is_taken_over = row.try_get::<Option<String>, _>("lease")?.is_some();
        let lease = Lease {
            owner: owner.clone(),
            id: id.to_owned(),
            created_at: row.try_get("created_at")?,
            request: row.try_get("request")?,
            resume_point: row.try_get("resume_point")?,
            crashes: row.try_get::<i64, _>("crashes")? as u32 + u32::from(is_taken_over),
            is_taken_over,
            token: uuid::Uuid::new_v4().simple().to_string(),
        };
        let hold = sqlx::query(HOLD).bind(transaction.owner).bind(id).bind(&lease.token).bind(after(now, term));
        hold.bind(i64::from(lease.crashes)).execute(transaction.connection()).await?;
        let served = sqlx::query("UPDATE owners SET served_at = $2 WHERE owner = $1").bind(transaction.owner).bind(now);
        served.execute(transaction.connection()).await?;
        transaction.set_status(id, AnswerStatus::Running).await?;
        transaction.commit().await?;
        Ok(Some(lease))
    }

    /// Renews the lease, and records a new resume point with the reply so far. False if the job is no longer the lease's.
    pub async fn renew_job(
        &self,
        lease: &Lease,
        term: Duration,
        progress: Option<(&str, &AnswerRecord)>,
    ) -> sqlx::Result<bool> {
        let Some(mut transaction) = self.holding(lease, term).await? else { return Ok(false) };
        if let Some((resume_point, so_far)) = progress {
            let query = sqlx::query("UPDATE jobs SET resume_point = $3, crashes = 0 WHERE owner = $1 AND id = $2");
            query.bind(transaction.owner).bind(&lease.id).bind(resume_point).execute(transaction.connection()).await?;
            transaction.set_reply(&lease.id, so_far).await?;
        }
        transaction.commit().await.map(|()| true)
    }

    /// False, with nothing changed, if the job is no longer the lease's.
    pub async fn end_job(&self, lease: &Lease, outcome: &AttemptOutcome) -> sqlx::Result<bool> {
        let pause = if let AttemptOutcome::Released { pause, .. } = outcome { *pause } else { Duration::ZERO };
        let Some(mut transaction) = self.holding(lease, pause).await? else { return Ok(false) };
        let id = lease.id.as_str();
        match outcome {
            AttemptOutcome::Finished(answer) => {
                transaction.set_reply(id, answer).await?;
                transaction.remove_job(id, answer.status).await?;
            }
            AttemptOutcome::Failed(failure) => {
                let query = sqlx::query("UPDATE answers SET failure = $3 WHERE owner = $1 AND id = $2");
                query
                    .bind(transaction.owner)
                    .bind(id)
                    .bind(to_json(failure)?)
                    .execute(transaction.connection())
                    .await?;
                transaction.remove_job(id, AnswerStatus::Failed).await?;
            }
            AttemptOutcome::Released { crashed, .. } => {
                let query =
                    sqlx::query("UPDATE jobs SET lease = NULL, crashes = crashes + $3 WHERE owner = $1 AND id = $2");
                query
                    .bind(transaction.owner)
                    .bind(id)
                    .bind(i64::from(*crashed))
                    .execute(transaction.connection())
                    .await?;
                transaction.set_status(id, AnswerStatus::Queued).await?;
            }
        }
        transaction.commit().await.map(|()| true)
    }

    /// Does nothing to an answer that has ended.
    pub async fn cancel_job(&self, owner: &Owner, id: &str) -> sqlx::Result<()> {
        if !self.has("SELECT id FROM jobs WHERE owner = $1 AND id = $2", owner, id).await? {
            return Ok(());
        }
        let mut transaction = self.begin_removing(owner).await?;
        let removed = transaction.remove_job(&sought(id), AnswerStatus::Cancelled).await;
        self.finish_deletion(transaction, removed).await.map(drop)
    }

    /// How many jobs are queued, and how many are running, on all replicas.
    pub async fn count_jobs(&self) -> sqlx::Result<(i64, i64)> {
        let query = sqlx::query_as("SELECT COUNT(*) - COUNT(lease), COUNT(lease) FROM jobs");
        self.promptly(query.fetch_one(&self.pool)).await
    }

    /// A transaction that begins by making the lease end after `term`; None if it is lost.
    async fn holding<'a>(&self, lease: &'a Lease, term: Duration) -> sqlx::Result<Option<OwnerTransaction<'a>>> {
        const RENEW: &str = "UPDATE jobs SET lease_until = $4 WHERE owner = $1 AND id = $2 AND lease = $3";
        let until = after(self.clock().await?, term);
        let mut transaction = self.begin(&lease.owner).await?;
        let renew = sqlx::query(RENEW).bind(transaction.owner).bind(&lease.id).bind(&lease.token).bind(until);
        Ok((renew.execute(transaction.connection()).await?.rows_affected() > 0).then_some(transaction))
    }
}

impl OwnerTransaction<'_> {
    pub(super) async fn insert_job(&mut self, id: &str, request: &JobRecord, batch: Option<&str>) -> sqlx::Result<()> {
        const INSERT: &str = "INSERT INTO jobs (owner, id, created_at, request_format, request, batch_id) \
                              VALUES ($1, $2, $3, $4, $5, $6)";
        let insert = sqlx::query(INSERT).bind(self.owner).bind(id).bind(now()).bind(REQUEST_FORMAT);
        insert.bind(to_json(request)?).bind(batch).execute(self.connection()).await.map(drop)
    }

    async fn set_status(&mut self, id: &str, status: AnswerStatus) -> sqlx::Result<()> {
        let query = sqlx::query("UPDATE answers SET status = $3 WHERE owner = $1 AND id = $2");
        query.bind(self.owner).bind(id).bind(status.name()).execute(self.connection()).await.map(drop)
    }

    async fn remove_job(&mut self, id: &str, status: AnswerStatus) -> sqlx::Result<()> {
        if self.execute("DELETE FROM jobs WHERE owner = $1 AND id = $2", id).await? > 0 {
            self.set_status(id, status).await?;
        }
        Ok(())
    }
}

async fn check_job_room(
    database: impl Executor<'_, Database = Any>,
    caller: &Caller,
    max_jobs: usize,
) -> Result<(), ApiError> {
    const COUNT: &str = "SELECT COUNT(*), COUNT(CASE WHEN owner = $1 THEN 1 END) FROM jobs";
    let (all, own): (i64, i64) = sqlx::query_as(COUNT).bind(caller.owner.as_str()).fetch_one(database).await?;
    let share = caller.share_of(max_jobs);
    if all as usize >= max_jobs {
        return Err(ApiError::new(Code::QueueFull, format!("the queue of {max_jobs} background jobs is full")));
    } else if own as usize >= share {
        return Err(ApiError::new(Code::QueueFull, format!("this key's share of {share} background jobs is full")));
    }
    Ok(())
}
