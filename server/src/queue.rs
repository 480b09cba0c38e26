//! The bounded queue in front of the model. Places and turns are given up by being dropped.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use prometheus::IntGauge;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::owner::{Caller, Owner};
use crate::problem::{Code, Problem};

pub struct Queue {
    places: Arc<Semaphore>,
    turns: Arc<Semaphore>,
    lines: Mutex<HashMap<Owner, Arc<Line>>>,
    concurrency: usize,
    max_waiting: usize,
    depth: IntGauge,
}

/// One owner's questions.
#[derive(Default)]
struct Line {
    places: AtomicUsize,
    /// Only its holder waits for a turn, so owners take turns however long their lines are.
    front: tokio::sync::Mutex<()>,
}

/// A question's place, from its arrival to its reply.
pub struct Place {
    _permit: OwnedSemaphorePermit,
    line: Arc<Line>,
    waiting: Option<Waiting>,
}

/// The right to use the engine. It stays with the engine's work, which may outlast the place.
pub struct Turn {
    _permit: OwnedSemaphorePermit,
}

struct Waiting(IntGauge);

impl Queue {
    pub fn new(concurrency: usize, max_waiting: usize, depth: IntGauge) -> Self {
        let (places, turns) = (Semaphore::new(concurrency + max_waiting).into(), Semaphore::new(concurrency).into());
        Self { places, turns, lines: Mutex::default(), concurrency, max_waiting, depth }
    }

    pub fn join(&self, caller: &Caller) -> Result<Place, Problem> {
        let full = |_| {
            Problem::new(Code::QueueFull, format!("the model is busy and the queue of {} is full", self.max_waiting))
        };
        let permit = self.places.clone().try_acquire_owned().map_err(full)?;
        let (line, share) = (self.line(&caller.owner), caller.share_of(self.concurrency + self.max_waiting));
        let held = line.places.fetch_add(1, Ordering::SeqCst);
        self.depth.inc();
        let place = Place { _permit: permit, line, waiting: Some(Waiting(self.depth.clone())) };
        if held >= share {
            let detail = format!("this key's share of the queue is full: it may have {share} questions under way");
            return Err(Problem::new(Code::QueueFull, detail));
        }
        Ok(place)
    }

    /// A background job has no place: it waits in the database.
    pub async fn turn(&self, owner: &Owner, place: Option<&mut Place>) -> Turn {
        let line = self.line(owner);
        let _front = line.front.lock().await;
        let permit = self.turns.clone().acquire_owned().await.expect("the queue is never closed");
        if let Some(place) = place {
            place.waiting = None;
        }
        Turn { _permit: permit }
    }

    pub fn has_free_turn(&self) -> bool {
        self.turns.available_permits() > 0
    }

    fn line(&self, owner: &Owner) -> Arc<Line> {
        self.lines.lock().unwrap_or_else(PoisonError::into_inner).entry(owner.clone()).or_default().clone()
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.line.places.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.dec();
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Waker};

    use super::*;

    /// Whatever the order of arrival, a question waits for at most one of each other owner's for each of its own.
    #[test]
    fn owners_take_turns() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let queue = Queue::new(1, 0, IntGauge::new("depth", "Depth").unwrap());
            let owners = ["a", "b", "c"].map(|name| Owner::named(name.into()));
            let arrivals: Vec<usize> = (0..random.usize(1..30)).map(|_| random.usize(..9).saturating_sub(6)).collect();
            let mut waiting: Vec<_> =
                arrivals.iter().map(|&owner| (owner, Some(Box::pin(queue.turn(&owners[owner], None))))).collect();

            let (mut served, mut turn) = (Vec::new(), queue.turns.clone().try_acquire_owned().ok());
            while served.len() < arrivals.len() {
                // Twice, since a question may come to its line's front after it was polled.
                for at in (0..waiting.len()).chain(0..waiting.len()) {
                    let (owner, wait) = &mut waiting[at];
                    let polled = wait.as_mut().map(|wait| wait.as_mut().poll(&mut Context::from_waker(Waker::noop())));
                    if let Some(std::task::Poll::Ready(Turn { _permit: permit })) = polled {
                        (*wait, turn) = (None, Some(permit));
                        served.push(*owner);
                    }
                }
                assert!(turn.take().is_some(), "seed {seed}: nobody is served");
            }
            for at in 0..served.len() {
                let count = |owner| served[..at].iter().filter(|&&one| one == owner).count();
                assert!((0..3).all(|other| count(other) <= count(served[at]) + 1), "seed {seed}: {served:?}");
            }
        }
    }
}
