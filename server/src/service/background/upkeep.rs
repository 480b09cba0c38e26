//! What a server does by itself, now and then: it deletes what has expired and all traces of what is deleted, and
//! finds the documents that lack an index.

use std::sync::Arc;
use std::time::Duration;

use crate::service::deletions::Deletions;
use crate::service::indexer::Indexer;

/// `retention` is the age at which answers and documents expire.
pub async fn run(deletions: Arc<Deletions>, indexer: Arc<Indexer>, interval: Duration, retention: Option<Duration>) {
    loop {
        for outcome in [deletions.clean_up(retention).await, indexer.reconcile().await] {
            if let Err(error) = outcome {
                tracing::warn!(detail = error.detail, "the upkeep failed, and is tried again");
            }
        }
        tokio::time::sleep(interval).await;
    }
}
