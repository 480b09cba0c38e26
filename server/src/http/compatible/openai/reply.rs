//! A reply's events as the chunks of a completion.

use serde::Serialize;
use utoipa::ToSchema;

use crate::http::compatible::extension::{EarReply, RequestPart};
use crate::http::compatible::reply_stream::ReplyEvent;
use crate::http::compatible::wording;
use crate::http::wire::{Answer, Status, Usage};

#[derive(Clone, Serialize, ToSchema)]
struct ChatHeading {
    id: String,
    /// `chat.completion`, or in a stream `chat.completion.chunk`.
    object: &'static str,
    /// Seconds since 1970.
    created: i64,
    model: String,
}

#[derive(Serialize, ToSchema)]
pub struct ChatCompletion {
    #[serde(flatten)]
    heading: ChatHeading,
    choices: [ChatChoice; 1],
    usage: Option<ChatUsage>,
    ear: Option<Box<EarReply>>,
}

#[derive(Default, Serialize, ToSchema)]
struct ChatChoice {
    index: usize,
    message: ChatText,
    /// `length` for an `incomplete` answer, and else `stop`.
    finish_reason: &'static str,
}

/// The `data` of a server-sent event. A failure sends an `OpenAiError` instead, and ends the stream.
#[derive(Serialize, ToSchema)]
pub struct ChatChunk {
    #[serde(flatten)]
    heading: ChatHeading,
    /// Empty in the chunk that holds `usage`.
    choices: Vec<ChunkChoice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<ChatUsage>,
    /// In the chunk that holds `finish_reason`.
    #[serde(skip_serializing_if = "Option::is_none")]
    ear: Option<Box<EarReply>>,
}

#[derive(Serialize, ToSchema)]
struct ChunkChoice {
    index: usize,
    delta: ChatText,
    #[schema(required)]
    finish_reason: Option<&'static str>,
}

#[derive(Default, Serialize, ToSchema)]
struct ChatText {
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<&'static str>,
    /// The answer, then each verified quote as a Markdown block quote, then any notices.
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<String>,
    /// In place of `content`, if JSON was asked for and the reply is not `answered`.
    #[serde(skip_serializing_if = "Option::is_none")]
    refusal: Option<String>,
    /// The stages before the answer, without the quotes.
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct ChatUsage {
    prompt_tokens: usize,
    completion_tokens: usize,
    total_tokens: usize,
    prompt_tokens_details: PromptDetails,
}

#[derive(Serialize, ToSchema)]
struct PromptDetails {
    cached_tokens: usize,
}

#[derive(Serialize, ToSchema)]
pub struct ModelList {
    /// Always `list`.
    object: &'static str,
    data: [ListedModel; 1],
}

#[derive(Serialize, ToSchema)]
struct ListedModel {
    id: String,
    /// Always `model`.
    object: &'static str,
    /// Always 0: a checkpoint does not say when it was made.
    created: i64,
    owned_by: &'static str,
}

impl ModelList {
    pub fn of(id: String) -> Self {
        Self { object: "list", data: [ListedModel { id, object: "model", created: 0, owned_by: "ear" }] }
    }
}

impl ChatCompletion {
    /// Does what a client does with a stream.
    pub fn apply(&mut self, chunk: ChatChunk) {
        let [ChatChoice { message, finish_reason, .. }] = &mut self.choices;
        for ChunkChoice { delta, finish_reason: reason, .. } in chunk.choices {
            message.role = message.role.or(delta.role);
            let texts = [
                (&mut message.content, delta.content),
                (&mut message.refusal, delta.refusal),
                (&mut message.reasoning_content, delta.reasoning_content),
            ];
            for (text, more) in texts {
                if let Some(more) = more {
                    text.get_or_insert_default().push_str(&more);
                }
            }
            *finish_reason = reason.unwrap_or_default();
        }
        self.usage = self.usage.take().or(chunk.usage);
        self.ear = self.ear.take().or(chunk.ear);
    }
}

pub struct ChatStream {
    heading: ChatHeading,
    documents: Vec<RequestPart>,
    reports_usage: bool,
    is_json: bool,
}

impl ChatStream {
    pub fn new(model: String, documents: Vec<RequestPart>, reports_usage: bool, is_json: bool) -> Self {
        let (id, created) = (format!("chatcmpl-{}", uuid::Uuid::now_v7().simple()), chrono::Utc::now().timestamp());
        Self {
            heading: ChatHeading { id, object: "chat.completion.chunk", created, model },
            documents,
            reports_usage,
            is_json,
        }
    }

    pub fn empty_completion(&self) -> ChatCompletion {
        let heading = ChatHeading { object: "chat.completion", ..self.heading.clone() };
        ChatCompletion { heading, choices: Default::default(), usage: None, ear: None }
    }

    pub fn write(&mut self, event: ReplyEvent) -> Vec<ChatChunk> {
        let delta = match event {
            ReplyEvent::Start { .. } if self.is_json => ChatText { role: Some("assistant"), ..ChatText::default() },
            ReplyEvent::Answer(_) if self.is_json => return Vec::new(),
            ReplyEvent::Start { .. } => ChatText { role: Some("assistant"), ..content(String::new()) },
            ReplyEvent::Reasoning(text) => ChatText { reasoning_content: Some(text), ..ChatText::default() },
            // Quotes follow the answer.
            ReplyEvent::Quote(..) => return Vec::new(),
            ReplyEvent::Answer(text) => content(text),
            ReplyEvent::End(answer) => return self.end(*answer),
        };
        vec![self.chunk(delta, None)]
    }

    fn end(&mut self, answer: Answer) -> Vec<ChatChunk> {
        let closing = wording::quotes(&answer, &self.documents, 0) + &wording::notices(&answer);
        let closing = match answer.status {
            _ if !self.is_json => content(closing),
            Status::Answered => content(answer.answer.clone()),
            _ => ChatText { refusal: Some(format!("{}{closing}", wording::no_answer(&answer))), ..ChatText::default() },
        };
        let reason = if matches!(answer.status, Status::Incomplete) { "length" } else { "stop" };
        let Usage { prompt_tokens, cached_tokens, completion_tokens, .. } = answer.usage;
        let ear = Some(Box::new(EarReply { answer, documents: std::mem::take(&mut self.documents) }));
        let mut chunks =
            vec![self.chunk(closing, None), ChatChunk { ear, ..self.chunk(ChatText::default(), Some(reason)) }];
        if self.reports_usage {
            let (total_tokens, details) = (prompt_tokens + completion_tokens, PromptDetails { cached_tokens });
            let usage = ChatUsage { prompt_tokens, completion_tokens, total_tokens, prompt_tokens_details: details };
            chunks.push(ChatChunk {
                heading: self.heading.clone(),
                choices: Vec::new(),
                usage: Some(usage),
                ear: None,
            });
        }
        chunks
    }

    fn chunk(&self, delta: ChatText, finish_reason: Option<&'static str>) -> ChatChunk {
        let choices = vec![ChunkChoice { index: 0, delta, finish_reason }];
        ChatChunk { heading: self.heading.clone(), choices, usage: None, ear: None }
    }
}

fn content(text: String) -> ChatText {
    ChatText { content: Some(text), ..ChatText::default() }
}
