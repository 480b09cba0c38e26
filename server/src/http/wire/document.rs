use ear_ingest::Progress;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::metadata::check_metadata;
use super::object::only_from_objects;
use crate::error::ApiError;
use crate::http::errors::ProblemDetails;
use crate::limits;
use crate::service::loaded_document::LoadedDocument;
use crate::service::records::{DocumentRecord, IndexRecord, Metadata};
use crate::service::selection::RequestedDocument;

/// A stored document's `id`, or `text` with an optional `title`, or a `collection` with an optional `where`.
#[derive(Deserialize, ToSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct DocumentRef {
    pub id: Option<String>,
    pub text: Option<String>,
    #[schema(max_length = 1000)]
    pub title: Option<String>,
    pub collection: Option<String>,
    /// Only the documents whose `metadata` has each of these values, or one of an array of them.
    #[serde(rename = "where")]
    #[schema(value_type = Option<Object>)]
    pub filter: Option<Metadata>,
}

only_from_objects!(DocumentRef);

/// Checks a request's `documents`, as far as that takes no database.
pub fn requested(documents: Vec<DocumentRef>) -> Result<Vec<RequestedDocument>, ApiError> {
    if documents.is_empty() {
        return Err(ApiError::invalid("`documents` is empty; give at least one"));
    }
    limits::check_count(documents.len(), limits::DOCUMENTS, "`documents`")?;
    let check = |document| match document {
        DocumentRef { id: Some(id), text: None, title: None, collection: None, filter: None } => {
            Ok(RequestedDocument::stored(id))
        }
        DocumentRef { id: None, text: Some(text), title, collection: None, filter: None } => {
            Ok(LoadedDocument::new(text, title)?.into())
        }
        DocumentRef { id: None, text: None, title: None, collection: Some(name), filter } => {
            Ok(RequestedDocument::Collection { name, filter: check_metadata("where", filter.unwrap_or_default())? })
        }
        _ => Err(ApiError::invalid(
            "give either `id` alone, or `text` with an optional `title`, or `collection` with an optional `where`",
        )),
    };
    let within = |(index, document)| check(document).map_err(|error| error.within(&format!("documents[{index}]")));
    documents.into_iter().enumerate().map(within).collect()
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"title": "Lease", "text": "Rent is due on the first day of each month."})))]
pub struct NewDocument {
    #[schema(min_length = 1)]
    pub text: String,
    #[schema(max_length = 1000)]
    pub title: Option<String>,
    /// A collection to add it to, which is made if need be.
    pub collection: Option<String>,
    /// Strings, numbers and booleans, for `where` to go by. They take the place of any that the document has.
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Metadata>,
}

// The empty examples keep /docs from filling the form with "string".
/// A file, sent as a form or as the body.
#[derive(Default, ToSchema)]
pub struct DocumentUpload {
    /// A PDF, an image, an office file, a book, a mail, HTML or text, told by its content.
    #[schema(value_type = String, format = Binary, content_media_type = "application/octet-stream")]
    pub file: Option<axum::body::Bytes>,
    /// The file's name, if left out.
    #[schema(examples(""))]
    pub title: Option<String>,
    /// Of a text, an HTML file or a mail, such as `gb18030`; detected if left out.
    #[schema(examples(""))]
    pub encoding: Option<String>,
    /// Of a PDF.
    #[schema(examples(""))]
    pub password: Option<String>,
    /// A collection to add it to, which is made if need be.
    #[schema(examples(""))]
    pub collection: Option<String>,
    /// A JSON object, such as `{"year": 2024}`.
    #[schema(examples(""))]
    pub metadata: Option<String>,
}

/// The `data` of an upload's server-sent event, by the event's name.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum UploadEvent {
    /// `progress`: of the pages that need OCR. In a mail, each attachment counts by itself.
    Progress { pages_done: usize, pages_total: usize },
    /// `done`: the stored document, and the last event.
    Done(Box<DocumentInfo>),
    /// `error`: the last event, in place of `done`.
    Error(ProblemDetails),
}

impl UploadEvent {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Progress { .. } => "progress",
            Self::Done(_) => "done",
            Self::Error(_) => "error",
        }
    }
}

impl From<Progress> for UploadEvent {
    fn from(Progress { pages_done, pages_total }: Progress) -> Self {
        Self::Progress { pages_done, pages_total }
    }
}

impl From<ApiError> for UploadEvent {
    fn from(error: ApiError) -> Self {
        Self::Error(error.into())
    }
}

#[derive(Serialize, ToSchema)]
pub struct DeletionPreview {
    /// The stored answers and unfinished jobs that would be deleted with the document.
    pub answers: usize,
}

/// A stored document.
#[derive(Serialize, ToSchema)]
pub struct DocumentInfo {
    pub id: String,
    #[schema(format = DateTime)]
    pub created_at: String,
    #[schema(required)]
    pub title: Option<String>,
    /// As counted by the model that ran when it was uploaded.
    pub tokens: u64,
    /// Code points.
    pub characters: u64,
    pub bytes: u64,
    /// Null for a document without pages.
    #[schema(required)]
    pub pages: Option<u32>,
    /// `text`, `html`, `pdf`, `image`, `docx`, `xlsx`, `xls`, `pptx`, `odt`, `ods`, `odp`, `rtf`, `epub`, `eml` or `mhtml`.
    pub format: &'static str,
    /// What a text, an HTML file or a mail was read as; otherwise null.
    #[schema(required)]
    pub encoding: Option<String>,
    /// Of the rules by which the text was got from its file; null if none were recorded, as for JSON.
    #[schema(required)]
    pub extractor_version: Option<u32>,
    /// All that was guessed, changed or left out.
    pub warnings: Vec<String>,
    #[schema(value_type = Object)]
    pub metadata: Metadata,
    pub index: IndexState,
    pub index_progress: IndexProgress,
}

/// `ready`: all of it is found by meaning as well as by words, or the server has no embedder. A `pending` document
/// can be searched and asked about too; a warning says if that went by words alone.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum IndexState {
    Pending,
    Ready,
}

/// In passages.
#[derive(Serialize, ToSchema)]
pub struct IndexProgress {
    pub done: usize,
    /// Null until the text has been cut into passages, which an upload does at once.
    #[schema(required)]
    pub total: Option<usize>,
}

impl From<DocumentRecord> for DocumentInfo {
    fn from(record: DocumentRecord) -> Self {
        let index = record.index;
        Self {
            id: record.id,
            created_at: record.created_at,
            title: record.title,
            tokens: record.tokens,
            characters: record.characters,
            bytes: record.bytes,
            pages: record.pages,
            format: record.extraction.format.name(),
            encoding: record.extraction.encoding,
            extractor_version: record.extraction.extractor_version,
            warnings: record.warnings,
            metadata: record.metadata,
            index: if index.is_some_and(IndexRecord::is_ready) { IndexState::Ready } else { IndexState::Pending },
            index_progress: IndexProgress {
                done: index.map_or(0, |index| index.done),
                total: index.map(|index| index.passages),
            },
        }
    }
}
