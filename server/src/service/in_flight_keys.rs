//! `Idempotency-Key`. It is stored with the answer, in the same transaction, and lasts as long.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use sha2::{Digest, Sha256};
use tokio::sync::OwnedMutexGuard;

use crate::owner::{Caller, Owner};
use crate::problem::Problem;

const KEY_BYTES: usize = 255;

/// Hashes, so that neither holds anything of a document.
#[derive(Clone)]
pub struct Retry {
    pub key: String,
    pub request: String,
}

impl Retry {
    pub fn new(key: &[u8], path: &str, body: &[u8]) -> Result<Self, Problem> {
        if !(1..=KEY_BYTES).contains(&key.len()) {
            let bytes = key.len();
            return Err(Problem::invalid(format!(
                "`Idempotency-Key` has {bytes} bytes, and must have 1 to {KEY_BYTES}"
            )));
        }
        let request = Sha256::new().chain_update(path).chain_update("\0").chain_update(body).finalize();
        Ok(Self { key: format!("{:x}", Sha256::digest(key)), request: format!("{request:x}") })
    }
}

type Gate = tokio::sync::Mutex<()>;

/// The tries that are under way in this process.
#[derive(Default)]
pub struct Tries(Mutex<HashMap<(Owner, String), Weak<Gate>>>);

impl Tries {
    /// Waits until no other try of the caller's key is under way, so that the work is not done twice.
    pub async fn begin(&self, caller: &Caller) -> Option<OwnedMutexGuard<()>> {
        let key = (caller.owner.clone(), caller.retry.as_ref()?.key.clone());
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
