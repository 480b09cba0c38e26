//! The ready indexes that were used last. An id stands for one text, so an entry is never out of date.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ear_retrieval::DocumentIndex;
use prometheus::IntGauge;

use crate::owner::Owner;

/// What an entry takes besides its terms and vectors.
const ENTRY_BYTES: usize = 512;

pub struct IndexCache {
    max_bytes: usize,
    /// Changed only under the lock.
    bytes: IntGauge,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    entries: HashMap<(Owner, String), Entry>,
    clock: u64,
}

struct Entry {
    index: Arc<DocumentIndex>,
    bytes: usize,
    used_at: u64,
}

impl IndexCache {
    pub fn new(max_bytes: usize, bytes: IntGauge) -> Self {
        Self { max_bytes, bytes, state: Mutex::default() }
    }

    pub fn get(&self, owner: &Owner, id: &str) -> Option<Arc<DocumentIndex>> {
        let State { entries, clock } = &mut *self.lock();
        let entry = entries.get_mut(&(owner.clone(), id.to_owned()))?;
        *clock += 1;
        entry.used_at = *clock;
        Some(entry.index.clone())
    }

    /// `stored_bytes` are those of its terms and vectors.
    pub fn insert(&self, owner: &Owner, id: &str, index: Arc<DocumentIndex>, stored_bytes: usize) {
        let (State { entries, clock }, bytes) = (&mut *self.lock(), stored_bytes + ENTRY_BYTES);
        let key = (owner.clone(), id.to_owned());
        if bytes > self.max_bytes || entries.contains_key(&key) {
            return;
        }
        if self.bytes.get() as usize + bytes > self.max_bytes {
            // More than is needed, so that the next ones find room without a sort.
            let most = (self.max_bytes - bytes).min(self.max_bytes - self.max_bytes / 8);
            let mut by_age: Vec<_> = entries.values().map(|entry| (entry.used_at, entry.bytes)).collect();
            by_age.sort_unstable();
            let mut last_dropped = 0;
            for (used_at, freed) in by_age {
                if self.bytes.get() as usize > most {
                    self.bytes.sub(freed as i64);
                    last_dropped = used_at;
                }
            }
            entries.retain(|_, entry| entry.used_at > last_dropped);
        }
        *clock += 1;
        self.bytes.add(bytes as i64);
        entries.insert(key, Entry { index, bytes, used_at: *clock });
    }

    pub fn forget(&self, owner: &Owner, id: &str) {
        if let Some(entry) = self.lock().entries.remove(&(owner.clone(), id.to_owned())) {
            self.bytes.sub(entry.bytes as i64);
        }
    }

    /// The ids of each owner's entries.
    pub fn documents(&self) -> HashMap<Owner, Vec<String>> {
        let mut documents = HashMap::<_, Vec<_>>::new();
        for (owner, id) in self.lock().entries.keys() {
            documents.entry(owner.clone()).or_default().push(id.clone());
        }
        documents
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_the_last_used_within_its_limit() {
        const LIMIT: usize = 20_000;
        for seed in 0..100 {
            let (mut random, owner) = (fastrand::Rng::with_seed(seed), Owner::local());
            let cache = IndexCache::new(LIMIT, IntGauge::new("bytes", "Held").unwrap());
            let sizes: Vec<_> = (0..30).map(|_| random.usize(..LIMIT) >> random.u32(..6)).collect();
            // What it should hold, the last used last.
            let mut held: Vec<usize> = Vec::new();
            for _ in 0..200 {
                let (document, forgets) = (random.usize(..sizes.len()), random.u8(..8) == 0);
                let id = document.to_string();
                assert_eq!(cache.get(&owner, &id).is_some(), held.contains(&document), "seed {seed}");
                assert!(cache.get(&Owner::named("other".into()), &id).is_none());
                held.retain(|&other| other != document);
                if forgets {
                    cache.forget(&owner, &id);
                } else {
                    cache.insert(&owner, &id, Arc::default(), sizes[document]);
                    held.extend(Some(document).filter(|_| sizes[document] + ENTRY_BYTES <= LIMIT));
                }
                let kept = cache.documents().remove(&owner).unwrap_or_default();
                held.drain(..held.len() - kept.len());
                assert!(held.iter().all(|document| kept.contains(&document.to_string())), "seed {seed}");
                let bytes: usize = held.iter().map(|&document| sizes[document] + ENTRY_BYTES).sum();
                assert!(bytes == cache.bytes.get() as usize && bytes <= LIMIT, "seed {seed}");
            }
        }
    }
}
