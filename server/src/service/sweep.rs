//! The engine keeps no KV of a document that the store does not have.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio_util::task::TaskTracker;

use super::model_slot::ModelSlot;
use crate::error::ApiError;
use crate::owner::Owner;
use crate::store::Store;

#[derive(Clone)]
pub struct Sweeper {
    store: Store,
    model: ModelSlot,
    tasks: TaskTracker,
    uses: DocumentUseCounts,
}

/// How many questions are reading each document. An inline one is stored only with its answer.
#[derive(Clone, Default)]
struct DocumentUseCounts(Arc<Mutex<HashMap<String, usize>>>);

/// When dropped, forgets those of a question's documents that are not stored: they were deleted while
/// it ran, or came inline with a question that was never answered.
pub struct Sweep {
    sweeper: Sweeper,
    owner: Owner,
    documents: Vec<String>,
}

impl DocumentUseCounts {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Sweeper {
    pub fn new(store: Store, model: ModelSlot, tasks: TaskTracker) -> Self {
        Self { store, model, tasks, uses: DocumentUseCounts::default() }
    }

    pub fn after_reading(&self, owner: Owner, documents: Vec<String>) -> Sweep {
        for id in &documents {
            *self.uses.lock().entry(id.clone()).or_default() += 1;
        }
        Sweep { sweeper: self.clone(), owner, documents }
    }

    /// Drops what the engine has cached of a document.
    pub async fn forget(&self, owner: Owner, document: String) -> Result<(), ApiError> {
        let answerer = self.model.answerer()?;
        Ok(tokio::task::spawn_blocking(move || answerer.engine.forget(owner.as_str(), &document)).await?)
    }

    /// Also finds the KV of what another replica deleted, of what expired, and of what a kill left behind.
    pub async fn forget_unstored(&self) -> Result<(), ApiError> {
        let answerer = self.model.answerer()?;
        for (owner, id) in tokio::task::spawn_blocking(move || answerer.engine.cached_documents()).await? {
            self.forget_unless_stored(Owner::named(owner), id).await?;
        }
        Ok(())
    }

    /// A document that is being read is left to its last reader's sweep.
    async fn forget_unless_stored(&self, owner: Owner, id: String) -> Result<(), ApiError> {
        let is_being_read = self.uses.lock().contains_key(&id);
        if is_being_read || self.store.has_document(&owner, &id).await? {
            return Ok(());
        }
        self.forget(owner, id).await
    }
}

impl Drop for Sweep {
    fn drop(&mut self) {
        let (sweeper, owner, documents) =
            (self.sweeper.clone(), self.owner.clone(), std::mem::take(&mut self.documents));
        let mut counts = self.sweeper.uses.lock();
        for id in &documents {
            counts.entry(id.clone()).and_modify(|count| *count -= 1);
        }
        counts.retain(|_, count| *count > 0);
        let sweep = async move {
            for id in documents {
                // After a failure, the upkeep does it.
                _ = sweeper.forget_unless_stored(owner.clone(), id).await;
            }
        };
        self.sweeper.tasks.spawn_on(sweep, &tokio::runtime::Handle::current());
    }
}
