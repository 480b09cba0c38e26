//! Claims jobs, and has batches make more, while the model has room for them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{Id, JoinSet};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::error::ApiError;
use crate::service::agenda::Agenda;
use crate::service::attempt;
use crate::service::batches::Batches;

/// How often to look for jobs that other replicas accepted or lost.
const POLL: Duration = Duration::from_millis(500);
/// After so many crashes a job runs alone, so that only the one that causes them is blamed for more.
const SUSPECT: u32 = 2;

#[derive(Default)]
struct Worker {
    attempts: JoinSet<()>,
    /// Each attempt's job, and whether it is a suspect.
    running: HashMap<Id, (String, bool)>,
    agenda: Agenda,
}

/// Returns once `draining` is cancelled and the attempts under way have ended. With `only`, it works on that batch alone.
pub async fn run(batches: Arc<Batches>, only: Option<String>, draining: CancellationToken) {
    let (mut worker, mut is_failing) = (Worker::default(), false);
    while !draining.is_cancelled() {
        let claimed = worker.claim(&batches, only.as_deref()).await;
        // Once for each outage.
        if let (Err(error), false) = (&claimed, is_failing) {
            tracing::error!(detail = error.detail, "no job can be claimed");
        }
        is_failing = claimed.is_err();
        if claimed.unwrap_or(false) {
            continue;
        }
        tokio::select! {
            Some(ended) = worker.attempts.join_next_with_id() => {
                worker.running.remove(&ended.map_or_else(|panic| panic.id(), |(id, ())| id));
            }
            () = batches.jobs.added.notified() => {}
            () = tokio::time::sleep(POLL) => {}
            () = draining.cancelled() => {}
        }
    }
    while worker.attempts.join_next().await.is_some() {}
}

impl Worker {
    /// Returns whether to try again at once.
    async fn claim(&mut self, batches: &Batches, only: Option<&str>) -> Result<bool, ApiError> {
        let (jobs, running) = (&batches.jobs, self.running.len());
        if !jobs.has_room(running)? || self.running.values().any(|&(_, is_suspect)| is_suspect) {
            return Ok(false);
        }
        let has_advanced = batches.advance(running, only, &mut self.agenda).await?;
        // A job that runs here is due as well if its lease ran out while the database was away.
        let mut due = jobs.due(running + 1, only).await?.into_iter();
        let next = due.find(|(_, id, _)| self.running.values().all(|(own, _)| own != id));
        let Some((owner, id, _)) = next.filter(|&(.., crashes)| crashes < SUSPECT || running == 0) else {
            return Ok(has_advanced);
        };
        if let Some(lease) = jobs.claim(&owner, &id).await? {
            let (span, is_suspect) = (tracing::info_span!("job", answer_id = id), lease.crashes >= SUSPECT);
            let attempt = self.attempts.spawn(attempt::run(jobs.clone(), lease).instrument(span));
            self.running.insert(attempt.id(), (id, is_suspect));
        }
        Ok(true)
    }
}
