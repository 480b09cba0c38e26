//! One budget of memory for the KV of running generations and of cached prefixes.
//!
//! Generations are admitted in the order in which they came. Those on the same prefix read it once and are charged for
//! it once. Each is charged for its reply as that grows. Prefixes that none is using give way, the least worth first.

use std::collections::BTreeSet;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ear_core::TokenId;
use ear_model::{KvCache, LayerKv};

use crate::{Driver, EngineError, GenerationRequest, Keep, check_cancelled, lock};

/// How often a waiting generation looks whether it is still wanted.
const PATIENCE: Duration = Duration::from_millis(100);
/// KV is allocated in blocks, so each sequence counts for this many tokens more than it has.
pub const SLACK: usize = 128;
/// How many prefixes are kept of those that may never be used again.
const MOST_KEPT: [(Worth, usize); 2] = [(Worth::Passages, 2), (Worth::UsedOnce, 4)];

/// A cached KV, and how many of its tokens the prompt starts with.
pub type CachedPrefix<K> = (KvCache<K>, usize);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    /// It goes with its last user.
    Nothing,
    /// Chosen for one question, so of use only to a retry.
    Passages,
    UsedOnce,
    Reused,
}

struct Prefix<K> {
    id: u64,
    /// The model's fingerprint.
    model: String,
    owner: String,
    documents: BTreeSet<String>,
    tokens: Vec<TokenId>,
    /// Of the first of `tokens`; of all, once it has no users.
    kv: Option<KvCache<K>>,
    users: usize,
    is_being_read: bool,
    /// Whether its reader is still within the instructions, which other prefixes begin with too.
    is_at_instructions: bool,
    worth: Worth,
    is_forgotten: bool,
}

struct State<K> {
    /// The least recently used comes first.
    prefixes: Vec<Prefix<K>>,
    /// What the running generations have beyond their prefixes.
    reserved: usize,
    running: usize,
    /// Of those, how many wait for room to grow, and how many are urgent.
    stalled: usize,
    urgent: usize,
    /// The tickets that wait to be admitted.
    queue: BTreeSet<u64>,
    last_number: u64,
}

pub struct KvPool<K> {
    /// Both in tokens. Each sequence counts for `slack` more than it has.
    capacity: usize,
    slack: usize,
    state: Mutex<State<K>>,
    changed: Condvar,
}

/// A generation, as the pool sees it.
#[derive(Clone, Copy)]
pub struct Applicant<'a> {
    pub generation: &'a GenerationRequest<'a>,
    pub model: &'a str,
    /// How many of its first tokens are its prefix.
    pub shared: usize,
    /// Its place in the order, which it keeps if it must be admitted again.
    pub ticket: u64,
    /// For one that a running generation waits for. It skips the queue, and one at a time may exceed the budget.
    pub is_urgent: bool,
}

/// A running generation's share. It is given back on a drop, and so by a panic too.
pub struct Reservation<'a, K: LayerKv> {
    pool: &'a KvPool<K>,
    applicant: Applicant<'a>,
    prefix: u64,
    /// The length that the generation may reach.
    tokens: usize,
    is_reading: bool,
    found: Option<CachedPrefix<K>>,
}

/// Counts as a user of a prefix, for someone who holds its KV after the generation has ended.
pub struct PrefixHold<K: LayerKv> {
    pool: Arc<KvPool<K>>,
    prefix: u64,
}

impl<K: LayerKv> KvPool<K> {
    pub fn new(capacity: usize, slack: usize) -> Self {
        let (prefixes, queue) = (Vec::new(), BTreeSet::new());
        let state = State { prefixes, reserved: 0, running: 0, stalled: 0, urgent: 0, queue, last_number: 0 };
        Self { capacity, slack, state: Mutex::new(state), changed: Condvar::new() }
    }

    pub fn ticket(&self) -> u64 {
        lock(&self.state).next_number()
    }

