//! The engine keeps no KV of a document that the store does not have.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::App;
use crate::owner::Owner;
use crate::problem::Problem;

/// How many jobs are reading each document. An inline one is stored only with its answer.
#[derive(Default)]
pub struct Readers(Mutex<HashMap<String, usize>>);

/// When dropped, forgets those of a job's documents that are not stored: they were deleted while
/// it ran, or came inline with a question that was never answered.
pub struct Sweep {
    app: Arc<App>,
    owner: Owner,
    documents: Vec<String>,
}

impl Readers {
    fn counts(&self) -> MutexGuard<'_, HashMap<String, usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Sweep {
    pub fn new(app: Arc<App>, owner: Owner, documents: Vec<String>) -> Self {
        for id in &documents {
            *app.readers.counts().entry(id.clone()).or_default() += 1;
        }
        Self { app, owner, documents }
    }
}

impl Drop for Sweep {
    fn drop(&mut self) {
        let (app, owner, documents) = (self.app.clone(), self.owner.clone(), std::mem::take(&mut self.documents));
        let mut counts = self.app.readers.counts();
        for id in &documents {
            counts.entry(id.clone()).and_modify(|count| *count -= 1);
        }
        counts.retain(|_, count| *count > 0);
        let sweep = async move {
            for id in documents {
                // After a failure, the upkeep does it.
                _ = app.forget_unless_stored(owner.clone(), id).await;
            }
        };
        self.app.tasks.spawn_on(sweep, &tokio::runtime::Handle::current());
    }
}

impl App {
    /// Also finds the KV of what another replica deleted, of what expired, and of what a kill left behind.
    pub async fn forget_unstored(&self) -> Result<(), Problem> {
        let model = self.model()?;
        for (owner, id) in tokio::task::spawn_blocking(move || model.engine.cached_documents()).await? {
            self.forget_unless_stored(Owner::named(owner), id).await?;
        }
        Ok(())
    }

    /// A document that is being read is left to its last reader's sweep.
    async fn forget_unless_stored(&self, owner: Owner, id: String) -> Result<(), Problem> {
        let is_being_read = self.readers.counts().contains_key(&id);
        if is_being_read || self.store.has_document(&owner, &id).await? {
            return Ok(());
        }
        self.forget(owner, id).await
    }
}
