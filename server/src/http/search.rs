use std::sync::Arc;

use axum::Json;
use axum::extract::State;

use super::extract::JsonBody;
use super::wire::{SearchRequest, SearchResults};
use crate::error::ApiError;
use crate::owner::Caller;
use crate::service::search::Searches;

/// Search documents
///
/// Finds the passages that an answer would read: by words and by meaning, ranked by the picker. It stores nothing.
#[utoipa::path(post, path = "/v1/search", tag = "search", operation_id = "search_documents", request_body = SearchRequest,
    responses((status = OK, description = "The passages, best first", body = SearchResults)))]
pub async fn search(
    State(searches): State<Arc<Searches>>,
    caller: Caller,
    JsonBody(request): JsonBody<SearchRequest>,
) -> Result<Json<SearchResults>, ApiError> {
    Ok(Json(searches.search(&caller, request.check()?).await?.into()))
}