    /// Waits for its turn, and for room for `tokens` in all.
    pub fn admit<'a>(
        &'a self,
        applicant: Applicant<'a>,
        tokens: usize,
        driver: &dyn Driver,
    ) -> Result<Reservation<'a, K>, EngineError> {
        let Applicant { generation, model, shared, ticket, is_urgent } = applicant;
        let (wanted, own) = (&generation.prompt.tokens[..shared], tokens - shared + self.slack);
        let same = |state: &State<K>| state.position(model, generation.owner, wanted);
        let fits = |state: &State<K>| {
            let is_charged = same(state).is_some_and(|at| state.prefixes[at].users > 0);
            state.in_use() + own + if is_charged { 0 } else { shared } <= self.capacity
        };
        lock(&self.state).queue.extend((!is_urgent).then_some(ticket));
        let (mut state, outcome) = self.wait(driver, |state| match is_urgent {
            true => state.urgent == 0 || fits(state),
            false => state.queue.first() == Some(&ticket) && state.stalled == 0 && fits(state),
        });
        state.queue.remove(&ticket);
        self.changed.notify_all();
        outcome?;

        let (old, mut found) = (same(&state), None);
        let mut prefix = match old {
            Some(at) => state.prefixes.remove(at),
            None => {
                found = state.longest_start(model, generation.owner, wanted);
                Prefix { is_being_read: true, ..Prefix::new(state.next_number(), model, generation.owner, wanted) }
            }
        };
        prefix.users += 1;
        if generation.keep != Keep::Nowhere {
            prefix.documents.extend(generation.documents.iter().cloned());
            prefix.worth = prefix.worth.max(match generation.keep {
                Keep::OnDiskToo if old.is_some() => Worth::Reused,
                Keep::OnDiskToo => Worth::UsedOnce,
                _ => Worth::Passages,
            });
        }
        let reservation =
            Reservation { pool: self, applicant, prefix: prefix.id, tokens, is_reading: old.is_none(), found };
        state.prefixes.push(prefix);
        state.reserved += own;
        state.running += 1;
        state.urgent += usize::from(is_urgent);
        self.make_room(&mut state);
        Ok(reservation)
    }

    pub fn forget(&self, owner: &str, document: &str) {
        let mut state = lock(&self.state);
        for prefix in
            state.prefixes.iter_mut().filter(|prefix| prefix.owner == owner && prefix.documents.contains(document))
        {
            (prefix.is_forgotten, prefix.worth) = (true, Worth::Nothing);
        }
        self.make_room(&mut state);
    }

    fn leave(&self, state: &mut State<K>, prefix: u64) {
        let prefix = state.in_use_by(prefix);
        prefix.users -= 1;
        if prefix.users == 0 {
            // What a cancelled generation has read serves its retry.
            prefix.tokens.truncate(prefix.kv.as_ref().map_or(0, KvCache::tokens));
            if prefix.tokens.is_empty() {
                prefix.worth = Worth::Nothing;
            }
        }
        self.make_room(state);
        self.changed.notify_all();
    }

    /// Each with its owner.
    pub fn documents(&self) -> Vec<(String, String)> {
        let state = lock(&self.state);
        let kept = state.prefixes.iter().filter(|prefix| !prefix.is_forgotten);
        kept.flat_map(|prefix| prefix.documents.iter().map(|id| (prefix.owner.clone(), id.clone()))).collect()
    }
}

impl<K> KvPool<K> {
    /// Also returns, with an error, if the generation is cancelled.
    fn wait(
        &self,
        driver: &dyn Driver,
        ready: impl Fn(&State<K>) -> bool,
    ) -> (MutexGuard<'_, State<K>>, Result<(), EngineError>) {
        let mut state = lock(&self.state);
        while !ready(&state) {
            if let Err(error) = crate::surviving_panics(|| check_cancelled(driver)) {
                return (state, Err(error));
            }
            state = self.changed.wait_timeout(state, PATIENCE).unwrap_or_else(PoisonError::into_inner).0;
        }
        (state, Ok(()))
    }

