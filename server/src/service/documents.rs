//! Stores and describes documents.

use std::sync::Arc;

use ear_ingest::Progress;
use tokio::sync::mpsc::UnboundedSender;

use super::account;
use super::compute::Compute;
use super::disk_space::DiskSpace;
use super::files::{FileDetails, Files};
use super::indexes::{Indexes, terms_of};
use super::loaded_document::LoadedDocument;
use super::model_slot::ModelSlot;
use crate::error::{ApiError, Code};
use crate::owner::{Caller, Owner};
use crate::store::records::DocumentRecord;
use crate::store::{Filing, Listing, PageRequest, Store};

pub struct Documents {
    pub(super) store: Store,
    pub(super) model: ModelSlot,
    pub(super) compute: Compute,
    pub(super) disk: DiskSpace,
    pub(super) indexes: Indexes,
    pub(super) files: Arc<Files>,
}

pub enum Upload {
    Text(Box<LoadedDocument>),
    /// With whether it came as a form's fields, as curl sends JSON that is not said to be JSON.
    File(Vec<u8>, FileDetails, bool),
}

impl Documents {
    /// `progress` is told of OCR. Dropping this stops the reading.
    pub async fn upload(
        &self,
        caller: &Caller,
        upload: Upload,
        filing: &Filing,
        progress: Option<UnboundedSender<Progress>>,
    ) -> Result<DocumentRecord, ApiError> {
        // Not only after minutes of reading.
        self.model.answerer()?;
        let document = match upload {
            Upload::Text(document) => *document,
            Upload::File(bytes, details, is_url_encoded) => {
                let mut document = self.files.read(bytes, details, progress).await?;
                if is_url_encoded && document.text.starts_with("{\"") {
                    document.warnings.push(
                        "The body was stored as it is; to send JSON, set `Content-Type: application/json`.".into(),
                    );
                }
                document
            }
        };
        self.add(caller, document, filing).await
    }

    /// Its terms are stored with it. Its vectors are left to the indexer.
    async fn add(
        &self,
        caller: &Caller,
        mut document: LoadedDocument,
        filing: &Filing,
    ) -> Result<DocumentRecord, ApiError> {
        let (answerer, kind, owner) = (self.model.answerer()?, self.model.index_kind()?, caller.owner.clone());
        let measure = move || {
            document.id = Some(document.id_for(&owner));
            document.count_tokens(&answerer.planner.tokenizer);
            Ok((terms_of(&document.text), document))
        };
        let (terms, document) = self.compute.run(measure).await?;
        let row = document.new_row(&kind).expect("an upload is not stored, and has just been measured");
        let record = self.disk.write(|| self.store.add_document(caller, &row, &terms, filing)).await?;
        self.indexes.queued.notify_one();
        Ok(record)
    }

    /// While the model loads, no index counts as ready: it may be another embedder's.
    pub async fn list(
        &self,
        owner: &Owner,
        collection: Option<&str>,
        page: PageRequest,
    ) -> Result<Listing<DocumentRecord>, ApiError> {
        if let Some(name) = collection {
            self.store.collection(owner, name).await?.ok_or_else(|| ApiError::no_collection(name))?;
        }
        Ok(self.store.documents(owner, collection, page, &self.model.index_kind().unwrap_or_default()).await?)
    }

    /// As an item of [`Self::list`].
    pub async fn describe(&self, owner: &Owner, id: &str) -> Result<DocumentRecord, ApiError> {
        let record = self.store.document(owner, id, &self.model.index_kind().unwrap_or_default()).await?;
        record.ok_or_else(|| ApiError::not_found("document", id))
    }

    /// With its description.
    pub async fn file(&self, owner: &Owner, id: &str) -> Result<(DocumentRecord, Vec<u8>), ApiError> {
        let record = self.describe(owner, id).await?;
        let missing =
            || ApiError::new(Code::NotFound, "the document was stored without its file; upload the file to keep it");
        let bytes = self.store.document_file(owner, id).await?.ok_or_else(missing)?;
        account::hold(bytes.len()).map(|()| (record, bytes))
    }

    /// As PNG. `page` counts from 1.
    pub async fn page(
        &self,
        owner: &Owner,
        id: &str,
        page: &str,
        password: Option<String>,
    ) -> Result<Vec<u8>, ApiError> {
        let record = self.describe(owner, id).await?;
        let count = record.pages.filter(|_| record.extraction.format.has_page_images()).unwrap_or(0);
        let missing = || match count {
            0 => ApiError::new(Code::NotFound, "only a PDF or an image has pages to show"),
            _ => ApiError::new(Code::NotFound, format!("the document's pages are numbered from 1 to {count}")),
        };
        let page = page.parse().ok().filter(|page| (1..=count).contains(page)).ok_or_else(missing)?;
        self.files.render(self.file(owner, id).await?.1, page as usize, password).await
    }

    pub async fn load(&self, owner: &Owner, id: &str) -> Result<LoadedDocument, ApiError> {
        let row = self.store.document_texts(owner, &[id]).await?.pop();
        row.map(Into::into).ok_or_else(|| ApiError::not_found("document", id))
    }
}
