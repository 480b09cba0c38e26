//! The native engine: our own transformer, with batching, speculation, and a document's KV kept in memory and on disk.

mod batcher;
mod disk;
mod disk_usage;
mod loading;
mod prefix_cache;

use std::collections::BTreeSet;

use ear_core::TokenId;
use ear_model::{KvCache, LayerKv, ModelError};
use sha2::{Digest, Sha256};

pub use loading::{NativeOptions, load_native, load_native_on};

use crate::{
    Driver, Engine, EngineError, EngineInfo, GenerationRequest, Keep, check_cancelled, checked, surviving_panics,
};
use batcher::{BatchSlot, Batcher};
use disk::Disk;
use prefix_cache::{CachedPrefix, PrefixCache};

/// Tokens read in one step.
const GPU_CHUNK: usize = 512;
const CPU_CHUNK: usize = 384;
/// Beside other generations, or deep in a long prompt, a CPU takes shorter steps, so that none takes long.
const SHORT_CHUNK: usize = 48;
const DEEP: usize = 16_384;
/// With the chosen token, these make one tile of the product, which costs little more than one row.
const SPECULATED_TOKENS: usize = 5;

struct NativeEngine<K> {
    info: EngineInfo,
    fingerprint: String,
    empty: KvCache<K>,
    batcher: Batcher<K>,
    memory: PrefixCache<K>,
    disk: Option<Disk>,
}

impl<K: LayerKv + 'static> Engine for NativeEngine<K> {
    fn info(&self) -> EngineInfo {
        self.info
    }

    fn run(&self, generation: GenerationRequest, driver: &mut dyn Driver) -> Result<usize, EngineError> {
        surviving_panics(|| self.run_unguarded(generation, driver))
    }

    fn forget(&self, owner: &str, document: &str) {
        self.memory.forget(owner, document);
        self.disk.iter().for_each(|disk| disk.forget(owner, document));
    }

    fn clear_disk(&self) -> bool {
        self.disk.as_ref().is_some_and(Disk::clear)
    }

    fn cached_documents(&self) -> Vec<(String, String)> {
        let all = self.memory.documents().into_iter().chain(self.disk.iter().flat_map(Disk::documents));
        all.collect::<BTreeSet<_>>().into_iter().collect()
    }
}

