//! When the database's disk is full, saved KV gives way to users' data.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::model_slot::ModelSlot;
use crate::error::{ApiError, Code};
use crate::store::Store;

/// How long PostgreSQL's disk counts as full after it said so, unless a write succeeds. It cannot be asked.
const TAKEN_AS_FULL: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct DiskSpace {
    store: Store,
    model: ModelSlot,
    last_refusal: Arc<Mutex<Option<(Instant, ApiError)>>>,
}

impl DiskSpace {
    pub fn new(store: Store, model: ModelSlot) -> Self {
        Self { store, model, last_refusal: Arc::default() }
    }

    /// Runs `write`, and once more if the disk was full and room could be made.
    pub async fn write<T, E, F>(&self, write: impl Fn() -> F) -> Result<T, ApiError>
    where
        ApiError: From<E>,
        F: Future<Output = Result<T, E>>,
    {
        let is_full = |error: &ApiError| error.code == Code::DiskFull;
        let outcome = write().await.map_err(ApiError::from);
        if !self.store.is_sqlite() {
            *self.last_refusal() =
                outcome.as_ref().err().filter(|error| is_full(error)).map(|error| (Instant::now(), error.clone()));
        } else if outcome.as_ref().is_err_and(is_full) {
            self.drop_saved_kv().await?;
            // Also if there was none left: another request may just have dropped it.
            return Ok(write().await?);
        }
        outcome
    }

    /// Fails while users' data would be refused for lack of room.
    pub async fn check(&self) -> Result<(), ApiError> {
        if self.store.is_sqlite() {
            return self.write(|| self.store.check_disk()).await;
        }
        let refusal = self.last_refusal().clone().filter(|(at, _)| at.elapsed() < TAKEN_AS_FULL);
        refusal.map_or(Ok(()), |(_, error)| Err(error))
    }

    async fn drop_saved_kv(&self) -> Result<(), ApiError> {
        if let Ok(answerer) = self.model.answerer()
            && tokio::task::spawn_blocking(move || answerer.engine.clear_disk()).await?
        {
            tracing::warn!("the disk is full, so the saved KV was dropped");
        }
        Ok(())
    }

    fn last_refusal(&self) -> MutexGuard<'_, Option<(Instant, ApiError)>> {
        self.last_refusal.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
