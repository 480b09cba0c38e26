//! A bounded queue, in front of the model or of the search. Tickets and permits are given up by being dropped.

use std::sync::Arc;

use prometheus::IntGauge;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::fair_semaphore::{FairSemaphore, Permit};
use super::owner_counts::{CountGuard, OwnerCounts};
use crate::error::{ApiError, Code};
use crate::owner::Caller;

pub struct Queue {
    /// At the work itself. A background job takes one with no ticket: it waits in the database.
    pub permits: FairSemaphore,
    places: Arc<Semaphore>,
    shares: OwnerCounts,
    concurrency: usize,
    max_waiting: usize,
    /// What waits in it, for its errors.
    holds: &'static str,
    depth: IntGauge,
}

/// A request's place, from its arrival to its reply.
pub struct QueueTicket {
    _held: (OwnedSemaphorePermit, CountGuard),
    waiting: Option<Waiting>,
}

struct Waiting(IntGauge);

impl Queue {
    pub fn new(holds: &'static str, concurrency: usize, max_waiting: usize, depth: IntGauge) -> Self {
        let places = Arc::new(Semaphore::new(concurrency + max_waiting));
        Self {
            permits: FairSemaphore::new(concurrency),
            places,
            shares: OwnerCounts::default(),
            concurrency,
            max_waiting,
            holds,
            depth,
        }
    }

    pub fn join(&self, caller: &Caller) -> Result<QueueTicket, ApiError> {
        let Self { holds, max_waiting, .. } = self;
        let full = |_| {
            ApiError::new(Code::QueueFull, format!("the server is busy and the queue of {max_waiting} {holds} is full"))
        };
        let permit = self.places.clone().try_acquire_owned().map_err(full)?;
        let (held, share) = (self.shares.open(&caller.owner), caller.share_of(self.concurrency + max_waiting));
        if caller.limits.is_some() && !held.add(1, share) {
            let detail = format!("this key's share of the queue is full: it may have {share} {holds} under way");
            return Err(ApiError::new(Code::QueueFull, detail));
        }
        self.depth.inc();
        Ok(QueueTicket { _held: (permit, held), waiting: Some(Waiting(self.depth.clone())) })
    }

    /// Whether no request waits in it, or is being served.
    pub fn is_empty(&self) -> bool {
        self.places.available_permits() == self.concurrency + self.max_waiting
    }

    pub async fn wait(&self, caller: &Caller, ticket: &mut QueueTicket) -> Permit {
        let permit = self.permits.take(&caller.owner).await;
        ticket.waiting = None;
        permit
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.dec();
    }
}
