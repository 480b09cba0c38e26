//! Anthropic's Messages API, with citations.

mod citations;
mod reply;
mod request;
mod writer;

use std::sync::Arc;

use axum::extract::State;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};

use super::asking::{Asked, ask};
use super::errors::AnthropicError;
use crate::http::extract::JsonBody;
use crate::http::{App, RequestId};
use crate::owner::Caller;
use crate::problem::Problem;
use reply::{Message, MessageEvent};
use request::MessageRequest;
use writer::Writer;

/// Answer as Anthropic's Messages API does
///
/// Document blocks are the documents, and the last user turn is the question. Each citation is a
/// quote that the verifier found.
#[utoipa::path(post, path = "/v1/messages", tag = "compatible", operation_id = "create_message", request_body = MessageRequest,
    responses((status = OK, description = "The message; with `stream`, its events",
               content((Message = "application/json"), (MessageEvent = "text/event-stream")))))]
pub async fn create(
    State(app): State<Arc<App>>,
    caller: Caller,
    Extension(request_id): Extension<RequestId>,
    JsonBody(request): JsonBody<MessageRequest>,
) -> Result<Response, Problem> {
    let (conversation, settings, citer) = app.compute(move || request.translate()).await?;
    let (streams, shows_thinking) = (settings.stream == Some(true), settings.thinking == Some(true));
    let Asked { model, documents, mut narration } = ask(app, caller, conversation, settings).await?;
    let mut writer = Writer::new(model.clone(), documents, citer, shows_thinking);
    if streams {
        return Ok(narration.into_stream(move |piece| match piece {
            Ok(piece) => {
                writer.write(piece).iter().map(|event| Event::default().event(event.name()).json_data(event)).collect()
            }
            Err(problem) => {
                vec![Event::default().event("error").json_data(AnthropicError::new(problem, request_id.clone()))]
            }
        }));
    }
    let mut message = Message::new(model);
    while let Some(piece) = narration.next().await? {
        writer.write(piece).into_iter().for_each(|event| message.apply(event));
    }
    Ok(Json(message).into_response())
}
