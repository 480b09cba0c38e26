//! Something that only so many may use at once, and that owners take turns at.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::owner::Owner;

pub struct FairSemaphore {
    free: Arc<Semaphore>,
    /// Only the front of an owner's line waits for a turn, so a long line holds no other owner up.
    fronts: Mutex<HashMap<Owner, Arc<tokio::sync::Mutex<()>>>>,
}

/// It is given up by being dropped. It stays with the work, which may outlast its request.
pub struct Permit {
    _permit: OwnedSemaphorePermit,
}

impl FairSemaphore {
    pub fn new(at_once: usize) -> Self {
        Self { free: Semaphore::new(at_once).into(), fronts: Mutex::default() }
    }

    pub async fn take(&self, owner: &Owner) -> Permit {
        let front =
            self.fronts.lock().unwrap_or_else(PoisonError::into_inner).entry(owner.clone()).or_default().clone();
        let _front = front.lock().await;
        Permit { _permit: self.free.clone().acquire_owned().await.expect("the semaphore is never closed") }
    }

    pub fn has_free(&self) -> bool {
        self.free.available_permits() > 0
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
            let turns = FairSemaphore::new(1);
            let owners = ["a", "b", "c"].map(|name| Owner::named(name.into()));
            let arrivals: Vec<usize> = (0..random.usize(1..30)).map(|_| random.usize(..9).saturating_sub(6)).collect();
            let mut waiting: Vec<_> =
                arrivals.iter().map(|&owner| (owner, Some(Box::pin(turns.take(&owners[owner]))))).collect();

            let (mut served, mut turn) = (Vec::new(), turns.free.clone().try_acquire_owned().ok());
            while served.len() < arrivals.len() {
                // Twice, since a question may come to its line's front after it was polled.
                for at in (0..waiting.len()).chain(0..waiting.len()) {
                    let (owner, wait) = &mut waiting[at];
                    let polled = wait.as_mut().map(|wait| wait.as_mut().poll(&mut Context::from_waker(Waker::noop())));
                    if let Some(std::task::Poll::Ready(Permit { _permit: permit })) = polled {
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
