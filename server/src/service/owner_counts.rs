//! How much of something each owner holds.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use crate::owner::Owner;

#[derive(Default)]
pub struct OwnerCounts(Mutex<HashMap<Owner, Arc<AtomicUsize>>>);

/// One request's part, which is given back when it is dropped.
pub struct CountGuard {
    own: AtomicUsize,
    owners: Arc<AtomicUsize>,
}

impl OwnerCounts {
    pub fn open(&self, owner: &Owner) -> CountGuard {
        let owners = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(owner.clone()).or_default().clone();
        CountGuard { own: 0.into(), owners }
    }
}

impl CountGuard {
    /// False, with nothing added, if the owner would then hold more than `limit`.
    pub fn add(&self, amount: usize, limit: usize) -> bool {
        let within = |held: usize| Some(held + amount).filter(|&held| held <= limit);
        let fits = self.owners.fetch_update(Ordering::SeqCst, Ordering::SeqCst, within).is_ok();
        if fits {
            self.own.fetch_add(amount, Ordering::SeqCst);
        }
        fits
    }
}

impl Drop for CountGuard {
    fn drop(&mut self) {
        self.owners.fetch_sub(*self.own.get_mut(), Ordering::SeqCst);
    }
}
