//! One slot for each generation that runs. With llama.cpp they are the server's own, and this is the account of what they hold.
//!
//! llama.cpp has no salt. So a generation keeps to one slot, and uses what is in it only if the same owner read the same
//! documents there last.

use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use sha2::{Digest, Sha256};

use super::fault::PATIENCE;
use crate::{Driver, EngineError, GenerationRequest, check_cancelled, lock};

#[derive(Clone, Default)]
struct State {
    is_taken: bool,
    last_used: Option<Instant>,
    /// The reading that it is known to hold, and that may be used again.
    reading: Option<[u8; 32]>,
    /// The owners and documents that it may hold.
    documents: BTreeSet<(String, String)>,
    /// Whether it holds what was to be forgotten.
    is_condemned: bool,
}

pub struct Slots {
    states: Mutex<Vec<State>>,
    freed: Condvar,
}

/// It is given back on a drop.
pub struct Slot<'a> {
    slots: &'a Slots,
    pub number: usize,
    /// Whether all that it holds is the generation's own.
    pub is_own: bool,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        Self { states: Mutex::new(vec![State::default(); count]), freed: Condvar::new() }
    }

    /// Waits for a slot: the one that holds the generation's documents if it is free, or else an empty or the oldest one.
    pub fn take(&self, generation: &GenerationRequest, driver: &dyn Driver) -> Result<Slot<'_>, EngineError> {
        let reading = Some(reading_of(generation));
        let mut states = lock(&self.states);
        loop {
            check_cancelled(driver)?;
            let free = states.iter_mut().enumerate().filter(|(_, state)| !state.is_taken);
            let best =
                free.min_by_key(|(_, state)| (state.reading != reading, state.reading.is_some(), state.last_used));
            if let Some((number, state)) = best {
                let is_own = state.reading == reading;
                (state.is_taken, state.last_used) = (true, Some(Instant::now()));
                state.reading = reading.filter(|_| is_own);
                return Ok(Slot { slots: self, number, is_own });
            }
            states = self.freed.wait_timeout(states, PATIENCE).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Condemns the slots that may hold a document. Returns those that are free, to be wiped now.
    pub fn condemn(&self, owner: &str, document: &str) -> Vec<Slot<'_>> {
        let mut free = Vec::new();
        for (number, state) in lock(&self.states).iter_mut().enumerate() {
            if state.documents.contains(&(owner.into(), document.into())) {
                (state.is_condemned, state.reading) = (true, None);
                if !std::mem::replace(&mut state.is_taken, true) {
                    free.push(Slot { slots: self, number, is_own: false });
                }
            }
        }
        free
    }

    /// Each with its owner.
    pub fn documents(&self) -> Vec<(String, String)> {
        lock(&self.states).iter().flat_map(|state| state.documents.clone()).collect()
    }
}

impl Slot<'_> {
    /// Before the generation's first request.
    pub fn will_hold(&self, generation: &GenerationRequest) {
        self.states()[self.number].documents.extend(documents_of(generation));
    }

    /// Once the server is seen to be reading for the generation, which drops what the slot held.
    pub fn holds_only(&mut self, generation: &GenerationRequest) {
        if !std::mem::replace(&mut self.is_own, true) {
            let state = &mut self.states()[self.number];
            state.documents = documents_of(generation).collect();
            state.reading = Some(reading_of(generation)).filter(|_| !state.is_condemned);
        }
    }

    pub fn is_condemned(&self) -> bool {
        self.states()[self.number].is_condemned
    }

    /// What could not be wiped stays listed, so that it is forgotten again, but it is never used.
    pub fn after_wiping(&self, is_wiped: bool) {
        let state = &mut self.states()[self.number];
        (state.reading, state.is_condemned) = (None, false);
        if is_wiped {
            state.documents.clear();
        }
    }

    fn states(&self) -> MutexGuard<'_, Vec<State>> {
        lock(&self.slots.states)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.states()[self.number].is_taken = false;
        self.slots.freed.notify_one();
    }
}

fn documents_of(generation: &GenerationRequest) -> impl Iterator<Item = (String, String)> {
    generation.documents.iter().map(|id| (generation.owner.to_owned(), id.clone()))
}

fn reading_of(generation: &GenerationRequest) -> [u8; 32] {
    let names = serde_json::json!([generation.owner, generation.documents]).to_string();
    let tokens = generation.prompt.tokens.iter().take(generation.prompt.shared).map(|token| token.to_le_bytes());
    tokens.fold(Sha256::new_with_prefix(names), Sha256::chain_update).finalize().into()
}
