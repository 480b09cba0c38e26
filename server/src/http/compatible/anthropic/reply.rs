use serde::Serialize;
use utoipa::ToSchema;

use super::citations::Citation;
use crate::http::compatible::extension::EarReply;

#[derive(Serialize, ToSchema)]
pub struct Message {
    id: String,
    /// Always `message`.
    #[serde(rename = "type")]
    kind: &'static str,
    /// Always `assistant`.
    role: &'static str,
    model: String,
    /// A thinking block if asked for; the answer with its citations; then any notices.
    content: Vec<OutputBlock>,
    #[serde(flatten)]
    stop: Stop,
    pub usage: MessageUsage,
    /// In a stream, it comes with `message_delta`.
    #[serde(skip_serializing_if = "Option::is_none")]
    ear: Option<Box<EarReply>>,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum OutputBlock {
    Text {
        text: String,
        citations: Option<Vec<Citation>>,
    },
    /// The signature is empty.
    Thinking {
        thinking: String,
        signature: &'static str,
    },
}

#[derive(Default, Serialize, ToSchema)]
pub struct Stop {
    /// `max_tokens` for an `incomplete` answer, and else `end_turn`.
    #[schema(required)]
    pub stop_reason: Option<&'static str>,
    /// Always null.
    #[schema(required)]
    pub stop_sequence: Option<&'static str>,
}

#[derive(Default, Serialize, ToSchema)]
pub struct MessageUsage {
    /// Those of the prompt that were not cached.
    input_tokens: usize,
    cache_read_input_tokens: usize,
    /// Always 0.
    cache_creation_input_tokens: usize,
    output_tokens: usize,
}

impl MessageUsage {
    pub fn new(prompt: usize, cached: usize, output_tokens: usize) -> Self {
        Self { input_tokens: prompt - cached, cache_read_input_tokens: cached, output_tokens, ..Self::default() }
    }
}

/// The `data` of a server-sent event, which is named after its `type`. An `error` event holds an `AnthropicError`.
#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum MessageEvent {
    MessageStart { message: Message },
    ContentBlockStart { index: usize, content_block: OutputBlock },
    ContentBlockDelta { index: usize, delta: BlockDelta },
    ContentBlockStop { index: usize },
    MessageDelta { delta: Stop, usage: MessageUsage, ear: Box<EarReply> },
    MessageStop,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "type")]
pub enum BlockDelta {
    #[serde(rename = "text_delta")]
    Text { text: String },
    #[serde(rename = "thinking_delta")]
    Thinking { thinking: String },
    #[serde(rename = "citations_delta")]
    Citations { citation: Citation },
}

impl MessageEvent {
    pub fn name(&self) -> &'static str {
        match self {
            Self::MessageStart { .. } => "message_start",
            Self::ContentBlockStart { .. } => "content_block_start",
            Self::ContentBlockDelta { .. } => "content_block_delta",
            Self::ContentBlockStop { .. } => "content_block_stop",
            Self::MessageDelta { .. } => "message_delta",
            Self::MessageStop => "message_stop",
        }
    }
}

impl Message {
    pub fn new(model: String) -> Self {
        let (id, content) = (format!("msg_{}", uuid::Uuid::now_v7().simple()), Vec::new());
        let (stop, usage) = Default::default();
        Self { id, kind: "message", role: "assistant", model, content, stop, usage, ear: None }
    }

    /// Does what a client does with a stream.
    pub fn apply(&mut self, event: MessageEvent) {
        match event {
            MessageEvent::MessageStart { message } => *self = message,
            MessageEvent::ContentBlockStart { content_block, .. } => self.content.push(content_block),
            MessageEvent::ContentBlockDelta { index, delta } => match (&mut self.content[index], delta) {
                (OutputBlock::Text { citations, .. }, BlockDelta::Citations { citation }) => {
                    citations.get_or_insert_default().push(citation);
                }
                (OutputBlock::Text { text, .. }, BlockDelta::Text { text: more })
                | (OutputBlock::Thinking { thinking: text, .. }, BlockDelta::Thinking { thinking: more }) => {
                    text.push_str(&more);
                }
                _ => unreachable!("a delta is of its block's kind"),
            },
            MessageEvent::MessageDelta { delta, usage, ear } => {
                (self.stop, self.usage, self.ear) = (delta, usage, Some(ear));
            }
            MessageEvent::ContentBlockStop { .. } | MessageEvent::MessageStop => {}
        }
    }
}
