//! Deletes documents and answers, on request or by their age, and all that was derived from them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::borrowed_text::BorrowedText;
use super::compute::Compute;
use super::disk_space::DiskSpace;
use super::indexes::Indexes;
use super::model_slot::ModelSlot;
use super::shutdown::Shutdown;
use super::sweep::Sweeper;
use crate::error::{ApiError, Code};
use crate::owner::Owner;
use crate::store::Store;

/// The answers that are in memory at once.
const BATCH: usize = 1000;
/// The rows that expire in one transaction, so that other writers get their turns.
const EXPIRING: i64 = 200;

pub struct Deletions {
    pub(super) store: Store,
    pub(super) model: ModelSlot,
    pub(super) disk: DiskSpace,
    pub(super) compute: Compute,
    pub(super) sweeper: Sweeper,
    pub(super) indexes: Indexes,
    pub(super) job_doubts: watch::Sender<()>,
    pub(super) shutdown: Shutdown,
}

/// The ids of the answers that list a document.
struct Dependents {
    going: Vec<String>,
    spared: HashSet<String>,
}

impl Deletions {
    /// How many answers and jobs [`Self::delete_document`] would take now.
    pub async fn count_answers_going(&self, owner: &Owner, id: &str) -> Result<usize, ApiError> {
        if self.store.document_sizes(owner, &[id]).await?.is_empty() {
            return Err(ApiError::not_found("document", id));
        }
        Ok(self.dependents(owner, id).await?.going.len())
    }

    pub async fn delete_document(self: Arc<Self>, owner: Owner, id: String) -> Result<(), ApiError> {
        // Its KV on disk is the engine's to delete, so nothing is deleted while the model loads.
        self.model.answerer()?;
        // A hang-up must not leave it half done.
        let tasks = self.shutdown.tasks.clone();
        let delete = async move {
            let Dependents { going, spared } = self.dependents(&owner, &id).await?;
            let delete = || self.disk.write(|| self.store.delete_document(&owner, &id, &spared));
            let documents = match delete().await {
                // The reserve has room for the document, but not for any number of answers at once.
                Err(error) if error.code == Code::DiskFull => {
                    let mut documents = Vec::new();
                    for answer in &going {
                        documents.extend(self.store.delete_answer(&owner, answer).await?.unwrap_or_default());
                    }
                    documents.extend(delete().await?.unwrap_or_default());
                    Some(documents)
                }
                outcome => outcome?,
            };
            self.forget(&owner, documents.ok_or_else(|| ApiError::not_found("document", &id))?).await
        };
        tasks.spawn(delete).await?
    }

    pub async fn delete_answer(self: Arc<Self>, owner: Owner, id: String) -> Result<(), ApiError> {
        let tasks = self.shutdown.tasks.clone();
        let delete = async move {
            let documents = self.disk.write(|| self.store.delete_answer(&owner, &id)).await?;
            self.forget(&owner, documents.ok_or_else(|| ApiError::not_found("answer", &id))?).await
        };
        tasks.spawn(delete).await?
    }

    /// Deletes what is older than `retention`, and what is left of all that was deleted.
    pub(super) async fn clean_up(&self, retention: Option<Duration>) -> Result<(), ApiError> {
        if let Some(age) = retention {
            let (answers, documents) = match self.disk.write(|| self.store.expire(age, EXPIRING)).await {
                Err(error) if error.code == Code::DiskFull => self.store.expire(age, 1).await?,
                outcome => outcome?,
            };
            if answers + documents > 0 {
                tracing::info!(answers, documents, "expired");
            }
        }
        self.indexes.forget_unstored().await?;
        self.sweeper.forget_unstored().await?;
        Ok(self.store.erase_traces().await?)
    }

    async fn dependents(&self, owner: &Owner, id: &str) -> Result<Dependents, ApiError> {
        let (listing, mut spared) = (self.store.answers_listing(owner, id).await?, HashSet::new());
        for batch in listing.chunks(BATCH) {
            let mut answers =
                self.store.intact_answers(owner, &Vec::from_iter(batch.iter().map(String::as_str))).await?;
            // The question alone may tell what its only document was about.
            answers.retain(|answer| answer.lists_other_than(id));
            if answers.is_empty() {
                continue;
            }
            let Some(document) = self.store.document_texts(owner, &[id]).await?.pop() else { break };
            let free_of_it = move || {
                let borrowed = BorrowedText::of_document(&document.id, &document.text);
                Ok(Vec::from_iter(answers.into_iter().filter(|answer| !borrowed.is_in(answer)).map(|answer| answer.id)))
            };
            spared.extend(self.compute.run(free_of_it).await?);
        }
        Ok(Dependents { going: listing.into_iter().filter(|answer| !spared.contains(answer)).collect(), spared })
    }

    /// Stops the jobs that went, and drops what is cached of the `documents` that did.
    pub(super) async fn forget(&self, owner: &Owner, documents: Vec<String>) -> Result<(), ApiError> {
        self.job_doubts.send_replace(());
        for id in documents {
            self.indexes.cache.forget(owner, &id);
            // While the model loads, its KV is left to the first upkeep.
            if self.model.answerer().is_ok() {
                self.sweeper.forget(owner.clone(), id).await?;
            }
        }
        Ok(())
    }
}
