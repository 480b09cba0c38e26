use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use futures::{FutureExt, StreamExt, stream};
use tokio::sync::mpsc;

use super::extract::{Id, Parameters};
use super::sse::event_stream;
use super::upload::UploadRequest;
use super::wire::{DeletionPreview, DocumentInfo, DocumentQuery, DocumentUpload, NewDocument, Paginated, UploadEvent};
use crate::error::ApiError;
use crate::owner::{Caller, Owner};
use crate::service::PageRequest;
use crate::service::deletions::Deletions;
use crate::service::documents::Documents;

/// Store a document
///
/// Takes JSON, a form with the field `file`, or the file as the body. Scans are read by OCR: with
/// `Accept: text/event-stream` the reply tells how far that is, and hanging up stops it.
/// The same file under the same title is stored once, and keeps its id.
/// It can be asked about at once; its `index` is `pending` until its passages have their vectors.
#[utoipa::path(post, path = "/v1/documents", tag = "documents", operation_id = "create_document",
    params(
        ("X-Document-Title" = Option<String>, Header, description = "For a file sent as the body"),
        ("X-Document-Encoding" = Option<String>, Header, description = "Of a text, an HTML file or a mail; detected if left out"),
        ("X-Document-Password" = Option<String>, Header, description = "Of a PDF"),
        ("X-Document-Collection" = Option<String>, Header, description = "A collection to add it to"),
        ("X-Document-Metadata" = Option<String>, Header, description = "A JSON object"),
    ),
    request_body(content(
        (NewDocument = "application/json"),
        (DocumentUpload = "multipart/form-data"),
        (String = "text/plain", example = "Rent is due on the first day of each month."),
        ("application/octet-stream"),
    )),
    responses((status = CREATED, description = "Stored", body = DocumentInfo),
              (status = ACCEPTED, description = "Events that end in the document, if they were asked for",
               body = UploadEvent, content_type = "text/event-stream")))]
pub async fn create(
    State(documents): State<Arc<Documents>>,
    caller: Caller,
    headers: HeaderMap,
    UploadRequest(upload, filing): UploadRequest,
) -> Result<Response, ApiError> {
    if !headers.get(header::ACCEPT).is_some_and(|accepted| accepted.as_bytes().starts_with(b"text/event-stream")) {
        return Ok((
            StatusCode::CREATED,
            Json(DocumentInfo::from(documents.upload(&caller, upload, &filing, None).await?)),
        )
            .into_response());
    }
    let (sender, mut progress) = mpsc::unbounded_channel();
    let stored = async move { documents.upload(&caller, upload, &filing, Some(sender)).await };
    let progress =
        stream::poll_fn(move |context| progress.poll_recv(context)).map(|progress| Ok(UploadEvent::from(progress)));
    let ending = stored.map(|stored| stored.map(|record| UploadEvent::Done(Box::new(record.into())))).into_stream();
    let mut events = stream::select_with_strategy(progress, ending, |(): &mut ()| stream::PollNext::Left).boxed();
    // The upload counts against its owner's bytes until the response begins, which is once OCR has a core for it.
    let first = events.next().await.transpose()?;
    let encode = |event: Result<UploadEvent, ApiError>| {
        let event = event.inspect_err(ApiError::log).unwrap_or_else(UploadEvent::from);
        Event::default().event(event.name()).json_data(&event)
    };
    Ok((StatusCode::ACCEPTED, event_stream(stream::iter(first.map(Ok)).chain(events).map(encode))).into_response())
}

/// List documents
#[utoipa::path(get, path = "/v1/documents", tag = "documents", operation_id = "list_documents", params(DocumentQuery),
    responses((status = OK, description = "Newest first", body = Paginated<DocumentInfo>)))]
pub async fn list(
    State(documents): State<Arc<Documents>>,
    owner: Owner,
    Parameters(query): Parameters<DocumentQuery>,
) -> Result<Json<Paginated<DocumentInfo>>, ApiError> {
    let page = PageRequest::new(query.limit, query.cursor.as_deref())?;
    Ok(Json(documents.list(&owner, query.collection.as_deref(), page).await?.into()))
}

/// Describe a document
#[utoipa::path(get, path = "/v1/documents/{id}", tag = "documents", operation_id = "get_document", params(("id" = String, Path)),
    responses((status = OK, description = "The document, without its text", body = DocumentInfo)))]
pub async fn get(
    State(documents): State<Arc<Documents>>,
    owner: Owner,
    Id(id): Id,
) -> Result<Json<DocumentInfo>, ApiError> {
    Ok(Json(documents.describe(&owner, &id).await?.into()))
}

/// Get a document's text
#[utoipa::path(get, path = "/v1/documents/{id}/text", tag = "documents", operation_id = "get_document_text", params(("id" = String, Path)),
    responses((status = OK, description = "The exact text that offsets index", body = String, content_type = "text/plain")))]
pub async fn text(State(documents): State<Arc<Documents>>, owner: Owner, Id(id): Id) -> Result<String, ApiError> {
    Ok(documents.load(&owner, &id).await?.text)
}

/// Tell what deleting a document would take with it
#[utoipa::path(get, path = "/v1/documents/{id}/deletion", tag = "documents", operation_id = "preview_document_deletion",
    params(("id" = String, Path)), responses((status = OK, description = "Nothing is deleted", body = DeletionPreview)))]
pub async fn deletion(
    State(deletions): State<Arc<Deletions>>,
    owner: Owner,
    Id(id): Id,
) -> Result<Json<DeletionPreview>, ApiError> {
    Ok(Json(DeletionPreview { answers: deletions.count_answers_going(&owner, &id).await? }))
}

/// Delete a document
///
/// Also deletes its index, the model's cache of it, and the answers that hold its text, wait to read it, or have no
/// other document. In other answers its id becomes null.
#[utoipa::path(delete, path = "/v1/documents/{id}", tag = "documents", operation_id = "delete_document", params(("id" = String, Path)),
    responses((status = NO_CONTENT, description = "Deleted")))]
pub async fn delete(State(deletions): State<Arc<Deletions>>, owner: Owner, Id(id): Id) -> Result<StatusCode, ApiError> {
    deletions.delete_document(owner, id).await.map(|()| StatusCode::NO_CONTENT)
}
