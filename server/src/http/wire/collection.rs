use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::document::DocumentInfo;
use crate::error::ApiError;
use crate::limits;
use crate::service::collections::FileOutcome;
use crate::service::records::{CollectionRecord, DocumentRecord};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"name": "leases"})))]
pub struct NewCollection {
    /// With no slash.
    #[schema(min_length = 1, max_length = 200)]
    pub name: String,
}

/// A named set of documents.
#[derive(Serialize, ToSchema)]
pub struct Collection {
    name: String,
    #[schema(format = DateTime)]
    created_at: String,
    /// How many it holds.
    documents: usize,
}

#[derive(Serialize, ToSchema)]
pub struct FiledDocument {
    outcome: Outcome,
    document: DocumentInfo,
}

/// `replaced`: the file's earlier version has left the collection, and stays stored for its answers.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Added,
    Replaced,
    Unchanged,
}

/// A collection's name must be able to stand in a path and in a header.
pub fn check_name(name: &str) -> Result<String, ApiError> {
    limits::check_count(name.chars().count(), limits::NAME_CHARACTERS, "characters in a collection's name")?;
    if ["", ".", ".."].contains(&name) || name != name.trim() || name.contains(|c: char| c.is_control() || c == '/') {
        let rule = "it needs more than dots, and may have no slash, no control character and no space at its ends";
        return Err(ApiError::invalid(format!("{name:?} is no name for a collection: {rule}")));
    }
    Ok(name.to_owned())
}

impl From<CollectionRecord> for Collection {
    fn from(CollectionRecord { name, created_at, documents }: CollectionRecord) -> Self {
        Self { name, created_at, documents }
    }
}

impl From<FileOutcome> for Outcome {
    fn from(outcome: FileOutcome) -> Self {
        match outcome {
            FileOutcome::Added => Self::Added,
            FileOutcome::Replaced => Self::Replaced,
            FileOutcome::Unchanged => Self::Unchanged,
        }
    }
}

impl From<(FileOutcome, DocumentRecord)> for FiledDocument {
    fn from((outcome, document): (FileOutcome, DocumentRecord)) -> Self {
        Self { outcome: outcome.into(), document: document.into() }
    }
}
