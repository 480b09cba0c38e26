//! Runs CPU work off the async runtime, a bounded number at a time.

use std::sync::Arc;

use super::account;
use super::fair_semaphore::FairSemaphore;
use crate::error::ApiError;

#[derive(Clone)]
pub struct Compute(Arc<FairSemaphore>);

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(2, usize::from)
}

impl Compute {
    pub fn new(at_once: usize) -> Self {
        Self(FairSemaphore::new(at_once).into())
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let permit = self.0.take(&account::owner()).await;
        let span = tracing::Span::current();
        tokio::task::spawn_blocking(move || {
            let _permit = permit;
            span.in_scope(work)
        })
        .await?
    }
}
