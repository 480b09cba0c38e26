use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use futures::TryStreamExt;

use super::extract::{Id, JsonBody};
use super::results::{ResultFormat, json_line};
use super::wire::{Answer, FeedbackRequest, SampleLine};
use crate::error::ApiError;
use crate::owner::{Caller, Owner};
use crate::service::feedback::Feedbacks;

/// Mark an answer right or wrong
///
/// It takes the place of any earlier feedback, and is deleted with the answer. A correction is also deleted with any
/// of the answer's documents.
#[utoipa::path(post, path = "/v1/answers/{id}/feedback", tag = "answers", operation_id = "give_feedback",
    params(("id" = String, Path)), request_body = FeedbackRequest,
    responses((status = OK, description = "The answer, with its `feedback`", body = Answer)))]
pub async fn give(
    State(feedbacks): State<Arc<Feedbacks>>,
    caller: Caller,
    Id(id): Id,
    JsonBody(request): JsonBody<FeedbackRequest>,
) -> Result<Json<Answer>, ApiError> {
    Ok(Json(feedbacks.give(&caller, &id, request.check()?).await?.into()))
}

/// Export feedback as training samples
///
/// A line for each answer that was confirmed or corrected, other than follow-ups.
#[utoipa::path(get, path = "/v1/feedback", tag = "answers", operation_id = "export_feedback",
    responses((status = OK, description = "JSON Lines", body = SampleLine, content_type = "application/x-ndjson")))]
pub async fn export(State(feedbacks): State<Arc<Feedbacks>>, owner: Owner) -> Result<impl IntoResponse, ApiError> {
    let lines = feedbacks.samples(owner).await?.and_then(async |sample| json_line(&SampleLine::from(sample)));
    Ok((
        [(header::CONTENT_TYPE, ResultFormat::Jsonl.content_type())],
        Body::from_stream(lines.inspect_err(ApiError::log)),
    ))
}