    fn make_room(&self, state: &mut State<K>) {
        state.prefixes.retain(|prefix| prefix.users > 0 || prefix.worth > Worth::Nothing);
        for (worth, most) in MOST_KEPT {
            // The newest stays, and of the others those that would take longest to read again.
            while let [others @ .., _] =
                &state.idle().filter(|(_, prefix)| prefix.worth == worth).collect::<Vec<_>>()[..]
                && let Some(&(at, _)) =
                    others.iter().min_by_key(|(_, prefix)| prefix.tokens.len()).filter(|_| others.len() >= most)
            {
                state.prefixes.remove(at);
            }
        }
        while state.in_use() + state.idle().map(|(_, prefix)| prefix.tokens.len() + self.slack).sum::<usize>()
            > self.capacity
        {
            let Some((at, _)) = state.idle().min_by_key(|(_, prefix)| prefix.worth) else { break };
            state.prefixes.remove(at);
        }
    }
}

impl<K> Prefix<K> {
    fn new(id: u64, model: &str, owner: &str, tokens: &[TokenId]) -> Self {
        Self {
            id,
            model: model.into(),
            owner: owner.into(),
            documents: BTreeSet::new(),
            tokens: tokens.into(),
            kv: None,
            users: 0,
            is_being_read: false,
            is_at_instructions: false,
            worth: Worth::Nothing,
            is_forgotten: false,
        }
    }

    fn serves(&self, model: &str, owner: &str) -> bool {
        self.model == model && self.owner == owner && !self.is_forgotten
    }
}

impl<K> State<K> {
    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    /// The tokens that cannot give way.
    fn in_use(&self) -> usize {
        self.reserved
            + self.prefixes.iter().filter(|prefix| prefix.users > 0).map(|prefix| prefix.tokens.len()).sum::<usize>()
    }

    fn idle(&self) -> impl Iterator<Item = (usize, &Prefix<K>)> {
        self.prefixes.iter().enumerate().filter(|(_, prefix)| prefix.users == 0)
    }

    fn position(&self, model: &str, owner: &str, tokens: &[TokenId]) -> Option<usize> {
        self.prefixes.iter().position(|prefix| prefix.serves(model, owner) && prefix.tokens == tokens)
    }

    fn in_use_by(&mut self, id: u64) -> &mut Prefix<K> {
        self.prefixes.iter_mut().find(|prefix| prefix.id == id).expect("a prefix stays while it has users")
    }
}

impl<K: LayerKv> State<K> {
    fn longest_start(&self, model: &str, owner: &str, wanted: &[TokenId]) -> Option<CachedPrefix<K>> {
        let usable = self.prefixes.iter().filter(|prefix| prefix.serves(model, owner)).filter_map(|prefix| {
            let kv = prefix.kv.as_ref()?;
            Some((kv, prefix.tokens[..kv.tokens()].iter().zip(wanted).take_while(|(a, b)| a == b).count()))
        });
        usable.max_by_key(|&(_, length)| length).map(|(kv, length)| (kv.clone(), length))
    }
}

