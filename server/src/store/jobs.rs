//! Background jobs. An attempt holds a job under a lease, and only the holder may change or end it,
//! so a job is finished once however many attempts it takes.

use std::time::Duration;

use sqlx::Row;

use super::answers::{REPLY_FORMAT, earlier};
use super::change::Change;
use super::{Store, now, sought, to_json};
use crate::api::{Answer, Failure, Status};
use crate::owner::{Caller, Owner};
use crate::problem::{Code, Problem};
use crate::source::Source;

/// The version of a job's JSON, which is a request of `/v1/answers`. A server leaves others to newer replicas.
const REQUEST_FORMAT: i64 = 1;

pub struct NewJob<'a> {
    /// What is shown until the job ends.
    pub answer: &'a Answer,
    pub request: &'a serde_json::Value,
    pub sources: &'a [Source],
}

/// An attempt's hold on a job.
pub struct Claim {
    pub owner: Owner,
    pub id: String,
    pub created_at: i64,
    pub request: String,
    pub milestone: Option<String>,
    /// Attempts in a row that broke off with no new milestone.
    pub crashes: u32,
    /// Whether the attempt before let its lease run out.
    pub is_taken_over: bool,
    lease: String,
}

pub enum Ending {
    Finished(Box<Answer>),
    Failed(Failure),
    /// To be tried again after the pause.
    Released {
        pause: Duration,
        crashed: bool,
    },
}

impl Store {
    /// Stores the job with its inline documents, or nothing. Returns an earlier try's answer instead, if there is one.
    pub async fn add_job(&self, caller: &Caller, job: NewJob<'_>, max_jobs: usize) -> Result<Option<Answer>, Problem> {
        const COUNT: &str = "SELECT COUNT(*), COUNT(CASE WHEN owner = $1 THEN 1 END) FROM jobs";
        const INSERT: &str =
            "INSERT INTO jobs (owner, id, created_at, request_format, request) VALUES ($1, $2, $3, $4, $5)";
        let mut change = self.change(&caller.owner).await?;
        if let Some(earlier) = earlier(change.connection(), caller).await? {
            return Ok(Some(earlier));
        }
        let (all, own): (i64, i64) = sqlx::query_as(COUNT).bind(change.owner).fetch_one(change.connection()).await?;
        let share = caller.share_of(max_jobs);
        if all as usize >= max_jobs {
            return Err(Problem::new(Code::QueueFull, format!("the queue of {max_jobs} background jobs is full")));
        } else if own as usize >= share {
            return Err(Problem::new(Code::QueueFull, format!("this key's share of {share} background jobs is full")));
        }
        change.insert_answer(caller, job.answer, job.sources).await?;
        change.check_room(caller)?;
        let insert = sqlx::query(INSERT).bind(change.owner).bind(&job.answer.id).bind(now()).bind(REQUEST_FORMAT);
        insert.bind(to_json(job.request)?).execute(change.connection()).await?;
        change.commit().await?;
        Ok(None)
    }

    /// The owner, id and crashes of the jobs that may be claimed next. Owners take turns; each one's oldest job is first.
    pub async fn due_jobs(&self, limit: usize) -> sqlx::Result<Vec<(Owner, String, u32)>> {
        const DUE: &str = "SELECT jobs.owner, id, crashes + CASE WHEN lease IS NULL THEN 0 ELSE 1 END \
                           FROM jobs JOIN owners ON owners.owner = jobs.owner \
                           WHERE lease_until <= $1 AND request_format = $2 ORDER BY served_at, created_at, id LIMIT $3";
        let query = sqlx::query_as(DUE).bind(self.clock().await?).bind(REQUEST_FORMAT).bind(limit as i64);
        let due: Vec<(String, String, i64)> = self.promptly(query.fetch_all(&self.pool)).await?;
        Ok(due.into_iter().map(|(owner, id, crashes)| (Owner::named(owner), id, crashes as u32)).collect())
    }

    /// None if another attempt was quicker.
    pub async fn claim_job(&self, owner: &Owner, id: &str, term: Duration) -> sqlx::Result<Option<Claim>> {
        const FIND: &str = "SELECT created_at, lease, crashes, request, milestone FROM jobs \
                            WHERE owner = $1 AND id = $2 AND lease_until <= $3";
        const HOLD: &str = "UPDATE jobs SET lease = $3, lease_until = $4, crashes = $5 WHERE owner = $1 AND id = $2";
        let now = self.clock().await?;
        let mut change = self.change(owner).await?;
        let find = sqlx::query(FIND).bind(change.owner).bind(id).bind(now);
        let Some(row) = find.fetch_optional(change.connection()).await? else { return Ok(None) };
        let is_taken_over = row.try_get::<Option<String>, _>("lease")?.is_some();
        let claim = Claim {
            owner: owner.clone(),
            id: id.to_owned(),
            created_at: row.try_get("created_at")?,
            request: row.try_get("request")?,
            milestone: row.try_get("milestone")?,
            crashes: row.try_get::<i64, _>("crashes")? as u32 + u32::from(is_taken_over),
            is_taken_over,
            lease: uuid::Uuid::new_v4().simple().to_string(),
        };
        let hold = sqlx::query(HOLD).bind(change.owner).bind(id).bind(&claim.lease).bind(after(now, term));
        hold.bind(i64::from(claim.crashes)).execute(change.connection()).await?;
        let served = sqlx::query("UPDATE owners SET served_at = $2 WHERE owner = $1").bind(change.owner).bind(now);
        served.execute(change.connection()).await?;
        change.set_status(id, Status::Running).await?;
        change.commit().await?;
        Ok(Some(claim))
    }

