//! Questions that are answered after their request has ended. They wait in the database, from where
//! any replica takes them.

mod attempt;
mod worker;

use std::time::{Duration, Instant};

use ear_engine::Question;
use tokio::sync::{Notify, watch};

pub use worker::work;

use crate::answering::Prepared;
use crate::api::{Answer, AnswerRequest};
use crate::cli::JobOptions;
use crate::http::App;
use crate::owner::Caller;
use crate::problem::Problem;
use crate::source::Source;
use crate::store::NewJob;

pub struct Background {
    max_jobs: usize,
    lease: Duration,
    attempts: u32,
    added: Notify,
    /// Bumped when a job may have been cancelled or deleted.
    doubts: watch::Sender<()>,
}

impl Background {
    pub fn new(options: &JobOptions) -> Self {
        Self {
            max_jobs: options.max_jobs as usize,
            lease: Duration::from_secs(options.job_lease.into()),
            attempts: options.job_attempts,
            added: Notify::new(),
            doubts: watch::Sender::new(()),
        }
    }

    /// Has the jobs that run here see at once whether they are still wanted. Elsewhere they see it with their next lease.
    pub fn recheck(&self) {
        self.doubts.send_replace(());
    }
}

/// Returns once the job is on disk. A question that could never be answered is refused here, not failed later.
pub async fn accept(
    app: &App,
    caller: &Caller,
    request: &AnswerRequest,
    question: Question,
    sources: Vec<Source>,
) -> Result<Answer, Problem> {
    if let Some(earlier) = app.store.earlier_answer(caller).await? {
        return Ok(earlier);
    }
    let (model, owner) = (app.model()?, caller.owner.clone());
    let prepare = move || {
        let prepared = Prepared::new(&model, owner, question, sources, Instant::now())?;
        Ok((prepared.outline(&model), prepared))
    };
    let (answer, prepared) = app.compute(prepare).await?;
    let request = request.as_job(prepared.question.seed, &prepared.document_ids());
    let job = NewJob { answer: &answer, request: &request, sources: &prepared.sources };
    let earlier = app.store.add_job(caller, job, app.background.max_jobs).await?;
    app.background.added.notify_one();
    Ok(earlier.unwrap_or(answer))
}
