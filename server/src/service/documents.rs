//! Stores, describes and deletes documents.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::compute::Compute;
use super::indexes::{Indexes, terms_of};
use super::loaded_document::LoadedDocument;
use super::model_slot::ModelSlot;
use super::shutdown::Shutdown;
use super::sweep::Sweeper;
use crate::error::ApiError;
use crate::owner::{Caller, Owner};
use crate::store::records::DocumentRecord;
use crate::store::{Listing, PageRequest, Store};

pub struct Documents {
    pub(super) store: Store,
    pub(super) model: ModelSlot,
    pub(super) compute: Compute,
    pub(super) sweeper: Sweeper,
    pub(super) indexes: Indexes,
    pub(super) job_doubts: watch::Sender<()>,
    pub(super) shutdown: Shutdown,
}

impl Documents {
    /// Its terms are stored with it. Its vectors are left to the indexer.
    pub async fn add(&self, caller: &Caller, mut document: LoadedDocument) -> Result<DocumentRecord, ApiError> {
        let (answerer, kind, owner) = (self.model.answerer()?, self.model.index_kind()?, caller.owner.clone());
        let measure = move || {
            document.id = Some(document.id_for(&owner));
            document.count_tokens(&answerer.planner.tokenizer);
            Ok((terms_of(&document.text), document))
        };
        let (terms, document) = self.compute.run(measure).await?;
        let row = document.new_row(&kind).expect("an upload is not stored, and has just been measured");
        let record = self.store.add_document(caller, &row, &terms).await?;
        self.indexes.queued.notify_one();
        Ok(record)
    }

    /// While the model loads, no index counts as ready: it may be another embedder's.
    pub async fn list(&self, owner: &Owner, page: PageRequest) -> Result<Listing<DocumentRecord>, ApiError> {
        Ok(self.store.documents(owner, page, &self.model.index_kind().unwrap_or_default()).await?)
    }

    /// As an item of [`Self::list`].
    pub async fn describe(&self, owner: &Owner, id: &str) -> Result<DocumentRecord, ApiError> {
        let record = self.store.document(owner, id, &self.model.index_kind().unwrap_or_default()).await?;
        record.ok_or_else(|| ApiError::not_found("document", id))
    }

    pub async fn load(&self, owner: &Owner, id: &str) -> Result<LoadedDocument, ApiError> {
        let row = self.store.document_texts(owner, &[id]).await?.pop();
        row.map(Into::into).ok_or_else(|| ApiError::not_found("document", id))
    }

    pub async fn delete(self: Arc<Self>, owner: Owner, id: String) -> Result<(), ApiError> {
        // Its KV on disk is the engine's to delete, so nothing is deleted while the model loads.
        self.model.answerer()?;
        // A hang-up must not leave it half done.
        let tasks = self.shutdown.tasks.clone();
        let delete = async move {
            if !self.store.delete_document(&owner, &id).await? {
                return Err(ApiError::not_found("document", &id));
            }
            self.indexes.cache.forget(&owner, &id);
            self.job_doubts.send_replace(());
            self.sweeper.forget(owner, id).await
        };
        tasks.spawn(delete).await?
    }

    /// Deletes what is older than `retention`, and what is left of all that was deleted.
    pub(super) async fn clean_up(&self, retention: Option<Duration>) -> Result<(), ApiError> {
        if let Some(age) = retention {
            let (answers, documents) = self.store.expire(age).await?;
            if answers + documents > 0 {
                tracing::info!(answers, documents, "expired");
            }
        }
        self.indexes.forget_unstored().await?;
        self.sweeper.forget_unstored().await?;
        Ok(self.store.erase_traces().await?)
    }
}
