use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::error::ApiError;
use crate::http::compatible::conversation::{Body, Conversation, Speaker};
use crate::http::compatible::extension::EarOptions;
use crate::http::compatible::fields::Unused::{Accepted, Refused, Warned};
use crate::http::compatible::fields::{Rule, TextOr, check_unused, unsupported};
use crate::http::wire::{AnswerRequest, AnswerType, only_from_objects};

const UNUSED: &[Rule] = &[
    ("metadata", Accepted, &[]),
    ("parallel_tool_calls", Accepted, &[]),
    ("prediction", Accepted, &[]),
    ("prompt_cache_key", Accepted, &[]),
    ("prompt_cache_options", Accepted, &[]),
    ("prompt_cache_retention", Accepted, &[]),
    ("safety_identifier", Accepted, &[]),
    ("service_tier", Accepted, &[]),
    // A model is free to call none, unless `tool_choice` or `function_call` forces one.
    ("functions", Accepted, &[]),
    ("tools", Accepted, &[]),
    ("user", Accepted, &[]),
    ("frequency_penalty", Warned, &["0", "0.0"]),
    ("presence_penalty", Warned, &["0", "0.0"]),
    ("verbosity", Warned, &[]),
    ("audio", Refused, &[]),
    ("function_call", Refused, &[r#""auto""#, r#""none""#]),
    ("logit_bias", Refused, &["{}"]),
    ("logprobs", Refused, &["false"]),
    ("modalities", Refused, &[r#"["text"]"#]),
    ("moderation", Refused, &[]),
    ("n", Refused, &["1"]),
    ("stop", Refused, &["[]"]),
    ("tool_choice", Refused, &[r#""auto""#, r#""none""#]),
    ("top_logprobs", Refused, &["0"]),
    ("web_search_options", Refused, &[]),
];

/// OpenAI's other fields are accepted, warned of or refused by name.
#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({
    "model": "ear", "max_completion_tokens": 256,
    "messages": [
        {"role": "user", "content": "Rent is due on the first day of each month."},
        {"role": "user", "content": "When is rent due?"}
    ]
})))]
pub struct ChatRequest {
    /// Any name: the server's one model answers, and the reply names it.
    #[expect(dead_code)]
    model: Option<String>,
    #[schema(min_items = 1)]
    messages: Vec<ChatMessage>,
    #[schema(format = "uint64", minimum = 1, default = 2048)]
    max_completion_tokens: Option<u64>,
    /// The older name of `max_completion_tokens`. Of the two, the smaller counts.
    #[schema(format = "uint64", minimum = 1)]
    max_tokens: Option<u64>,
    #[schema(minimum = 0, maximum = 2, default = 0)]
    temperature: Option<f64>,
    #[schema(minimum = 0, maximum = 1)]
    top_p: Option<f64>,
    seed: Option<i64>,
    /// Any but `none` and `minimal` lets a thinking model think.
    reasoning_effort: Option<String>,
    /// As in `/v1/answers`.
    #[schema(default = true)]
    store: Option<bool>,
    response_format: Option<ResponseFormat>,
    stream: Option<bool>,
    stream_options: Option<StreamOptions>,
    ear: Option<EarOptions>,
    #[serde(flatten)]
    unused: BTreeMap<String, Value>,
}

/// With JSON, `content` holds nothing else, and a reply that is not `answered` is a `refusal`.
#[derive(Deserialize, ToSchema)]
#[serde(remote = "Self", tag = "type", rename_all = "snake_case")]
enum ResponseFormat {
    Text,
    JsonObject,
    JsonSchema { json_schema: NamedSchema },
}

#[derive(Deserialize, ToSchema)]
#[serde(remote = "Self")]
struct NamedSchema {
    #[schema(value_type = Option<Object>)]
    schema: Option<Map<String, Value>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(remote = "Self")]
struct StreamOptions {
    include_usage: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(remote = "Self")]
struct ChatMessage {
    role: ChatRole,
    content: Option<TextOr<ChatPart>>,
}

/// `tool` and `function` are refused.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum ChatRole {
    System,
    Developer,
    User,
    Assistant,
    Tool,
    Function,
}

