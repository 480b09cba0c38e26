//! OpenAI's Chat Completions API, and its list of models.

mod reply;
mod request;

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};

use super::asking::{Asked, ask};
use super::errors::OpenAiError;
use super::narration::Piece;
use crate::http::App;
use crate::http::extract::JsonBody;
use crate::owner::Caller;
use crate::problem::Problem;
use reply::{ChatChunk, ChatCompletion, ModelList, Writer};
use request::ChatRequest;

/// Answer as OpenAI's Chat Completions API does
///
/// The last user message is the question. The documents are the files, the system message and the
/// user's earlier messages; a lone message may hold both. The verified quotes follow the answer in `content`.
#[utoipa::path(post, path = "/v1/chat/completions", tag = "compatible", operation_id = "create_chat_completion",
    request_body = ChatRequest,
    responses((status = OK, description = "The completion; with `stream`, its chunks and then `[DONE]`",
               content((ChatCompletion = "application/json"), (ChatChunk = "text/event-stream")))))]
pub async fn create(
    State(app): State<Arc<App>>,
    caller: Caller,
    JsonBody(request): JsonBody<ChatRequest>,
) -> Result<Response, Problem> {
    let reports_usage = request.wants_usage();
    let (conversation, settings) = app.compute(move || request.translate()).await?;
    let streams = settings.stream == Some(true);
    let Asked { model, documents, mut narration } = ask(app, caller, conversation, settings).await?;
    let mut writer = Writer::new(model, documents, reports_usage || !streams);
    if streams {
        return Ok(narration.into_stream(move |piece| match piece {
            Ok(piece) => {
                let done = matches!(piece, Piece::End(_)).then(|| Ok(Event::default().data("[DONE]")));
                writer.write(piece).iter().map(|chunk| Event::default().json_data(chunk)).chain(done).collect()
            }
            Err(problem) => vec![Event::default().json_data(OpenAiError::from(problem))],
        }));
    }
    let mut completion = writer.empty_completion();
    while let Some(piece) = narration.next().await? {
        writer.write(piece).into_iter().for_each(|chunk| completion.apply(chunk));
    }
    Ok(Json(completion).into_response())
}

/// List the model, as OpenAI's API does
#[utoipa::path(get, path = "/v1/models", tag = "compatible", operation_id = "list_models",
    responses((status = OK, description = "The one model that is loaded", body = ModelList)))]
pub async fn models(State(app): State<Arc<App>>, _: Caller) -> Result<Json<ModelList>, Problem> {
    Ok(Json(ModelList::of(app.model()?.name.clone())))
}
