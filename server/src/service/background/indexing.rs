//! Has the indexer take turns while there is work, and while nobody waits for the cores.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::service::indexer::Indexer;

/// How often to look for what other replicas queued or left, and how long to rest after a failure.
const POLL: Duration = Duration::from_secs(1);
/// While questions keep coming, it waits this many times as long as its last turn took, and so still gets on.
const WAIT_PER_TURN: u32 = 9;

/// Returns once `closing` is cancelled, with what was embedded until then stored.
pub async fn run(indexer: Arc<Indexer>, closing: CancellationToken) {
    let (mut last_document, mut last_failure) = (None, None);
    while !closing.is_cancelled() {
        let started = Instant::now();
        let outcome = indexer.take_turn(&mut last_document, &closing).await;
        // Once for each outage.
        let failure = outcome.as_ref().err().map(|error| error.detail.clone());
        if failure.is_some() && failure != last_failure {
            tracing::error!(detail = failure, "indexing failed, and is tried again later");
        }
        last_failure = failure;
        let rest = async {
            match outcome {
                Ok(true) => _ = timeout(started.elapsed() * WAIT_PER_TURN, indexer.activity.idle()).await,
                Ok(false) => _ = timeout(POLL, indexer.indexes.queued.notified()).await,
                Err(_) => sleep(POLL).await,
            }
        };
        closing.run_until_cancelled(rest).await;
    }
}
