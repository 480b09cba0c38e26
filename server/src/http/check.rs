use std::sync::Arc;

use axum::Json;
use axum::extract::State;

use super::extract::JsonBody;
use super::wire::{CheckRequest, CheckResults};
use crate::error::ApiError;
use crate::owner::Caller;
use crate::service::search::Searches;

/// Check claims
///
/// Finds each claim's evidence in the documents, and tells whether the claim follows from it. It stores nothing.
#[utoipa::path(post, path = "/v1/check", tag = "verify", operation_id = "check_claims", request_body = CheckRequest,
    responses((status = OK, description = "A verdict for each claim", body = CheckResults)))]
pub async fn check(
    State(searches): State<Arc<Searches>>,
    caller: Caller,
    JsonBody(request): JsonBody<CheckRequest>,
) -> Result<Json<CheckResults>, ApiError> {
    let (documents, claims) = request.check()?;
    Ok(Json(searches.check_claims(&caller, documents, claims).await?.into()))
}
