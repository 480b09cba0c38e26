//! Named sets of documents, which can be kept in step with a folder.

use std::sync::Arc;

use ear_ingest::EXTRACTOR_VERSION;
use sha2::{Digest, Sha256};

use super::deletions::Deletions;
use super::documents::{Documents, Upload};
use super::files::FileDetails;
use crate::error::{ApiError, Code};
use crate::owner::{Caller, Owner};
use crate::store::records::{CollectionRecord, DocumentRecord, Metadata};
use crate::store::{Filing, Listing, PageRequest, Store};

pub struct Collections {
    pub(super) store: Store,
    pub(super) documents: Arc<Documents>,
    pub(super) deletions: Arc<Deletions>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileOutcome {
    Added,
    Replaced,
    Unchanged,
}

impl Collections {
    /// One that exists is returned as it is.
    pub async fn create(&self, owner: &Owner, name: &str) -> Result<CollectionRecord, ApiError> {
        self.documents.disk.write(|| self.store.add_collection(owner, name)).await?;
        self.get(owner, name).await
    }

    pub async fn list(&self, owner: &Owner, page: PageRequest) -> Result<Listing<CollectionRecord>, ApiError> {
        Ok(self.store.collections(owner, page).await?)
    }

    pub async fn get(&self, owner: &Owner, name: &str) -> Result<CollectionRecord, ApiError> {
        self.store.collection(owner, name).await?.ok_or_else(|| ApiError::no_collection(name))
    }

    /// Stores a file in place of the collection's file of the same title. One that has not changed is not read again.
    pub async fn put_file(
        &self,
        caller: &Caller,
        collection: String,
        (bytes, details): (Vec<u8>, FileDetails),
        metadata: Option<Metadata>,
    ) -> Result<(FileOutcome, DocumentRecord), ApiError> {
        let Documents { compute, disk, model, .. } = &*self.documents;
        let name = details.title.clone().filter(|title| !title.trim().is_empty());
        let name = name.ok_or_else(|| ApiError::invalid("the file needs a `title`, such as its path in the folder"))?;
        // Read in another way, the same bytes are another document.
        let reading = format!("{EXTRACTOR_VERSION} {:?}\0", details.encoding);
        let digest =
            move || Ok((format!("{:x}", Sha256::new_with_prefix(reading).chain_update(&bytes).finalize()), bytes));
        let (digest, bytes) = compute.run(digest).await?;
        let earlier = self.store.filed(&caller.owner, &collection, &name).await?;
        let outcome = match &earlier {
            None => FileOutcome::Added,
            Some((_, own)) if *own == digest => FileOutcome::Unchanged,
            Some(_) => FileOutcome::Replaced,
        };
        let filing = Filing { collection: Some(collection), metadata, file: Some((name, digest)) };
        let document = match earlier.filter(|_| outcome == FileOutcome::Unchanged) {
            Some((id, _)) => {
                let kind = model.index_kind()?;
                disk.write(|| self.store.renew_document(&caller.owner, &id, &filing, &kind)).await?
            }
            None => self.documents.upload(caller, Upload::File(bytes, details, false), &filing, None).await?,
        };
        Ok((outcome, document))
    }

    /// The document stays stored.
    pub async fn remove(&self, owner: &Owner, name: &str, id: &str) -> Result<(), ApiError> {
        let missing = || ApiError::new(Code::NotFound, format!("no collection named {name:?} has a document {id:?}"));
        self.store.remove_member(owner, name, id).await?.then_some(()).ok_or_else(missing)
    }

    /// `with_documents`, also those of its documents that no other collection holds.
    pub async fn delete(&self, owner: &Owner, name: &str, with_documents: bool) -> Result<(), ApiError> {
        // The collection goes last, so that a request which broke off can be sent again.
        for id in if with_documents { self.store.sole_members(owner, name).await? } else { Vec::new() } {
            match self.deletions.clone().delete_document(owner.clone(), id).await {
                Err(error) if error.code != Code::NotFound => return Err(error),
                _ => {}
            }
        }
        self.store.delete_collection(owner, name).await?.then_some(()).ok_or_else(|| ApiError::no_collection(name))
    }
}
