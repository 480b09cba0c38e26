//! One budget of memory for the KV of running generations and of cached prefixes, which give way, oldest first.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ear_core::TokenId;
use ear_model::{KvCache, LayerKv};

use crate::{Driver, EngineError, GenerationRequest, check_cancelled, lock};

/// How often a waiting generation looks whether it is still wanted.
const PATIENCE: Duration = Duration::from_millis(100);
/// KV is allocated in blocks, so each sequence counts for this many tokens more than it has.
pub const SLACK: usize = 128;

/// A cached KV, and how many of its tokens the prompt starts with.
pub type CachedPrefix<K> = (KvCache<K>, usize);

struct Prefix<K> {
    owner: String,
    documents: Vec<String>,
    tokens: Vec<TokenId>,
    kv: KvCache<K>,
}

struct State<K> {
    /// The least recently used comes first.
    prefixes: Vec<Prefix<K>>,
    reserved: usize,
    /// The prefixes that some generation is reading now.
    being_read: HashSet<String>,
}

pub struct PrefixCache<K> {
    /// In tokens.
    capacity: usize,
    state: Mutex<State<K>>,
    changed: Condvar,
}

/// Undone when it is dropped.
pub struct Reservation<'a, K> {
    memory: &'a PrefixCache<K>,
    tokens: usize,
    prefix: Option<&'a str>,
}

impl<K: LayerKv> PrefixCache<K> {
    pub fn new(capacity: usize) -> Self {
        let state = State { prefixes: Vec::new(), reserved: 0, being_read: HashSet::new() };
        Self { capacity, state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Waits until no other generation is reading the prefix `key`, so that generations that arrive together read it once.
    pub fn reserve_prefill<'a>(&'a self, key: &'a str, driver: &dyn Driver) -> Result<Reservation<'a, K>, EngineError> {
        self.wait(driver, |state| !state.being_read.contains(key))?.being_read.insert(key.to_owned());
        Ok(Reservation { memory: self, tokens: 0, prefix: Some(key) })
    }

    /// Waits for room for a generation of `tokens`. Returns the longest cached start of its prompt's first `most` tokens.
    pub fn admit(
        &self,
        generation: &GenerationRequest,
        tokens: usize,
        most: usize,
        driver: &dyn Driver,
    ) -> Result<(Reservation<'_, K>, Option<CachedPrefix<K>>), EngineError> {
        let tokens = tokens + SLACK;
        let mut state = self.wait(driver, |state| state.reserved + tokens <= self.capacity)?;
        let shared = |prefix: &Prefix<K>| {
            let same = prefix.tokens.iter().zip(&generation.prompt.tokens[..most]).take_while(|(a, b)| a == b);
            if prefix.owner == generation.owner { same.count() } else { 0 }
        };
        let best = state.prefixes.iter().map(shared).enumerate().max_by_key(|&(_, length)| length);
        let found = best.filter(|&(_, length)| length > 0).map(|(index, length)| {
            let kv = state.prefixes[index].kv.clone();
            // Sharing only the instructions is no use of a document.
            if 2 * length > kv.tokens() {
                state.prefixes[index..].rotate_left(1);
            }
            (kv, length)
        });
        state.reserved += tokens;
        state.make_room(self.capacity);
        Ok((Reservation { memory: self, tokens, prefix: None }, found))
    }

    /// Keeps `kv`, which holds a start of the generation's prompt, if it fits beside the running generations.
    pub fn keep(&self, generation: &GenerationRequest, kv: KvCache<K>) {
        let tokens = generation.prompt.tokens[..kv.tokens()].to_vec();
        let mut state = lock(&self.state);
        if kv.tokens() == 0 || state.reserved + kv.tokens() + SLACK > self.capacity {
            return;
        }
        let is_same_reading = |old: &Prefix<K>| old.owner == generation.owner && old.documents == generation.documents;
        state.prefixes.retain(|old| !(is_same_reading(old) && tokens.starts_with(&old.tokens)));
        state.prefixes.push(Prefix {
            owner: generation.owner.into(),
            documents: generation.documents.to_vec(),
            tokens,
            kv,
        });
        state.make_room(self.capacity);
    }

    pub fn forget(&self, owner: &str, document: &str) {
        let holds_it = |prefix: &Prefix<K>| prefix.owner == owner && prefix.documents.iter().any(|id| id == document);
        lock(&self.state).prefixes.retain(|prefix| !holds_it(prefix));
    }

    /// Each with its owner.
    pub fn documents(&self) -> Vec<(String, String)> {
        let state = lock(&self.state);
        let pairs = state.prefixes.iter().flat_map(|prefix| prefix.documents.iter().map(|id| (&prefix.owner, id)));
        pairs.map(|(owner, id)| (owner.clone(), id.clone())).collect()
    }

    fn wait(
        &self,
        driver: &dyn Driver,
        ready: impl Fn(&State<K>) -> bool,
    ) -> Result<MutexGuard<'_, State<K>>, EngineError> {
        let mut state = lock(&self.state);
        while !ready(&state) {
            check_cancelled(driver)?;
            state = self.changed.wait_timeout(state, PATIENCE).unwrap_or_else(PoisonError::into_inner).0;
        }
        Ok(state)
    }
}

impl<K> State<K> {
    fn make_room(&mut self, capacity: usize) {
        let size = |prefix: &Prefix<K>| prefix.tokens.len() + SLACK;
        let mut used = self.reserved + self.prefixes.iter().map(size).sum::<usize>();
        while used > capacity && !self.prefixes.is_empty() {
            used -= size(&self.prefixes.remove(0));
        }
    }
}

impl<K> Drop for Reservation<'_, K> {
    fn drop(&mut self) {
        let mut state = lock(&self.memory.state);
        state.reserved -= self.tokens;
        self.prefix.inspect(|key| _ = state.being_read.remove(*key));
        self.memory.changed.notify_all();
    }
}
