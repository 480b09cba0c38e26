use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{Stream, stream};
use tokio::sync::mpsc::UnboundedReceiver;

use super::extract::{Id, JsonBody};
use super::{App, job, sources};
use crate::api::{Answer, AnswerRequest, Page, PageQuery, StreamEvent};
use crate::background;
use crate::owner::{Caller, Owner};
use crate::problem::{Code, Problem};
use crate::store::PageRequest;

const HEARTBEAT: Duration = Duration::from_secs(5);

/// Answer a question
///
/// The model analyses the question, quotes its evidence, reasons and answers. Every quote is
/// checked against the documents before it is sent. Hanging up stops the work, unless it is in the `background`.
#[utoipa::path(post, path = "/v1/answers", tag = "answers", operation_id = "create_answer", request_body = AnswerRequest,
    responses((status = OK, description = "The reply; with `stream`, events that end in it",
               content((Answer = "application/json"), (StreamEvent = "text/event-stream"))),
              (status = ACCEPTED, description = "With `background`: the job is stored", body = Answer)))]
pub async fn create(
    State(app): State<Arc<App>>,
    caller: Caller,
    JsonBody(mut request): JsonBody<AnswerRequest>,
) -> Result<Response, Problem> {
    let arrived = Instant::now();
    let question = request.check()?;
    let sources = sources::resolve(&app, &caller.owner, std::mem::take(&mut request.documents)).await?;
    if request.background == Some(true) {
        let answer = background::accept(&app, &caller, &request, question, sources).await?;
        let location = [(header::LOCATION, format!("/v1/answers/{}", answer.id))];
        return Ok((StatusCode::ACCEPTED, location, Json(answer)).into_response());
    }
    let events = job::submit(app, caller, question, sources, Vec::new(), arrived).await?;
    if request.stream == Some(true) { Ok(as_stream(events)) } else { as_one_reply(events).await }
}

fn as_stream(mut events: UnboundedReceiver<StreamEvent>) -> Response {
    let encode = |event: StreamEvent| {
        if let StreamEvent::Error(problem) = &event {
            problem.log();
        }
        Event::default().event(event.name()).json_data(&event)
    };
    event_stream(stream::poll_fn(move |context| events.poll_recv(context).map(|event| event.map(encode))))
}

pub fn event_stream(events: impl Stream<Item = Result<Event, axum::Error>> + Send + 'static) -> Response {
    // The header keeps nginx from holding events back.
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::new().interval(HEARTBEAT))).into_response()
}

async fn as_one_reply(mut events: UnboundedReceiver<StreamEvent>) -> Result<Response, Problem> {
    while let Some(event) = events.recv().await {
        match event {
            StreamEvent::Done(answer) => return Ok(Json(answer).into_response()),
            StreamEvent::Error(problem) => return Err(problem),
            _ => {}
        }
    }
    Err(Problem::new(Code::Internal, "the answer ended without a reply"))
}

/// List answers
#[utoipa::path(get, path = "/v1/answers", tag = "answers", operation_id = "list_answers", params(PageQuery),
    responses((status = OK, description = "Newest first", body = Page<Answer>)))]
pub async fn list(State(app): State<Arc<App>>, owner: Owner, page: PageRequest) -> Result<Json<Page<Answer>>, Problem> {
    Ok(Json(app.store.answers(&owner, page).await?))
}

/// Get an answer
#[utoipa::path(get, path = "/v1/answers/{id}", tag = "answers", operation_id = "get_answer", params(("id" = String, Path)),
    responses((status = OK, description = "The reply as it was sent, or a background answer as it stands", body = Answer)))]
pub async fn get(State(app): State<Arc<App>>, owner: Owner, Id(id): Id) -> Result<Json<Answer>, Problem> {
    app.store.answer(&owner, &id).await?.map(Json).ok_or_else(|| Problem::not_found("answer", &id))
}

/// Cancel a background answer
///
/// It stays in the history as `cancelled`. An answer that has ended is returned as it is.
#[utoipa::path(post, path = "/v1/answers/{id}/cancel", tag = "answers", operation_id = "cancel_answer",
    params(("id" = String, Path)), responses((status = OK, description = "The answer as it stands", body = Answer)))]
pub async fn cancel(State(app): State<Arc<App>>, owner: Owner, Id(id): Id) -> Result<Json<Answer>, Problem> {
    app.store.cancel_job(&owner, &id).await?;
    app.background.recheck();
    get(State(app), owner, Id(id)).await
}

/// Delete an answer
///
/// Also stops the work on a background one. Its documents stay.
#[utoipa::path(delete, path = "/v1/answers/{id}", tag = "answers", operation_id = "delete_answer", params(("id" = String, Path)),
    responses((status = NO_CONTENT, description = "Deleted")))]
pub async fn delete(State(app): State<Arc<App>>, owner: Owner, Id(id): Id) -> Result<StatusCode, Problem> {
    let existed = app.store.delete_answer(&owner, &id).await?;
    app.background.recheck();
    existed.then_some(StatusCode::NO_CONTENT).ok_or_else(|| Problem::not_found("answer", &id))
}
