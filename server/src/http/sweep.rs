//! The engine keeps no KV of a document that the store does not have.

use std::sync::Arc;

use super::App;
use crate::owner::Owner;

/// When dropped, forgets those of a job's documents that are not stored: they were deleted while
/// it ran, or came inline with a question that was never answered.
pub struct Sweep {
    pub app: Arc<App>,
    pub owner: Owner,
    pub documents: Vec<String>,
}

impl Drop for Sweep {
    fn drop(&mut self) {
        let (app, owner, documents) = (self.app.clone(), self.owner.clone(), std::mem::take(&mut self.documents));
        let (tasks, runtime) = (app.tasks.clone(), tokio::runtime::Handle::current());
        let sweep = async move {
            for id in documents {
                if !matches!(app.store.document_info(&owner, &id).await, Ok(Some(_))) {
                    _ = app.forget(owner.clone(), id).await;
                }
            }
        };
        tasks.spawn_on(sweep, &runtime);
    }
}
