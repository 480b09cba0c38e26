//! Who a key belongs to, and what its requests may take.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use super::account::Account;
use super::owner_counts::OwnerCounts;
use super::rate::Rates;
use crate::error::{ApiError, Code};
use crate::owner::Caller;
use crate::store::Store;

pub struct Access {
    store: Store,
    rates: Rates,
    bytes: OwnerCounts,
    /// Once true, always true: losing the table must not open the server.
    has_keys: AtomicBool,
}

impl Access {
    pub fn new(store: Store) -> Self {
        Self { store, rates: Rates::default(), bytes: OwnerCounts::default(), has_keys: false.into() }
    }

    pub async fn has_keys(&self) -> Result<bool, ApiError> {
        if !self.has_keys.load(Ordering::SeqCst) && self.store.has_keys().await? {
            self.has_keys.store(true, Ordering::SeqCst);
        }
        Ok(self.has_keys.load(Ordering::SeqCst))
    }

    /// Counts a request against the key's rate. Keys are looked up each time, so that one is revoked at once on all
    /// replicas.
    pub async fn admit(&self, secret: &[u8]) -> Result<Caller, ApiError> {
        let unknown = || ApiError::new(Code::Unauthorized, "the API key is unknown, or was revoked");
        let key = self.store.key(secret).await?.ok_or_else(unknown)?;
        if key.is_suspended {
            let detail = "the API key is suspended, because the database was restored from a backup; \
                          the server's operator can run `ear-server keys resume`";
            return Err(ApiError::new(Code::Unauthorized, detail));
        }
        self.rates.take(&key.name, key.limits.rate, Instant::now())?;
        Ok(Caller { owner: key.owner, limits: Some(key.limits), idempotency_key: None })
    }

    pub fn open_account(&self, caller: &Caller, byte_limit: usize) -> Account {
        Account { owner: caller.owner.clone(), bytes: self.bytes.open(&caller.owner), byte_limit }
    }
}
