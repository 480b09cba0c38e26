//! What work needs to know of the server's end.

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

#[derive(Clone, Default)]
pub struct Shutdown {
    /// Cancelled at the signal: nothing new is begun.
    pub closing: CancellationToken,
    /// Cancelled when the grace is over.
    pub stopping: CancellationToken,
    /// Work that outlives its request, and that a shutdown waits a moment for.
    pub tasks: TaskTracker,
}
