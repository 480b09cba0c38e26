//! The mistralrs engine.
//!
//! The version is pinned, because the engine depends on the behaviour below. Check each row before an upgrade.
//!
//! | mistralrs | So the engine |
//! |---|---|
//! | mixes up requests that are in flight together | runs one at a time |
//! | reads slowly in half precision on a CPU | asks for F32 |
//! | ignores `HF_ENDPOINT` and private certificate authorities | downloads for it, and passes a folder |
//! | needs a top-level `rope_theta`; obeys Qwen2.5's unused sliding window | passes a rewritten `config.json` |
//! | on a CPU, loads experts only as stacked tensors | writes a stacked copy to the temporary folder |
//! | returns no token ids, takes no seed, and alters text | answers its logits processor with a one-hot choice |
//! | panics if a plain request's receiver is dropped | always streams, and waits until the request is let go |
//! | reads a prompt in one piece that cannot be interrupted | sends growing prefixes |
//! | on a GPU, crashes where a step has 2^31 attention scores | shortens the steps of a long prompt |
//! | counts a request's last token as cached, though it has no KV | ends each prefix with an unused control token |
//! | reads from the start a prompt that is cached to its end | never caches the question's last tokens |
//! | misreads a paged cache hit that leaves one new token in a block | reads one token less, and feeds it after |
//! | never evicts from its CPU cache | keeps an account, and empties the cache when it is full |
//! | shares its cache among all requests | empties it for a new owner, after `store: false`, and on a deletion |
//! | cannot take tokens back | starts a request for each evidence set, which reads the question again |
//! | takes one token at a time once it is writing | feeds forced tokens singly, so they save no time |

mod cache;
mod experts;
mod loading;
mod request;
mod staging;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use ear_core::{Token, TokenId, Vocabulary};
use ear_model::ModelFiles;
use mistralrs::{Model, Request};
use tokio::runtime::Runtime;
use tokio::sync::mpsc::Sender;

use crate::{
    Driver, Engine, EngineError, EngineInfo, GenerationRequest, Keep, check_cancelled, checked, lock, surviving_panics,
    wanted_context,
};
use cache::{CacheTracker, Layout, safe_length};
use request::{LiveRequest, SentinelTokens};

pub struct MistralEngine {
    info: EngineInfo,
    /// Held for a whole generation: requests that are in flight together corrupt each other.
    worker: Mutex<Worker>,
    /// Owners whose cache is to be dropped once the worker is free.
    to_forget: Mutex<HashSet<String>>,
    documents: Documents,
}

/// The owners and ids of what the cache may hold. It can be read while the worker is busy.
type Documents = Arc<Mutex<BTreeSet<(String, String)>>>;

struct Worker {
    model: Model,
    runtime: Option<Runtime>,
    tracker: CacheTracker,
    /// Whose text the cache may hold.
    owner: Option<String>,
    documents: Documents,
    controls: Vec<TokenId>,
    filler: TokenId,
}

impl MistralEngine {
    /// Whether it honours all that the checkpoint's configuration says.
    pub fn can_serve(files: &ModelFiles) -> bool {
        staging::refuse_what_is_ignored(&files.config).is_ok()
    }

    /// Blocks, so it must not be called on an async runtime's own threads. Without `max_context`,
    /// the context is what the model and the memory allow, up to 128K tokens and a reply.
    pub fn load(files: &ModelFiles, vocabulary: &Vocabulary, max_context: Option<usize>) -> Result<Self, EngineError> {
        let tokens = vocabulary.tokens();
        let wanted = wanted_context(&files.config, max_context)?;
        let controls = (0..).zip(tokens).filter(|(_, token)| matches!(token, Token::Control(_))).map(|(id, _)| id);
        let filler = vocabulary.token_of(b"a").expect("every vocabulary has the ASCII letters");

        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
        let runtime = runtime.map_err(|error| EngineError::Load(error.to_string()))?;
        let loading::Loaded { model, layout, context } =
            loading::load(&runtime, files, wanted, max_context.is_some()).map_err(EngineError::Load)?;
        let documents = Documents::default();
        let worker = Worker {
            model,
            runtime: Some(runtime),
            tracker: CacheTracker::new(layout),
            owner: None,
            documents: documents.clone(),
            controls: controls.collect(),
            filler,
        };
        worker.try_out().map_err(|error| EngineError::Load(error.to_string()))?;
        let info = EngineInfo {
            name: "mistralrs",
            on_gpu: matches!(layout, Layout::Paged { .. }),
            context,
            concurrency: 1,
            vocabulary_size: files.config.vocabulary_size,
            has_logits: true,
            memory: None,
        };
        Ok(Self { info, worker: Mutex::new(worker), to_forget: Mutex::default(), documents })
    }

    /// Gives up the worker under the lock on `to_forget`, so that no wish to forget is missed.
    fn release(&self, mut worker: MutexGuard<Worker>, mut to_forget: MutexGuard<HashSet<String>>) {
        if worker.owner.as_ref().is_some_and(|owner| to_forget.contains(owner)) {
            worker.clear();
        }
        to_forget.clear();
        drop(worker);
    }
}

impl Engine for MistralEngine {
    fn info(&self) -> EngineInfo {
        self.info
    }