impl<K: LayerKv> Reservation<'_, K> {
    /// Waits while another generation reads the prefix. Returns the longest cached start of it.
    pub fn start(&mut self, driver: &dyn Driver) -> Result<Option<CachedPrefix<K>>, EngineError> {
        if self.is_reading {
            return self.start_reading(driver);
        }
        let is_free =
            |state: &State<K>| state.prefixes.iter().any(|prefix| prefix.id == self.prefix && !prefix.is_being_read);
        let (mut state, outcome) = self.pool.wait(driver, is_free);
        outcome?;
        let prefix = state.in_use_by(self.prefix);
        let found = prefix.kv.as_ref().map(|kv| (kv.clone(), kv.tokens()));
        // Its reader may have been cancelled.
        self.is_reading = found.as_ref().is_none_or(|&(_, tokens)| tokens < prefix.tokens.len());
        prefix.is_being_read = self.is_reading;
        Ok(found)
    }

    /// Worked examples can be longer than the passages, so questions that arrive together read them once.
    fn start_reading(&mut self, driver: &dyn Driver) -> Result<Option<CachedPrefix<K>>, EngineError> {
        let (Applicant { generation, model, shared, .. }, found) = (self.applicant, self.found.take());
        let (wanted, instructions) = (&generation.prompt.tokens[..shared], generation.instructions);
        let lacks_them = |found: &Option<CachedPrefix<K>>| found.as_ref().map_or(0, |found| found.1) < instructions;
        if instructions >= shared || !lacks_them(&found) {
            return Ok(found);
        }
        let reads_them = |prefix: &Prefix<K>| {
            let is_same = prefix.serves(model, generation.owner) && prefix.tokens.starts_with(&wanted[..instructions]);
            prefix.is_being_read && prefix.is_at_instructions && is_same
        };
        let (mut state, outcome) = self.pool.wait(driver, |state| !state.prefixes.iter().any(reads_them));
        outcome?;
        let found = state.longest_start(model, generation.owner, wanted);
        state.in_use_by(self.prefix).is_at_instructions = lacks_them(&found);
        Ok(found)
    }

    /// Keeps the KV of the prompt's instructions apart, so that it outlives the documents. It holds no user's text.
    pub fn keep_instructions(&self, kv: &KvCache<K>) {
        let Applicant { generation, model, .. } = self.applicant;
        let (mut state, tokens) = (lock(&self.pool.state), &generation.prompt.tokens[..kv.tokens()]);
        let prefix = match state.position(model, generation.owner, tokens) {
            Some(at) => state.prefixes.remove(at),
            None => {
                Prefix { kv: Some(kv.clone()), ..Prefix::new(state.next_number(), model, generation.owner, tokens) }
            }
        };
        state.prefixes.push(Prefix { worth: Worth::Reused, ..prefix });
        state.in_use_by(self.prefix).is_at_instructions = false;
        self.pool.make_room(&mut state);
        self.pool.changed.notify_all();
    }

    /// Hands in as much of the prefix as has been read. One that `was_saved` has been used before.
    pub fn finish_reading(&mut self, kv: &KvCache<K>, was_saved: bool) {
        if std::mem::take(&mut self.is_reading) {
            let mut state = lock(&self.pool.state);
            let prefix = state.in_use_by(self.prefix);
            (prefix.kv, prefix.is_being_read, prefix.is_at_instructions) = (Some(kv.clone()), false, false);
            if was_saved && prefix.worth == Worth::UsedOnce {
                prefix.worth = Worth::Reused;
            }
            self.pool.changed.notify_all();
        }
    }

    /// `pool` is its own.
    pub fn hold(&self, pool: &Arc<KvPool<K>>) -> PrefixHold<K> {
        lock(&pool.state).in_use_by(self.prefix).users += 1;
        PrefixHold { pool: pool.clone(), prefix: self.prefix }
    }

    pub fn tokens(&self) -> usize {
        self.tokens
    }

    /// Waits for room for `tokens` in all. False if every running generation waits too, so that this one must yield.
    pub fn grow(&mut self, tokens: usize, driver: &dyn Driver) -> Result<bool, EngineError> {
        let (pool, more) = (self.pool, tokens - self.tokens);
        let fits = |state: &State<K>| state.in_use() + more <= pool.capacity;
        lock(&pool.state).stalled += 1;
        let (mut state, outcome) = pool.wait(driver, |state| fits(state) || state.stalled == state.running);
        state.stalled -= 1;
        pool.changed.notify_all();
        if outcome.is_err() || !fits(&state) {
            return outcome.map(|()| false);
        }
        (state.reserved, self.tokens) = (state.reserved + more, tokens);
        pool.make_room(&mut state);
        Ok(true)
    }
}

impl<K: LayerKv> Drop for Reservation<'_, K> {
    fn drop(&mut self) {
        let mut state = lock(&self.pool.state);
        state.reserved -= self.tokens - self.applicant.shared + self.pool.slack;
        state.running -= 1;
        state.urgent -= usize::from(self.applicant.is_urgent);
        state.in_use_by(self.prefix).is_being_read &= !self.is_reading;
        self.pool.leave(&mut state, self.prefix);
    }
}

impl<K: LayerKv> Drop for PrefixHold<K> {
    fn drop(&mut self) {
        self.pool.leave(&mut lock(&self.pool.state), self.prefix);
    }
}
