use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::only_from_objects;

/// Either a stored document's `id`, or `text` with an optional `title`.
#[derive(Deserialize, ToSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct DocumentRef {
    pub id: Option<String>,
    pub text: Option<String>,
    #[schema(max_length = 1000)]
    pub title: Option<String>,
}

only_from_objects!(DocumentRef);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"title": "Lease", "text": "Rent is due on the first day of each month."})))]
pub struct NewDocument {
    #[schema(min_length = 1)]
    pub text: String,
    #[schema(max_length = 1000)]
    pub title: Option<String>,
}

/// A file, sent as a form or as the body.
#[derive(Default, ToSchema)]
pub struct DocumentUpload {
    /// Text, Markdown, HTML, PDF or DOCX, told by its content.
    #[schema(value_type = String, format = Binary, content_media_type = "application/octet-stream")]
    pub file: Option<axum::body::Bytes>,
    /// The file's name, if left out.
    pub title: Option<String>,
    /// Of a text or HTML file, such as `gb18030`; detected if left out.
    #[schema(examples("utf-8"))]
    pub encoding: Option<String>,
    /// Of a PDF.
    pub password: Option<String>,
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
    /// `text`, `html`, `pdf` or `docx`.
    pub format: &'static str,
    /// What a text or HTML file was read as; otherwise null.
    #[schema(required)]
    pub encoding: Option<String>,
    /// Of the rules by which the text was got from its file; null if none were recorded, as for JSON.
    #[schema(required)]
    pub extractor_version: Option<u32>,
    /// All that was guessed, changed or left out.
    pub warnings: Vec<String>,
}
