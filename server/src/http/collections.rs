use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::IntoParams;

use super::extract::{Id, JsonBody, Parameters};
use super::upload::UploadRequest;
use super::wire::{Collection, DocumentUpload, FiledDocument, NewCollection, PageQuery, Paginated, check_name};
use crate::error::ApiError;
use crate::owner::{Caller, Owner};
use crate::service::PageRequest;
use crate::service::collections::Collections;
use crate::service::documents::Upload;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DeletionQuery {
    /// Also deletes those of its documents that no other collection holds, with their answers.
    #[param(default = false)]
    delete_documents: Option<bool>,
}

/// Make a collection
///
/// One of that name is returned as it is. An upload that names a collection makes it too.
#[utoipa::path(post, path = "/v1/collections", tag = "collections", operation_id = "create_collection",
    request_body = NewCollection, responses((status = CREATED, description = "It exists", body = Collection)))]
pub async fn create(
    State(collections): State<Arc<Collections>>,
    owner: Owner,
    JsonBody(NewCollection { name }): JsonBody<NewCollection>,
) -> Result<(StatusCode, Json<Collection>), ApiError> {
    Ok((StatusCode::CREATED, Json(collections.create(&owner, &check_name(&name)?).await?.into())))
}

/// List collections
#[utoipa::path(get, path = "/v1/collections", tag = "collections", operation_id = "list_collections", params(PageQuery),
    responses((status = OK, description = "Newest first", body = Paginated<Collection>)))]
pub async fn list(
    State(collections): State<Arc<Collections>>,
    owner: Owner,
    page: PageRequest,
) -> Result<Json<Paginated<Collection>>, ApiError> {
    Ok(Json(collections.list(&owner, page).await?.into()))
}

/// Describe a collection
///
/// `GET /v1/documents?collection=NAME` lists its documents.
#[utoipa::path(get, path = "/v1/collections/{name}", tag = "collections", operation_id = "get_collection",
    params(("name" = String, Path)), responses((status = OK, description = "The collection", body = Collection)))]
pub async fn get(
    State(collections): State<Arc<Collections>>,
    owner: Owner,
    Id(name): Id,
) -> Result<Json<Collection>, ApiError> {
    Ok(Json(collections.get(&owner, &name).await?.into()))
}

/// Delete a collection
///
/// Its documents stay stored, unless you ask otherwise.
#[utoipa::path(delete, path = "/v1/collections/{name}", tag = "collections", operation_id = "delete_collection",
    params(("name" = String, Path), DeletionQuery), responses((status = NO_CONTENT, description = "Deleted")))]
pub async fn delete(
    State(collections): State<Arc<Collections>>,
    owner: Owner,
    Id(name): Id,
    Parameters(query): Parameters<DeletionQuery>,
) -> Result<StatusCode, ApiError> {
    collections.delete(&owner, &name, query.delete_documents == Some(true)).await.map(|()| StatusCode::NO_CONTENT)
}

/// Add or update a folder's file
///
/// Takes a file as `POST /v1/documents` does, with its path in the folder as its title. It takes the place of the
/// collection's file of that title, and is not read again if it has not changed.
#[utoipa::path(post, path = "/v1/collections/{name}/files", tag = "collections", operation_id = "put_collection_file",
    params(("name" = String, Path)), request_body(content = DocumentUpload, content_type = "multipart/form-data"),
    responses((status = OK, description = "The collection holds it", body = FiledDocument)))]
pub async fn put_file(
    State(collections): State<Arc<Collections>>,
    caller: Caller,
    Id(name): Id,
    UploadRequest(upload, filing): UploadRequest,
) -> Result<Json<FiledDocument>, ApiError> {
    let Upload::File(bytes, details, _) = upload else {
        return Err(ApiError::invalid("this takes a file; send JSON to `/v1/documents`, with `collection`"));
    };
    if filing.collection.is_some_and(|other| other != name) {
        return Err(ApiError::invalid("`collection` is not the one in the path"));
    }
    Ok(Json(collections.put_file(&caller, check_name(&name)?, (bytes, details), filing.metadata).await?.into()))
}

/// Take a document out of a collection
///
/// It stays stored.
#[utoipa::path(delete, path = "/v1/collections/{name}/documents/{id}", tag = "collections",
    operation_id = "remove_collection_document", params(("name" = String, Path), ("id" = String, Path)),
    responses((status = NO_CONTENT, description = "Taken out")))]
pub async fn remove(
    State(collections): State<Arc<Collections>>,
    owner: Owner,
    Id((name, id)): Id<(String, String)>,
) -> Result<StatusCode, ApiError> {
    collections.remove(&owner, &name, &id).await.map(|()| StatusCode::NO_CONTENT)
}
