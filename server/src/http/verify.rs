use std::sync::Arc;

use axum::Json;
use axum::extract::State;

use super::extract::JsonBody;
use super::wire::{Verification, VerifyRequest, requested};
use crate::error::ApiError;
use crate::owner::Owner;
use crate::service::verification::Verifications;

/// Check quotes
///
/// Finds anyone's quotes in the documents. It uses no model and stores nothing.
#[utoipa::path(post, path = "/v1/verify", tag = "verify", operation_id = "verify_quotes", request_body = VerifyRequest,
    responses((status = OK, description = "A verdict for each quote", body = Verification)))]
pub async fn verify(
    State(verifications): State<Arc<Verifications>>,
    owner: Owner,
    JsonBody(request): JsonBody<VerifyRequest>,
) -> Result<Json<Verification>, ApiError> {
    verified(&verifications, &owner, request).await.map(Json)
}

pub async fn verified(
    verifications: &Verifications,
    owner: &Owner,
    request: VerifyRequest,
) -> Result<Verification, ApiError> {
    let (evidence, warnings) = verifications.verify(owner, requested(request.documents)?, request.quotes).await?;
    Ok(Verification { evidence: evidence.into_iter().map(Into::into).collect(), warnings })
}
