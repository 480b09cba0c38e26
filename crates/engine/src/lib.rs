//! What runs a prompt. An engine reads the prompt, then drives the protocol's decoder with the
//! model's logits until the reply is done.

pub mod endpoint;
#[cfg(feature = "mistralrs")]
mod mistral;
mod native;
mod remote;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ear_core::{Prompt, TokenId, Truncation};
use ear_model::{ModelConfig, ModelError};

#[cfg(feature = "mistralrs")]
pub use mistral::MistralEngine;
pub use native::{Companion, NativeOptions, SharedBase, load_native, load_native_on};
pub use remote::{RemoteEngine, RemoteKind, RemoteOptions};

/// 128K tokens of documents, with room for the instructions, the question and the reply.
const DEFAULT_CONTEXT: usize = 131_072 + 8192;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EngineError {
    #[error("{0}")]
    Load(String),
    #[error("the model failed: {0}")]
    Failed(String),
    /// It may pass by itself. The cause holds no address, key or user's text.
    #[error("the model's server is unavailable: {0}")]
    Unavailable(String),
    #[error(
        "{tokens} tokens of prompt and reply need {} MiB of KV memory, and the limit is {} MiB",
        needed.div_ceil(1 << 20),
        limit >> 20
    )]
    OutOfMemory { tokens: usize, needed: usize, limit: usize },
    #[error("the request was cancelled")]
    Cancelled,
}

impl From<ModelError> for EngineError {
    fn from(error: ModelError) -> Self {
        Self::Failed(error.to_string())
    }
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct EngineInfo {
    pub name: &'static str,
    pub on_gpu: bool,
    /// The most tokens of prompt and reply together that the model takes.
    pub context: usize,
    /// How many generations make progress at once; further callers wait.
    pub concurrency: usize,
    /// How many logits there are.
    pub vocabulary_size: usize,
    /// If not, the engine draws each token itself, and a driver is given logits in which that one alone stands out.
    pub has_logits: bool,
    /// None if a whole context always fits.
    memory: Option<KvMemory>,
}

#[derive(Clone, Copy, Debug)]
struct KvMemory {
    bytes: usize,
    bytes_per_token: usize,
    /// Tokens that a generation takes besides its own.
    slack: usize,
}

impl EngineInfo {
    /// The most tokens of prompt and reply together that both the context and the memory hold.
    pub fn longest_request(&self) -> usize {
        let in_memory = self.memory.map(|kv| (kv.bytes / kv.bytes_per_token).saturating_sub(kv.slack));
        self.context.min(in_memory.unwrap_or(usize::MAX))
    }

    /// Refuses a generation that will grow from `prompt` to `tokens` tokens, if it cannot be run.
    pub fn check_fit(&self, prompt: usize, tokens: usize) -> Result<(), EngineError> {
        if prompt == 0 || tokens > self.context {
            let cause =
                format!("a prompt of {prompt} tokens, {tokens} with its reply, for a context of {}", self.context);
            return Err(EngineError::Failed(cause));
        }
        match self.memory.filter(|_| tokens > self.longest_request()) {
            Some(kv) => Err(EngineError::OutOfMemory {
                tokens,
                needed: (tokens + kv.slack) * kv.bytes_per_token,
                limit: kv.bytes,
            }),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct GenerationRequest<'a> {
    pub prompt: &'a Prompt,
    /// How many of its first tokens hold no user's text and are worth keeping by themselves; may be 0.
    pub instructions: usize,
    /// The most tokens that will be added to the prompt.
    pub reply: usize,
    /// What is cached for one owner is never used for another.
    pub owner: &'a str,
    /// The ids under which the prompt's KV is forgotten.
    pub documents: &'a [String],
    pub keep: Keep,
}

/// Where the KV of a prompt's documents may outlive its generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    Nowhere,
    InMemory,
    OnDiskToo,
}

/// The caller's side of a generation.
pub trait Driver {
    /// Asked between steps of reading and of writing.
    fn is_cancelled(&self) -> bool;

    /// Whether nobody is waiting for each token, so that an engine may trade its pace for that of all together.
    fn is_background(&self) -> bool {
        false
    }

    /// Told how many of the prompt's tokens have been read: first those that were cached, last all.
    fn on_read(&mut self, tokens: usize);

    /// Given the logits after everything so far, returns the tokens to add; none ends the generation.
    fn next_tokens(&mut self, logits: &[f32]) -> Vec<TokenId>;

    /// A guess at the tokens that will be chosen next. An engine may work their logits out ahead,
    /// which changes nothing but the time.
    fn guess(&self) -> Vec<TokenId> {
        Vec::new()
    }

    /// Asked when `next_tokens` has returned none. Tokens returned here, at least one, take the
    /// place of all that was added to the prompt, and the generation goes on after them on the same KV.
    /// An engine that draws its own tokens also takes an empty list.
    fn start_over(&mut self) -> Option<Vec<TokenId>> {
        None
    }

    /// For an engine that draws its own tokens: the temperature and the seed for the next ones.
    fn sampling(&self) -> (f32, u64) {
        (0.0, 0)
    }

    /// For the same: which of the likeliest tokens are drawn from.
    fn truncation(&self) -> Truncation {
        Truncation::default()
    }

    /// For the same: the tokens that may come next. None allows any.
    fn allowed(&self) -> Option<Vec<TokenId>> {
        None
    }

    /// For the same: told that none of those could be had. True has the generation start over, and false fails it.
    fn on_dead_end(&mut self) -> bool {
        false
    }
}

pub trait Engine: Send + Sync {
    fn info(&self) -> EngineInfo;

    /// Runs a generation to its end, blocking the thread. Returns how many prompt tokens were cached.
    /// A panic, the driver's too, fails this generation alone.
    fn run(&self, generation: GenerationRequest, driver: &mut dyn Driver) -> Result<usize, EngineError>;

    /// Drops what is cached of a document. A generation that is reading it meanwhile may cache it anew.
    fn forget(&self, owner: &str, document: &str);

    /// Gives up all that it has cached on disk. Returns whether there was any.
    fn clear_disk(&self) -> bool {
        false
    }

    /// Each owner and document id of which anything is cached, in memory or on disk, once.
    fn cached_documents(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// Differs between models that would write other replies. None if the engine cannot tell.
    fn fingerprint(&self) -> Option<&str> {
        None
    }

    /// None if it cannot run further adapters on its weights.
    fn base(&self) -> Option<SharedBase> {
        None
    }
}

fn wanted_context(config: &ModelConfig, asked: Option<usize>) -> Result<usize, EngineError> {
    match asked {
        Some(asked) if asked > config.positions => Err(EngineError::Load(format!(
            "a context of {asked} tokens was asked for, but the model has {} positions",
            config.positions
        ))),
        _ => Ok(asked.unwrap_or(DEFAULT_CONTEXT.min(config.positions))),
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The panic's message may hold users' text, so it stays out of the error.
pub fn surviving_panics<T>(work: impl FnOnce() -> Result<T, EngineError>) -> Result<T, EngineError> {
    let crashed = |_| Err(EngineError::Failed("it crashed; the log says where".into()));
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(crashed)
}

fn check_cancelled(driver: &dyn Driver) -> Result<(), EngineError> {
    if driver.is_cancelled() { Err(EngineError::Cancelled) } else { Ok(()) }
}

fn checked(logits: Vec<f32>) -> Result<Vec<f32>, EngineError> {
    if logits.iter().any(|logit| logit.is_nan()) {
        return Err(EngineError::Failed("its logits are not numbers; the weights are probably damaged".into()));
    }
    Ok(logits)
}