impl<K: LayerKv + 'static> NativeEngine<K> {
    /// Whatever it reserves is given back on a drop, and so by a panic too.
    fn run_unguarded(&self, generation: GenerationRequest, driver: &mut dyn Driver) -> Result<usize, EngineError> {
        let prompt = &generation.prompt.tokens;
        let length = prompt.len() + generation.reply;
        self.info.check_fit(prompt.len(), length)?;
        // The last token is always run, for its logits.
        let shared = generation.prompt.shared.min(prompt.len() - 1);
        let key = self.key(&generation, shared);
        let reading = self.memory.reserve_prefill(&key, driver)?;
        let (room, found) = self.memory.admit(&generation, length, shared, driver)?;
        let mut kv = self.best_start(found, &key, shared)?;
        let cached = kv.tokens();
        driver.on_read(cached);

        let slot = self.batcher.slot();
        kv = self.prefill(&slot, kv, &prompt[..shared], driver)?;
        // Also after a cancellation: a retry goes on from here.
        let prefix = (generation.keep != Keep::Nowhere).then(|| kv.clone());
        if let Some(prefix) = &prefix {
            let is_saved = generation.keep == Keep::OnDiskToo && prefix.tokens() == shared;
            self.disk.iter().filter(|_| is_saved).for_each(|disk| disk.keep(&key, &generation, prefix));
            self.memory.keep(&generation, prefix.clone());
        }
        drop(reading);

        let outcome = self.write(slot, kv, prompt, length, driver);
        // The prefix may not have fitted beside its own generation.
        drop(room);
        prefix.into_iter().for_each(|prefix| self.memory.keep(&generation, prefix));
        outcome.map(|()| cached)
    }

    fn key(&self, generation: &GenerationRequest, shared: usize) -> String {
        let names = serde_json::json!([self.fingerprint, generation.owner, generation.documents]).to_string();
        let tokens = generation.prompt.tokens[..shared].iter().map(|token| token.to_le_bytes());
        format!("{:x}", tokens.fold(Sha256::new_with_prefix(names), Sha256::chain_update).finalize())
    }

    fn best_start(&self, found: Option<CachedPrefix<K>>, key: &str, shared: usize) -> Result<KvCache<K>, EngineError> {
        let (mut kv, usable) = found.unwrap_or_else(|| (self.empty.clone(), 0));
        kv.truncate(usable).map_err(ModelError::from)?;
        let saved = self.disk.as_ref().filter(|_| usable < shared);
        Ok(saved.and_then(|disk| disk.load(key, self.empty.clone(), shared)).unwrap_or(kv))
    }

    fn chunk(&self, slot: &BatchSlot<K>, depth: usize) -> usize {
        match () {
            () if self.info.on_gpu => GPU_CHUNK,
            () if slot.is_alone() && depth < DEEP => CPU_CHUNK,
            () => SHORT_CHUNK,
        }
    }

    /// Brings `kv` up to the end of `tokens`, or as far as it gets before a cancellation.
    fn prefill(
        &self,
        slot: &BatchSlot<K>,
        mut kv: KvCache<K>,
        tokens: &[TokenId],
        driver: &mut dyn Driver,
    ) -> Result<KvCache<K>, EngineError> {
        while kv.tokens() < tokens.len() && !driver.is_cancelled() {
            let chunk = &tokens[kv.tokens()..tokens.len().min(kv.tokens() + self.chunk(slot, kv.tokens()))];
            kv = slot.step(kv, chunk, 0)?.0;
            driver.on_read(kv.tokens());
        }
        Ok(kv)
    }

    /// Reads the question, then drives the reply, as often as it starts over.
    fn write<'a>(
        &'a self,
        mut slot: BatchSlot<'a, K>,
        kv: KvCache<K>,
        prompt: &[TokenId],
        most: usize,
        driver: &mut dyn Driver,
    ) -> Result<(), EngineError> {
        let mut kv = self.prefill(&slot, kv, &prompt[..prompt.len().saturating_sub(SHORT_CHUNK)], driver)?;
        let mut sequence = prompt.to_vec();
        loop {
            kv = Self::drive(&slot, kv, &mut sequence, prompt.len(), most, driver)?;
            // The driver may now wait for a judge, and the batches must not wait for it.
            drop(slot);
            let Some(reply) = driver.start_over() else { return Ok(()) };
            slot = self.batcher.slot();
            let old = sequence.split_off(prompt.len());
            let same = old.iter().zip(&reply).take_while(|(a, b)| a == b).count();
            sequence.extend(reply);
            kv.truncate((prompt.len() + same).min(sequence.len() - 1)).map_err(ModelError::from)?;
        }
    }

    /// Adds the driver's tokens to `sequence`, and all of it to `kv`, until there are no more or over `most`.
    fn drive(
        slot: &BatchSlot<K>,
        mut kv: KvCache<K>,
        sequence: &mut Vec<TokenId>,
        prompt_length: usize,
        most: usize,
        driver: &mut dyn Driver,
    ) -> Result<KvCache<K>, EngineError> {
        while kv.tokens() < sequence.len() {
            check_cancelled(driver)?;
            let (pending, mut length) = (&sequence[kv.tokens()..], sequence.len());
            if length > most {
                return Err(EngineError::Failed(format!("the reply ran past its {} tokens", most - prompt_length)));
            }
            if pending.len() > CPU_CHUNK {
                kv = slot.step(kv, &pending[..CPU_CHUNK], 0)?.0;
                continue;
            }
            let mut speculated = driver.guess();
            speculated.truncate(SPECULATED_TOKENS.min(most - length));
            let rows;
            (kv, rows) = slot.step(kv, &[pending, &speculated].concat(), 1 + speculated.len())?;
            if length == prompt_length {
                driver.on_read(length);
            }
            // Each row holds only while the driver has chosen what was speculated.
            for (index, logits) in rows.into_iter().enumerate() {
                sequence.extend(driver.next_tokens(&checked(logits)?));
                if speculated.get(index).is_none_or(|&guess| sequence[length..] != [guess]) {
                    break;
                }
                length += 1;
            }
            kv.truncate(length).map_err(ModelError::from)?;
        }
        Ok(kv)
    }
}
