//! What runs a prompt. An engine reads the prompt, then drives the protocol's decoder with the
//! model's logits until the reply is done.

mod framing;
mod mistral;

use ear_core::{Prompt, TokenId};

pub use framing::Framing;
pub use mistral::MistralEngine;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EngineError {
    #[error("{0}")]
    Load(String),
    #[error("the model failed: {0}")]
    Failed(String),
    #[error("the request was cancelled")]
    Cancelled,
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct EngineInfo {
    pub name: &'static str,
    pub on_gpu: bool,
    /// The most tokens of prompt and reply together.
    pub context: usize,
    /// How many jobs make progress at once; further callers wait.
    pub concurrency: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Job<'a> {
    pub prompt: &'a Prompt,
    /// What is cached for one owner is never used for another.
    pub owner: &'a str,
    /// Whether the prompt's KV may outlive the job.
    pub keep: bool,
}

/// The caller's side of a job.
pub trait Driver {
    /// Asked between steps of reading and of writing.
    fn is_cancelled(&self) -> bool;

    /// Told how many of the prompt's tokens have been read: first those that were cached, last all.
    fn on_read(&mut self, tokens: usize);

    /// Given the logits after everything so far, returns the tokens to add; none ends the job.
    fn next_tokens(&mut self, logits: &[f32]) -> Vec<TokenId>;
}

pub trait Engine: Send + Sync {
    fn info(&self) -> EngineInfo;

    /// Runs a job to its end, blocking the thread. Returns how many prompt tokens were cached.
    fn run(&self, job: Job, driver: &mut dyn Driver) -> Result<usize, EngineError>;

    /// Drops all that is cached for `owner`, as soon as no job is using it.
    fn forget(&self, owner: &str);
}
