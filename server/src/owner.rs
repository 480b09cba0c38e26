//! Who a request comes from.

use sha2::{Digest, Sha256};

use crate::error::ApiError;

const KEY_BYTES: usize = 255;

/// Whom a document, an answer or a cache belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner(String);

impl Owner {
    /// The owner of everything that is sent while no API key exists, and of the first key.
    pub fn local() -> Self {
        Self("local".into())
    }

    pub fn named(name: String) -> Self {
        Self(name)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// A request that has been let in.
#[derive(Clone)]
pub struct Caller {
    pub owner: Owner,
    /// None while no key exists.
    pub limits: Option<KeyLimits>,
    pub idempotency_key: Option<IdempotencyKey>,
}

impl Caller {
    /// One with no key.
    pub fn unlimited(owner: Owner) -> Self {
        Self { owner, limits: None, idempotency_key: None }
    }

    /// How many of a queue's places it may hold: at least one.
    pub fn share_of(&self, places: usize) -> usize {
        self.limits.map_or(places, |limits| (places * limits.queue_share as usize / 100).max(1))
    }
}

#[derive(Clone, Copy)]
pub struct KeyLimits {
    /// Requests a minute.
    pub rate: u32,
    /// Per cent.
    pub queue_share: u32,
    /// MiB.
    pub storage: u32,
}

/// It is stored with the answer, in the same transaction, and lasts as long. Both fields are hashes, so that neither
/// holds anything of a document.
#[derive(Clone)]
pub struct IdempotencyKey {
    pub key: String,
    pub request: String,
}

impl IdempotencyKey {
    pub fn new(key: &[u8], path: &str, body: &[u8]) -> Result<Self, ApiError> {
        if !(1..=KEY_BYTES).contains(&key.len()) {
            let bytes = key.len();
            return Err(ApiError::invalid(format!(
                "`Idempotency-Key` has {bytes} bytes, and must have 1 to {KEY_BYTES}"
            )));
        }
        let request = Sha256::new().chain_update(path).chain_update("\0").chain_update(body).finalize();
        Ok(Self { key: format!("{:x}", Sha256::digest(key)), request: format!("{request:x}") })
    }
}
