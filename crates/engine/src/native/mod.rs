//! The native engine: our own transformer, with batching, speculation, and a document's KV kept in memory and on disk.

mod batcher;
mod disk;
mod disk_usage;
mod generation;
mod kv_pool;
mod kv_size;
mod loading;
mod seats;

use std::collections::BTreeSet;
use std::sync::Arc;

use ear_model::{KvCache, LayerKv};

pub use loading::{Companion, NativeOptions, SharedBase, load_native, load_native_on};

use crate::{Driver, Engine, EngineError, EngineInfo, GenerationRequest, surviving_panics};
use batcher::Batcher;
use disk::Disk;
use generation::NativeGeneration;
use kv_pool::KvPool;

struct NativeEngine<K> {
    info: EngineInfo,
    fingerprint: String,
    empty: KvCache<K>,
    batcher: Batcher<K>,
    /// Shared with its companions.
    memory: Arc<KvPool<K>>,
    /// As in `Applicant`.
    is_urgent: bool,
    disk: Option<Arc<Disk>>,
    /// None for a companion.
    base: Option<SharedBase>,
}

impl<K: LayerKv + 'static> Engine for NativeEngine<K> {
    fn info(&self) -> EngineInfo {
        self.info
    }

    fn run(&self, generation: GenerationRequest, driver: &mut dyn Driver) -> Result<usize, EngineError> {
        surviving_panics(|| NativeGeneration::run(self, &generation, driver))
    }

    fn forget(&self, owner: &str, document: &str) {
        self.memory.forget(owner, document);
        self.disk.iter().for_each(|disk| disk.forget(owner, document));
    }

    fn clear_disk(&self) -> bool {
        self.disk.as_deref().is_some_and(Disk::clear)
    }

    fn cached_documents(&self) -> Vec<(String, String)> {
        let all = self.memory.documents().into_iter().chain(self.disk.iter().flat_map(|disk| disk.documents()));
        all.collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn fingerprint(&self) -> Option<&str> {
        Some(&self.fingerprint)
    }

    fn base(&self) -> Option<SharedBase> {
        self.base.clone()
    }
}
