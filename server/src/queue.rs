//! The bounded queue in front of the model. Places and turns are given up by being dropped.

use std::sync::Arc;

use prometheus::IntGauge;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::problem::{Code, Problem};

pub struct Queue {
    places: Arc<Semaphore>,
    turns: Arc<Semaphore>,
    max_waiting: usize,
    depth: IntGauge,
}

/// A question's place, from its arrival to its reply.
pub struct Place {
    _permit: OwnedSemaphorePermit,
    turns: Arc<Semaphore>,
    waiting: Option<Waiting>,
}

/// The right to use the engine. It stays with the engine's work, which may outlast the place.
pub struct Turn {
    _permit: OwnedSemaphorePermit,
}

struct Waiting(IntGauge);

impl Queue {
    pub fn new(concurrency: usize, max_waiting: usize, depth: IntGauge) -> Self {
        let places = Arc::new(Semaphore::new(concurrency + max_waiting));
        Self { places, turns: Arc::new(Semaphore::new(concurrency)), max_waiting, depth }
    }

    pub fn join(&self) -> Result<Place, Problem> {
        let full = |_| {
            Problem::new(Code::QueueFull, format!("the model is busy and the queue of {} is full", self.max_waiting))
        };
        let permit = self.places.clone().try_acquire_owned().map_err(full)?;
        self.depth.inc();
        Ok(Place { _permit: permit, turns: self.turns.clone(), waiting: Some(Waiting(self.depth.clone())) })
    }
}

impl Place {
    /// First come, first served.
    pub async fn turn(&mut self) -> Turn {
        let permit = self.turns.clone().acquire_owned().await.expect("the queue is never closed");
        self.waiting = None;
        Turn { _permit: permit }
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.dec();
    }
}