    /// Renews the lease, and records a new milestone with the reply so far. False if the job is no longer the claim's.
    pub async fn renew_job(
        &self,
        claim: &Claim,
        term: Duration,
        reached: Option<(&str, &Answer)>,
    ) -> sqlx::Result<bool> {
        let Some(mut change) = self.holding(claim, term).await? else { return Ok(false) };
        if let Some((milestone, so_far)) = reached {
            let query = sqlx::query("UPDATE jobs SET milestone = $3, crashes = 0 WHERE owner = $1 AND id = $2");
            query.bind(change.owner).bind(&claim.id).bind(milestone).execute(change.connection()).await?;
            change.set_reply(&claim.id, so_far).await?;
        }
        change.commit().await.map(|()| true)
    }

    /// False, with nothing changed, if the job is no longer the claim's.
    pub async fn end_job(&self, claim: &Claim, ending: &Ending) -> sqlx::Result<bool> {
        let pause = if let Ending::Released { pause, .. } = ending { *pause } else { Duration::ZERO };
        let Some(mut change) = self.holding(claim, pause).await? else { return Ok(false) };
        let id = claim.id.as_str();
        match ending {
            Ending::Finished(answer) => {
                change.set_reply(id, answer).await?;
                change.remove_job(id, answer.status).await?;
            }
            Ending::Failed(failure) => {
                let query = sqlx::query("UPDATE answers SET failure = $3 WHERE owner = $1 AND id = $2");
                query.bind(change.owner).bind(id).bind(to_json(failure)?).execute(change.connection()).await?;
                change.remove_job(id, Status::Failed).await?;
            }
            Ending::Released { crashed, .. } => {
                let query =
                    sqlx::query("UPDATE jobs SET lease = NULL, crashes = crashes + $3 WHERE owner = $1 AND id = $2");
                query.bind(change.owner).bind(id).bind(i64::from(*crashed)).execute(change.connection()).await?;
                change.set_status(id, Status::Queued).await?;
            }
        }
        change.commit().await.map(|()| true)
    }

    /// Does nothing to an answer that has ended.
    pub async fn cancel_job(&self, owner: &Owner, id: &str) -> sqlx::Result<()> {
        let mut change = self.change(owner).await?;
        change.remove_job(&sought(id), Status::Cancelled).await?;
        change.commit().await
    }

    /// How many jobs are queued, and how many are running, on all replicas.
    pub async fn count_jobs(&self) -> sqlx::Result<(i64, i64)> {
        let query = sqlx::query_as("SELECT COUNT(*) - COUNT(lease), COUNT(lease) FROM jobs");
        self.promptly(query.fetch_one(&self.pool)).await
    }

    /// A change that begins by making the claim's lease end after `term`; None if it has no lease any more.
    async fn holding<'a>(&self, claim: &'a Claim, term: Duration) -> sqlx::Result<Option<Change<'a>>> {
        const RENEW: &str = "UPDATE jobs SET lease_until = $4 WHERE owner = $1 AND id = $2 AND lease = $3";
        let until = after(self.clock().await?, term);
        let mut change = self.change(&claim.owner).await?;
        let renew = sqlx::query(RENEW).bind(change.owner).bind(&claim.id).bind(&claim.lease).bind(until);
        Ok((renew.execute(change.connection()).await?.rows_affected() > 0).then_some(change))
    }
}

impl Change<'_> {
    async fn set_status(&mut self, id: &str, status: Status) -> sqlx::Result<()> {
        let query = sqlx::query("UPDATE answers SET status = $3 WHERE owner = $1 AND id = $2");
        query.bind(self.owner).bind(id).bind(status.name()).execute(self.connection()).await.map(drop)
    }

    async fn set_reply(&mut self, id: &str, answer: &Answer) -> sqlx::Result<()> {
        const UPDATE: &str =
            "UPDATE answers SET reply_format = $3, reply = $4, bytes = $5 WHERE owner = $1 AND id = $2";
        let size =
            sqlx::query_scalar("SELECT bytes FROM answers WHERE owner = $1 AND id = $2").bind(self.owner).bind(id);
        let (before, reply): (i64, _) = (size.fetch_one(self.connection()).await?, to_json(answer)?);
        self.added += reply.len() as i64 - before;
        let update = sqlx::query(UPDATE).bind(self.owner).bind(id).bind(REPLY_FORMAT).bind(&reply);
        update.bind(reply.len() as i64).execute(self.connection()).await.map(drop)
    }

    async fn remove_job(&mut self, id: &str, status: Status) -> sqlx::Result<()> {
        if self.execute("DELETE FROM jobs WHERE owner = $1 AND id = $2", id).await? > 0 {
            self.set_status(id, status).await?;
        }
        Ok(())
    }
}

fn after(now: i64, term: Duration) -> i64 {
    now + term.as_millis() as i64
}
