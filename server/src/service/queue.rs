//! The bounded queue in front of the model. Places and turns are given up by being dropped.

use std::sync::Arc;

use prometheus::IntGauge;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::owner::Caller;
use crate::problem::{Code, Problem};
use crate::tally::{Held, Tally};
use crate::turns::{Turn, Turns};

pub struct Queue {
    /// At the engine. A background job takes one with no place: it waits in the database.
    pub turns: Turns,
    places: Arc<Semaphore>,
    shares: Tally,
    concurrency: usize,
    max_waiting: usize,
    depth: IntGauge,
}

/// A question's place, from its arrival to its reply.
pub struct Place {
    _held: (OwnedSemaphorePermit, Held),
    waiting: Option<Waiting>,
}

struct Waiting(IntGauge);

impl Queue {
    pub fn new(concurrency: usize, max_waiting: usize, depth: IntGauge) -> Self {
        let places = Arc::new(Semaphore::new(concurrency + max_waiting));
        Self { turns: Turns::new(concurrency), places, shares: Tally::default(), concurrency, max_waiting, depth }
    }

    pub fn join(&self, caller: &Caller) -> Result<Place, Problem> {
        let full = |_| {
            Problem::new(Code::QueueFull, format!("the model is busy and the queue of {} is full", self.max_waiting))
        };
        let permit = self.places.clone().try_acquire_owned().map_err(full)?;
        let (held, share) = (self.shares.open(&caller.owner), caller.share_of(self.concurrency + self.max_waiting));
        if caller.limits.is_some() && !held.add(1, share) {
            let detail = format!("this key's share of the queue is full: it may have {share} questions under way");
            return Err(Problem::new(Code::QueueFull, detail));
        }
        self.depth.inc();
        Ok(Place { _held: (permit, held), waiting: Some(Waiting(self.depth.clone())) })
    }

    pub async fn turn(&self, caller: &Caller, place: &mut Place) -> Turn {
        let turn = self.turns.take(&caller.owner).await;
        place.waiting = None;
        turn
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.dec();
    }
}
