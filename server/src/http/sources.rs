//! The file that a document was read from, and its pages as pictures.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::IntoResponse;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::extract::Id;
use super::upload::utf8;
use crate::error::ApiError;
use crate::owner::Owner;
use crate::service::documents::Documents;

/// Get a document's file
///
/// 404 for a document that was stored without one: as JSON, with a question, or by an earlier release.
#[utoipa::path(get, path = "/v1/documents/{id}/file", tag = "documents", operation_id = "get_document_file", params(("id" = String, Path)),
    responses((status = OK, description = "The uploaded bytes, as an attachment", content_type = "application/octet-stream")))]
pub async fn file(
    State(documents): State<Arc<Documents>>,
    owner: Owner,
    Id(id): Id,
) -> Result<impl IntoResponse, ApiError> {
    let (record, bytes) = documents.file(&owner, &id).await?;
    let name: String =
        record.title.unwrap_or(id).chars().filter(|c| !c.is_control() && !"/\\".contains(*c)).take(200).collect();
    let name = utf8_percent_encode(&name, NON_ALPHANUMERIC).to_string().replace("%2E", ".");
    // An HTML file must not run as a page of this server.
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}")),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
        (header::CACHE_CONTROL, "no-store".to_owned()),
    ];
    Ok((headers, bytes))
}

/// Get a page as a picture
///
/// Of a PDF or an image, with up to 2,000 pixels on its longer side. A location's `boxes` are in fractions of it.
#[utoipa::path(get, path = "/v1/documents/{id}/pages/{page}", tag = "documents", operation_id = "get_document_page",
    params(("id" = String, Path), ("page" = u32, Path, minimum = 1, description = "From 1"),
           ("X-Document-Password" = Option<String>, Header, description = "Of a locked PDF, whose password is not stored")),
    responses((status = OK, description = "The page", content_type = "image/png")))]
pub async fn page(
    State(documents): State<Arc<Documents>>,
    owner: Owner,
    Id((id, page)): Id<(String, String)>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, ApiError> {
    const PASSWORD: &str = "x-document-password";
    let password = headers.get(PASSWORD).map(|value| utf8(PASSWORD, value.as_bytes())).transpose()?;
    let png = documents.page(&owner, &id, &page, password).await?;
    Ok(([(header::CONTENT_TYPE, "image/png"), (header::CACHE_CONTROL, "no-store")], png))
}
