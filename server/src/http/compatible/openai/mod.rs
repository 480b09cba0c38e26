//! OpenAI's Chat Completions API, and its list of models.

mod reply;
mod request;
pub mod routes;
