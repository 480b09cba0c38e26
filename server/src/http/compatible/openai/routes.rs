use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};

use super::reply::{ChatChunk, ChatCompletion, ChatStream, ModelList};
use super::request::ChatRequest;
use crate::error::ApiError;
use crate::http::compatible::asking::{Asked, Asker};
use crate::http::compatible::errors::OpenAiError;
use crate::http::compatible::reply_stream::ReplyEvent;
use crate::http::extract::JsonBody;
use crate::owner::Caller;
use crate::service::health::Health;

/// Answer as OpenAI's Chat Completions API does
///
/// The last user message is the question. The documents are the `<source>` or `<context>` blocks, the files and the
/// user's earlier messages; a lone message may hold both. System text outside such blocks is not read.
/// The verified quotes follow the answer in `content`.
#[utoipa::path(post, path = "/v1/chat/completions", tag = "compatible", operation_id = "create_chat_completion",
    request_body = ChatRequest,
    responses((status = OK, description = "The completion; with `stream`, its chunks and then `[DONE]`",
               content((ChatCompletion = "application/json"), (ChatChunk = "text/event-stream")))))]
pub async fn create(
    State(asker): State<Asker>,
    caller: Caller,
    JsonBody(request): JsonBody<ChatRequest>,
) -> Result<Response, ApiError> {
    let (reports_usage, is_json) = (request.wants_usage(), request.wants_json());
    let (conversation, settings) = asker.compute.run(move || request.translate()).await?;
    let streams = settings.stream == Some(true);
    let Asked { model, documents, mut reply } = asker.ask(caller, conversation, settings).await?;
    let mut stream = ChatStream::new(model, documents, reports_usage || !streams, is_json);
    if streams {
        return Ok(reply.into_stream(move |event| match event {
            Ok(event) => {
                let done = matches!(event, ReplyEvent::End(_)).then(|| Ok(Event::default().data("[DONE]")));
                stream.write(event).iter().map(|chunk| Event::default().json_data(chunk)).chain(done).collect()
            }
            Err(error) => vec![Event::default().json_data(OpenAiError::from(error))],
        }));
    }
    let mut completion = stream.empty_completion();
    while let Some(event) = reply.next().await? {
        stream.write(event).into_iter().for_each(|chunk| completion.apply(chunk));
    }
    Ok(Json(completion).into_response())
}

/// List the model, as OpenAI's API does
#[utoipa::path(get, path = "/v1/models", tag = "compatible", operation_id = "list_models",
    responses((status = OK, description = "The one model that is loaded", body = ModelList)))]
pub async fn models(State(health): State<Arc<Health>>, _: Caller) -> Result<Json<ModelList>, ApiError> {
    Ok(Json(ModelList::of(health.model_name()?)))
}
