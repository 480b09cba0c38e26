//! The model, and the queue in front of it. The port opens before they are there.

use std::sync::{Arc, OnceLock};

use ear_pipeline::Answerer;
use ear_retrieval::DocumentIndex;

use super::queue::Queue;
use crate::error::{ApiError, Code};
use crate::store::IndexKind;

#[derive(Clone, Default)]
pub struct ModelSlot(Arc<OnceLock<(Arc<Answerer>, Queue)>>);

impl ModelSlot {
    pub fn fill(&self, answerer: Answerer, queue: Queue) {
        self.0.get_or_init(|| (Arc::new(answerer), queue));
    }

    pub fn answerer(&self) -> Result<Arc<Answerer>, ApiError> {
        Ok(self.loaded()?.0.clone())
    }

    pub fn queue(&self) -> Result<&Queue, ApiError> {
        Ok(&self.loaded()?.1)
    }

    /// Of the indexes that this server makes and reads.
    pub fn index_kind(&self) -> Result<IndexKind, ApiError> {
        Ok(IndexKind::new(DocumentIndex::VERSION, self.loaded()?.0.planner.retriever.embedder_fingerprint()))
    }

    fn loaded(&self) -> Result<&(Arc<Answerer>, Queue), ApiError> {
        self.0.get().ok_or_else(|| ApiError::new(Code::ModelLoading, "the model is still loading"))
    }
}
