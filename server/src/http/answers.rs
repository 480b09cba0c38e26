use std::sync::Arc;
use std::time::Instant;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use futures::stream;
use tokio::sync::mpsc::UnboundedReceiver;

use super::extract::{Id, JsonBody};
use super::sse::event_stream;
use super::wire::{Answer, AnswerRequest, PageQuery, Paginated, StreamEvent};
use crate::error::{ApiError, Code};
use crate::owner::{Caller, Owner};
use crate::service::PageRequest;
use crate::service::answering::AnswerEvent;
use crate::service::answers::{Answers, Submission};
use crate::service::deletions::Deletions;
use crate::service::jobs::Jobs;

/// Answer a question
///
/// The model analyses the question, quotes its evidence, reasons and answers. Every quote is
/// checked against the documents before it is sent. Hanging up stops the work, unless it is in the `background`.
#[utoipa::path(post, path = "/v1/answers", tag = "answers", operation_id = "create_answer", request_body = AnswerRequest,
    responses((status = OK, description = "The reply; with `stream`, events that end in it",
               content((Answer = "application/json"), (StreamEvent = "text/event-stream"))),
              (status = ACCEPTED, description = "With `background`: the job is stored", body = Answer)))]
pub async fn create(
    State(answers): State<Arc<Answers>>,
    State(jobs): State<Arc<Jobs>>,
    caller: Caller,
    JsonBody(mut request): JsonBody<AnswerRequest>,
) -> Result<Response, ApiError> {
    let arrived = Instant::now();
    let (question, documents) = (request.check()?, request.take_documents()?);
    if request.background == Some(true) {
        let answer = Answer::from(jobs.accept(&caller, question, documents).await?);
        let location = [(header::LOCATION, format!("/v1/answers/{}", answer.id))];
        return Ok((StatusCode::ACCEPTED, location, Json(answer)).into_response());
    }
    let events = answers.submit(caller, Submission { question, documents, warnings: Vec::new(), arrived }).await?;
    if request.stream == Some(true) {
        Ok(as_stream(events))
    } else {
        Ok(Json(whole_reply(events).await?).into_response())
    }
}

fn as_stream(mut events: UnboundedReceiver<AnswerEvent>) -> Response {
    let encode = |event: AnswerEvent| {
        if let AnswerEvent::Error(error) = &event {
            error.log();
        }
        let event = StreamEvent::from(event);
        Event::default().event(event.name()).json_data(&event)
    };
    event_stream(stream::poll_fn(move |context| events.poll_recv(context).map(|event| event.map(encode))))
}

pub async fn whole_reply(mut events: UnboundedReceiver<AnswerEvent>) -> Result<Answer, ApiError> {
    while let Some(event) = events.recv().await {
        match event {
            AnswerEvent::Done(answer) => return Ok(Answer::from(*answer)),
            AnswerEvent::Error(error) => return Err(error),
            _ => {}
        }
    }
    Err(ApiError::new(Code::Internal, "the answer ended without a reply"))
}

/// List answers
///
/// Those of batches are in their results instead.
#[utoipa::path(get, path = "/v1/answers", tag = "answers", operation_id = "list_answers", params(PageQuery),
    responses((status = OK, description = "Newest first", body = Paginated<Answer>)))]
pub async fn list(
    State(answers): State<Arc<Answers>>,
    owner: Owner,
    page: PageRequest,
) -> Result<Json<Paginated<Answer>>, ApiError> {
    Ok(Json(answers.list(&owner, page).await?.into()))
}

/// Get an answer
#[utoipa::path(get, path = "/v1/answers/{id}", tag = "answers", operation_id = "get_answer", params(("id" = String, Path)),
    responses((status = OK, description = "The reply as it was sent, or a background answer as it stands", body = Answer)))]
pub async fn get(State(answers): State<Arc<Answers>>, owner: Owner, Id(id): Id) -> Result<Json<Answer>, ApiError> {
    Ok(Json(answers.get(&owner, &id).await?.into()))
}

/// Cancel a background answer
///
/// It stays in the history as `cancelled`. An answer that has ended is returned as it is.
#[utoipa::path(post, path = "/v1/answers/{id}/cancel", tag = "answers", operation_id = "cancel_answer",
    params(("id" = String, Path)), responses((status = OK, description = "The answer as it stands", body = Answer)))]
pub async fn cancel(State(answers): State<Arc<Answers>>, owner: Owner, Id(id): Id) -> Result<Json<Answer>, ApiError> {
    Ok(Json(answers.cancel(&owner, &id).await?.into()))
}

/// Delete an answer
///
/// Also stops the work on a background one. Its inline documents go with it, unless they were uploaded too
/// or another answer lists them.
#[utoipa::path(delete, path = "/v1/answers/{id}", tag = "answers", operation_id = "delete_answer", params(("id" = String, Path)),
    responses((status = NO_CONTENT, description = "Deleted")))]
pub async fn delete(State(deletions): State<Arc<Deletions>>, owner: Owner, Id(id): Id) -> Result<StatusCode, ApiError> {
    deletions.delete_answer(owner, id).await.map(|()| StatusCode::NO_CONTENT)
}
