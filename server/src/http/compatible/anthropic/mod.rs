//! Anthropic's Messages API, with citations.

mod citations;
mod reply;
mod request;
pub mod route;
mod stream;