    fn run(&self, generation: GenerationRequest, driver: &mut dyn Driver) -> Result<usize, EngineError> {
        self.info.check_fit(generation.prompt.tokens.len(), generation.prompt.tokens.len() + generation.reply)?;
        let mut worker = lock(&self.worker);
        self.worker.clear_poison();
        let result = surviving_panics(|| worker.run(generation, self.info.context, driver));
        if generation.keep == Keep::Nowhere || matches!(result, Err(EngineError::Failed(_))) {
            worker.clear();
        }
        self.release(worker, lock(&self.to_forget));
        result
    }

    /// mistralrs cannot drop a part of its cache, so all of the owner's goes.
    fn forget(&self, owner: &str, _document: &str) {
        let mut to_forget = lock(&self.to_forget);
        to_forget.insert(owner.to_owned());
        if let Ok(worker) = self.worker.try_lock() {
            self.release(worker, to_forget);
        }
    }

    fn cached_documents(&self) -> Vec<(String, String)> {
        lock(&self.documents).iter().cloned().collect()
    }
}

impl Worker {
    fn run(
        &mut self,
        generation: GenerationRequest,
        context: usize,
        driver: &mut dyn Driver,
    ) -> Result<usize, EngineError> {
        let GenerationRequest { prompt, owner, .. } = generation;
        if self.owner.as_deref() != Some(owner) || !self.tracker.has_room_for(&self.tracker.plan(prompt), prompt) {
            self.clear();
        }
        self.owner = Some(owner.to_owned());
        lock(&self.documents).extend(generation.documents.iter().map(|id| (owner.to_owned(), id.clone())));

        let plan = self.tracker.plan(prompt);
        driver.on_read(plan.cached);
        for length in plan.prefixes {
            check_cancelled(driver)?;
            let mut sequence = self.start(&prompt.tokens, length)?;
            sequence.logits()?;
            sequence.keep();
            self.tracker.record(&prompt.tokens[..length]);
            driver.on_read(length);
        }

        self.write(&prompt.tokens, &[], context, driver)?;
        while let Some(reply) = driver.start_over() {
            self.write(&prompt.tokens, &reply, context, driver)?;
        }
        Ok(plan.cached)
    }

    /// Drives a reply on from `begun`, as one request, which finds the prompt's prefixes in the cache.
    fn write(
        &self,
        prompt: &[TokenId],
        begun: &[TokenId],
        context: usize,
        driver: &mut dyn Driver,
    ) -> Result<(), EngineError> {
        check_cancelled(driver)?;
        let tokens = [prompt, begun].concat();
        let mut length = safe_length(tokens.len());
        let mut forced: VecDeque<TokenId> = tokens[length..].iter().copied().collect();
        let mut sequence = self.start(&tokens, length)?;
        loop {
            let logits = checked(sequence.logits()?)?;
            check_cancelled(driver)?;
            if length == prompt.len() {
                driver.on_read(length);
            }
            if forced.is_empty() {
                forced = driver.next_tokens(&logits).into();
            }
            let Some(token) = forced.pop_front() else { return Ok(()) };
            length += 1;
            if length > context {
                return Err(EngineError::Failed(format!("the reply ran past the context of {context} tokens")));
            }
            sequence.choose(token);
        }
    }

    /// Starts a request on the first `length` tokens of `prompt`.
    fn start(&self, prompt: &[TokenId], length: usize) -> Result<LiveRequest<'_>, EngineError> {
        let stop = self.controls.iter().copied().find(|token| !prompt.contains(token));
        let stop = stop.ok_or_else(|| {
            EngineError::Failed("the tokenizer needs a special token that its chat template does not use".into())
        })?;
        LiveRequest::start(
            self.runtime(),
            &self.sender()?,
            &prompt[..length],
            SentinelTokens { stop, filler: self.filler },
        )
    }

    /// Finds damaged weights at start, not in the first user's request.
    fn try_out(&self) -> Result<(), EngineError> {
        checked(self.start(&[self.filler; 2], 2)?.logits()?).map(drop)
    }

    fn clear(&mut self) {
        let layout = self.tracker.layout();
        self.tracker = CacheTracker::new(layout);
        lock(&self.documents).clear();
        if self.owner.take().is_none() {
            return;
        }
        // A failed forward pass empties the unpaged cache, and unlike a restart leaks no thread.
        // On a GPU an unknown token would poison the device.
        let emptied = matches!(layout, Layout::Copies { .. })
            && self.start(&[TokenId::MAX - 1; 2], 2).is_ok_and(|mut sequence| sequence.logits().is_err());
        if !emptied {
            self.restart();
        }
    }

    /// Replaces the engine's thread, and with it the cache; the weights stay loaded.
    fn restart(&self) {
        let Ok(old) = self.sender() else { return };
        if old.blocking_send(Request::Terminate).is_ok() {
            self.runtime().block_on(old.closed());
        }
    }

    /// mistralrs replaces a stopped engine here, but only once its thread has quite finished.
    fn sender(&self) -> Result<Sender<Request>, EngineError> {
        for _ in 0..1000 {
            let sender = self.model.inner().get_sender(None).map_err(|error| EngineError::Failed(error.to_string()))?;
            if !sender.is_closed() {
                return Ok(sender);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Err(EngineError::Failed("mistralrs did not restart".into()))
    }

    fn runtime(&self) -> &Runtime {
        self.runtime.as_ref().expect("the runtime is taken only on drop")
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // A plain drop would panic inside another runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
