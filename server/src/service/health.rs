//! Whether the server can answer, and its metrics.

use std::sync::Arc;
use std::time::Duration;

use ear_pipeline::Answerer;
use tokio::time::timeout;

use super::disk_space::DiskSpace;
use super::metrics::Metrics;
use super::model_slot::ModelSlot;
use crate::error::{ApiError, Code};
use crate::store::Store;

/// The other metrics matter most when the database is away.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Health {
    pub(super) store: Store,
    pub(super) model: ModelSlot,
    pub(super) disk: DiskSpace,
    pub(super) metrics: Arc<Metrics>,
}

impl Health {
    pub fn model_name(&self) -> Result<String, ApiError> {
        Ok(self.model.answerer()?.name.clone())
    }

    /// What answers, once it is loaded and while the database works and has room.
    pub async fn ready(&self) -> Result<Arc<Answerer>, ApiError> {
        let answerer = self.model.answerer()?;
        self.store.ping().await?;
        self.disk.check().await?;
        Ok(answerer)
    }

    /// In Prometheus's text format.
    pub async fn metrics(&self) -> Result<String, ApiError> {
        _ = timeout(PATIENCE, self.count_waiting_work()).await;
        self.metrics.render().map_err(|error| ApiError::new(Code::Internal, error.to_string()))
    }

    async fn count_waiting_work(&self) -> Option<()> {
        self.metrics.record_jobs(self.store.count_jobs().await.ok()?);
        let pending = self.store.count_pending_indexes(&self.model.index_kind().ok()?).await.ok()?;
        self.metrics.documents_pending.set(pending);
        Some(())
    }
}
