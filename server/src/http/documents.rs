use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;

use super::App;
use super::extract::Id;
use super::upload::Uploaded;
use crate::api::{DocumentInfo, DocumentUpload, NewDocument, Page, PageQuery};
use crate::owner::{Caller, Owner};
use crate::problem::Problem;
use crate::store::PageRequest;

/// Store a document
///
/// Takes JSON, a form with the field `file`, or the file as the body: text, Markdown, HTML, PDF or DOCX.
/// The same file under the same title is stored once, and keeps its id.
#[utoipa::path(post, path = "/v1/documents", tag = "documents", operation_id = "create_document",
    params(
        ("X-Document-Title" = Option<String>, Header, description = "For a file sent as the body"),
        ("X-Document-Encoding" = Option<String>, Header, description = "Of a text or HTML file; detected if left out"),
        ("X-Document-Password" = Option<String>, Header, description = "Of a PDF"),
    ),
    request_body(content(
        (NewDocument = "application/json"),
        (DocumentUpload = "multipart/form-data"),
        (String = "text/plain", example = "Rent is due on the first day of each month."),
        ("application/octet-stream"),
    )),
    responses((status = CREATED, description = "Stored", body = DocumentInfo)))]
pub async fn create(
    State(app): State<Arc<App>>,
    caller: Caller,
    Uploaded(mut source): Uploaded,
) -> Result<(StatusCode, Json<DocumentInfo>), Problem> {
    let (model, owner) = (app.model()?, caller.owner.clone());
    let measure = move || {
        source.assign_id(&owner);
        source.count_tokens(&model.tokenizer);
        Ok(source)
    };
    let source = app.compute(measure).await?;
    Ok((StatusCode::CREATED, Json(app.store.add_document(&caller, &source).await?)))
}

/// List documents
#[utoipa::path(get, path = "/v1/documents", tag = "documents", operation_id = "list_documents", params(PageQuery),
    responses((status = OK, description = "Newest first", body = Page<DocumentInfo>)))]
pub async fn list(
    State(app): State<Arc<App>>,
    owner: Owner,
    page: PageRequest,
) -> Result<Json<Page<DocumentInfo>>, Problem> {
    Ok(Json(app.store.documents(&owner, page).await?))
}

/// Describe a document
#[utoipa::path(get, path = "/v1/documents/{id}", tag = "documents", operation_id = "get_document", params(("id" = String, Path)),
    responses((status = OK, description = "The document, without its text", body = DocumentInfo)))]
pub async fn get(State(app): State<Arc<App>>, owner: Owner, Id(id): Id) -> Result<Json<DocumentInfo>, Problem> {
    app.store.document_info(&owner, &id).await?.map(Json).ok_or_else(|| Problem::not_found("document", &id))
}

/// Get a document's text
#[utoipa::path(get, path = "/v1/documents/{id}/text", tag = "documents", operation_id = "get_document_text", params(("id" = String, Path)),
    responses((status = OK, description = "The exact text that offsets index", body = String, content_type = "text/plain")))]
pub async fn text(State(app): State<Arc<App>>, owner: Owner, Id(id): Id) -> Result<String, Problem> {
    app.store.document(&owner, &id).await?.map(|source| source.text).ok_or_else(|| Problem::not_found("document", &id))
}

/// Delete a document
///
/// Also deletes every answer that read it or waits to, and the model's cache of it.
#[utoipa::path(delete, path = "/v1/documents/{id}", tag = "documents", operation_id = "delete_document", params(("id" = String, Path)),
    responses((status = NO_CONTENT, description = "Deleted")))]
pub async fn delete(State(app): State<Arc<App>>, owner: Owner, Id(id): Id) -> Result<StatusCode, Problem> {
    // Its KV on disk is the engine's to delete, so nothing is deleted while the model loads.
    app.model()?;
    // A hang-up must not leave it half done.
    let tasks = app.tasks.clone();
    let delete = async move {
        if !app.store.delete_document(&owner, &id).await? {
            return Err(Problem::not_found("document", &id));
        }
        app.background.recheck();
        app.forget(owner, id).await.map(|()| StatusCode::NO_CONTENT)
    };
    tasks.spawn(delete).await?
}
