//! Who a request comes from.

use crate::retry::Retry;
use crate::store::KeyLimits;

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
    pub retry: Option<Retry>,
}

impl Caller {
    /// How many of a queue's places it may hold: at least one.
    pub fn share_of(&self, places: usize) -> usize {
        self.limits.map_or(places, |limits| (places * limits.queue_share as usize / 100).max(1))
    }
}
