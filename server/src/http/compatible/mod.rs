//! Anthropic's and OpenAI's protocols, translated to and from what `/v1/answers` runs.

pub mod anthropic;
mod asking;
mod conversation;
pub mod errors;
mod extension;
mod fields;
mod lone_message;
pub mod openai;
mod reply_stream;
mod template;
mod wording;