#[derive(Deserialize, ToSchema)]
#[serde(remote = "Self", tag = "type", rename_all = "snake_case")]
enum ChatPart {
    Text {
        text: String,
    },
    File {
        file: ChatFile,
    },
    /// From an earlier reply; not read.
    Refusal,
    /// Refused.
    ImageUrl,
    /// Refused.
    InputAudio,
}

/// Either `file_data` or `file_id`.
#[derive(Deserialize, ToSchema)]
#[serde(remote = "Self")]
struct ChatFile {
    /// Any file that can be uploaded, in base64 or as a base64 `data:` URL.
    file_data: Option<String>,
    /// An id from `POST /v1/documents`.
    file_id: Option<String>,
    filename: Option<String>,
}

only_from_objects!(ResponseFormat, NamedSchema, StreamOptions, ChatMessage, ChatPart, ChatFile);

impl From<String> for ChatPart {
    fn from(text: String) -> Self {
        Self::Text { text }
    }
}

impl ChatRequest {
    pub fn wants_usage(&self) -> bool {
        self.stream_options.as_ref().is_some_and(|options| options.include_usage == Some(true))
    }

    pub fn wants_json(&self) -> bool {
        !matches!(self.response_format, None | Some(ResponseFormat::Text))
    }

    pub fn translate(self) -> Result<(Conversation, AnswerRequest), ApiError> {
        let mut conversation = Conversation::default();
        conversation.warnings = check_unused(&self.unused, UNUSED)?;
        for (index, message) in self.messages.into_iter().enumerate() {
            message.add_to(&mut conversation, &format!("messages[{index}]"))?;
        }
        let mut ear = AnswerRequest::from(self.ear.unwrap_or_default());
        let any_object = || Map::from_iter([("type".into(), "object".into())]);
        let schema = match self.response_format {
            None | Some(ResponseFormat::Text) => None,
            Some(ResponseFormat::JsonObject) => Some(any_object()),
            Some(ResponseFormat::JsonSchema { json_schema }) => Some(json_schema.schema.unwrap_or_else(any_object)),
        };
        if schema.and_then(|schema| ear.answer_type.replace(AnswerType::Schema(schema))).is_some() {
            return Err(ApiError::invalid("give either `response_format` or `ear.answer_type`"));
        }
        let settings = AnswerRequest {
            max_tokens: self.max_completion_tokens.into_iter().chain(self.max_tokens).min(),
            temperature: self.temperature,
            top_p: self.top_p,
            seed: ear.seed.or(self.seed.map(i64::cast_unsigned)),
            thinking: self.reasoning_effort.map(|effort| !matches!(effort.as_str(), "none" | "minimal")),
            // Either may forbid it.
            store: Some(ear.store != Some(false) && self.store != Some(false)),
            stream: self.stream,
            ..ear
        };
        Ok((conversation, settings))
    }
}

impl ChatMessage {
    fn add_to(self, conversation: &mut Conversation, path: &str) -> Result<(), ApiError> {
        let speaker = match self.role {
            ChatRole::System | ChatRole::Developer => Speaker::System,
            ChatRole::User => Speaker::User,
            ChatRole::Assistant => Speaker::Assistant,
            ChatRole::Tool => return Err(unsupported("the role `tool`").within(path)),
            ChatRole::Function => return Err(unsupported("the role `function`").within(path)),
        };
        if speaker == Speaker::User {
            conversation.end_turn();
        }
        conversation.hear(speaker);
        for (path, part) in self.content.into_iter().flat_map(|parts| parts.into_parts(&format!("{path}.content"))) {
            match part {
                ChatPart::Text { text } => conversation.add_text(speaker, path, text),
                ChatPart::File { file: ChatFile { file_data, file_id, filename } } => match (file_data, file_id) {
                    (Some(data), None) => conversation.attach(path, filename, Body::Base64(data)),
                    (None, Some(id)) => conversation.attach(path, filename, Body::Stored(id)),
                    _ => return Err(ApiError::invalid("give either `file_data` or `file_id`").within(&path)),
                },
                ChatPart::Refusal => {}
                ChatPart::ImageUrl => return Err(unsupported("`image_url`").within(&path)),
                ChatPart::InputAudio => return Err(unsupported("`input_audio`").within(&path)),
            }
        }
        Ok(())
    }
}
