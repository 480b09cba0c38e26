//! Keeps two tries under one idempotency key from running at once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::OwnedMutexGuard;

use crate::owner::{Caller, Owner};

type Gate = tokio::sync::Mutex<()>;

/// The tries that are under way in this process.
#[derive(Default)]
pub struct InFlightKeys(Mutex<HashMap<(Owner, String), Weak<Gate>>>);

impl InFlightKeys {
    /// Waits until no other try of the caller's key is under way, so that the work is not done twice.
    pub async fn begin(&self, caller: &Caller) -> Option<OwnedMutexGuard<()>> {
        let key = (caller.owner.clone(), caller.idempotency_key.as_ref()?.key.clone());
        let gate = {
            let mut tries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            tries.retain(|_, gate| gate.strong_count() > 0);
            let gate = tries.get(&key).and_then(Weak::upgrade).unwrap_or_default();
            tries.insert(key, Arc::downgrade(&gate));
            gate
        };
        Some(gate.lock_owned().await)
    }
}
