//! Stores and describes documents.

use super::compute::Compute;
use super::disk_space::DiskSpace;
use super::indexes::{Indexes, terms_of};
use super::loaded_document::LoadedDocument;
use super::model_slot::ModelSlot;
use crate::error::ApiError;
use crate::owner::{Caller, Owner};
use crate::store::records::DocumentRecord;
use crate::store::{Listing, PageRequest, Store};

pub struct Documents {
    pub(super) store: Store,
    pub(super) model: ModelSlot,
    pub(super) compute: Compute,
    pub(super) disk: DiskSpace,
    pub(super) indexes: Indexes,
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
        let record = self.disk.write(|| self.store.add_document(caller, &row, &terms)).await?;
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
}
