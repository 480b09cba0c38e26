use axum::extract::State;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};

use super::reply::{Message, MessageEvent};
use super::request::MessageRequest;
use super::stream::AnthropicStream;
use crate::error::ApiError;
use crate::http::compatible::asking::{Asked, Asker};
use crate::http::compatible::errors::AnthropicError;
use crate::http::extract::JsonBody;
use crate::http::observe::RequestId;
use crate::owner::Caller;

/// Answer as Anthropic's Messages API does
///
/// Document blocks are the documents, and the last user turn is the question. Each citation is a
/// quote that the verifier found.
#[utoipa::path(post, path = "/v1/messages", tag = "compatible", operation_id = "create_message", request_body = MessageRequest,
    responses((status = OK, description = "The message; with `stream`, its events",
               content((Message = "application/json"), (MessageEvent = "text/event-stream")))))]
pub async fn create(
    State(asker): State<Asker>,
    caller: Caller,
    Extension(request_id): Extension<RequestId>,
    JsonBody(request): JsonBody<MessageRequest>,
) -> Result<Response, ApiError> {
    let (conversation, settings, citer) = asker.compute.run(move || request.translate()).await?;
    let (streams, shows_thinking) = (settings.stream == Some(true), settings.thinking == Some(true));
    let Asked { model, documents, mut reply } = asker.ask(caller, conversation, settings).await?;
    let mut stream = AnthropicStream::new(model.clone(), documents, citer, shows_thinking);
    if streams {
        return Ok(reply.into_stream(move |event| match event {
            Ok(event) => {
                stream.write(event).iter().map(|event| Event::default().event(event.name()).json_data(event)).collect()
            }
            Err(error) => {
                vec![Event::default().event("error").json_data(AnthropicError::new(error, request_id.clone()))]
            }
        }));
    }
    let mut message = Message::new(model);
    while let Some(event) = reply.next().await? {
        stream.write(event).into_iter().for_each(|event| message.apply(event));
    }
    Ok(Json(message).into_response())
}
