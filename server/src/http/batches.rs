use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use futures::TryStreamExt;
use serde::Deserialize;
use utoipa::IntoParams;

use super::checklist;
use super::extract::{Id, JsonBody, Parameters, body_bytes};
use super::results::{self, ResultFormat};
use super::wire::{Batch, BatchRequest, Checklist, PageQuery, Paginated, ResultLine};
use crate::error::ApiError;
use crate::owner::{Caller, Owner};
use crate::service::PageRequest;
use crate::service::batches::Batches;
use crate::service::compute::Compute;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ResultQuery {
    #[param(inline, default = "jsonl")]
    format: Option<ResultFormat>,
}

/// Ask each question of each document
///
/// The batch runs in the background, and survives a crash. A pair that an earlier batch has answered with the same
/// model is not asked again, so to add documents or questions, send the whole batch anew.
#[utoipa::path(post, path = "/v1/batches", tag = "batches", operation_id = "create_batch", request_body = BatchRequest,
    responses((status = ACCEPTED, description = "It is stored", body = Batch)))]
pub async fn create(
    State(batches): State<Arc<Batches>>,
    caller: Caller,
    JsonBody(request): JsonBody<BatchRequest>,
) -> Result<impl IntoResponse, ApiError> {
    let (questions, documents) = request.check()?;
    let batch = Batch::from(batches.create(&caller, questions, documents).await?);
    Ok((StatusCode::ACCEPTED, [(header::LOCATION, format!("/v1/batches/{}", batch.id))], Json(batch)))
}

/// List batches
#[utoipa::path(get, path = "/v1/batches", tag = "batches", operation_id = "list_batches", params(PageQuery),
    responses((status = OK, description = "Newest first", body = Paginated<Batch>)))]
pub async fn list(
    State(batches): State<Arc<Batches>>,
    owner: Owner,
    page: PageRequest,
) -> Result<Json<Paginated<Batch>>, ApiError> {
    Ok(Json(batches.list(&owner, page).await?.into()))
}

/// Get a batch's progress
#[utoipa::path(get, path = "/v1/batches/{id}", tag = "batches", operation_id = "get_batch", params(("id" = String, Path)),
    responses((status = OK, description = "The batch as it stands", body = Batch)))]
pub async fn get(State(batches): State<Arc<Batches>>, owner: Owner, Id(id): Id) -> Result<Json<Batch>, ApiError> {
    Ok(Json(batches.get(&owner, &id).await?.into()))
}

/// Get a batch's results
///
/// One line or row for every pair, document by document, also while the batch runs.
#[utoipa::path(get, path = "/v1/batches/{id}/results", tag = "batches", operation_id = "get_batch_results",
    params(("id" = String, Path), ResultQuery),
    responses((status = OK, description = "An attachment", content((ResultLine = "application/x-ndjson"), ("text/csv"),
               ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet")))))]
pub async fn results(
    State(batches): State<Arc<Batches>>,
    owner: Owner,
    Id(id): Id,
    Parameters(query): Parameters<ResultQuery>,
) -> Result<impl IntoResponse, ApiError> {
    let (batch, format) = (batches.get(&owner, &id).await?, query.format.unwrap_or(ResultFormat::Jsonl));
    let headers = [
        (header::CONTENT_TYPE, format.content_type().to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{}.{}\"", batch.id, format.extension())),
    ];
    let file = results::render(format, batches.results(owner, batch), Vec::new());
    Ok((headers, Body::from_stream(file.inspect_err(ApiError::log))))
}

/// Cancel a batch
///
/// Its finished answers stay. One that has ended is returned as it is.
#[utoipa::path(post, path = "/v1/batches/{id}/cancel", tag = "batches", operation_id = "cancel_batch",
    params(("id" = String, Path)), responses((status = OK, description = "The batch as it stands", body = Batch)))]
pub async fn cancel(State(batches): State<Arc<Batches>>, owner: Owner, Id(id): Id) -> Result<Json<Batch>, ApiError> {
    Ok(Json(batches.cancel(&owner, &id).await?.into()))
}

/// Delete a batch
///
/// Also stops it. Its answers and inline documents go with it, unless another batch or answer has them.
#[utoipa::path(delete, path = "/v1/batches/{id}", tag = "batches", operation_id = "delete_batch", params(("id" = String, Path)),
    responses((status = NO_CONTENT, description = "Deleted")))]
pub async fn delete(State(batches): State<Arc<Batches>>, owner: Owner, Id(id): Id) -> Result<StatusCode, ApiError> {
    batches.delete(owner, id).await.map(|()| StatusCode::NO_CONTENT)
}

/// Read a file of questions
///
/// The body has one question a line, or is a CSV with the columns `question` and `answer_type`. It stores nothing.
#[utoipa::path(post, path = "/v1/checklists", tag = "batches", operation_id = "read_checklist",
    request_body(content((String = "text/plain", example = "When does the lease end?"), ("application/octet-stream"))),
    responses((status = OK, description = "Its questions", body = Checklist)))]
pub async fn read_checklist(State(compute): State<Compute>, request: Request) -> Result<Json<Checklist>, ApiError> {
    let bytes = body_bytes(request).await?;
    compute.run(move || checklist::read(&bytes)).await.map(Json)
}
