//! One mistralrs request, turned inside out: its logits come to the caller, who picks each token.
//!
//! mistralrs returns no token ids and takes no seed, so its logits processor is made the sampler.

use std::sync::{Arc, Mutex, mpsc};

use ear_core::TokenId;
use mistralrs::{
    CustomLogitsProcessor, NormalRequest, Request, RequestMessage, Response, SamplingParams, StopTokens, Tensor,
};
use tokio::runtime::Runtime;
use tokio::sync::mpsc::{Receiver, Sender, UnboundedReceiver, UnboundedSender, channel, unbounded_channel};

use crate::EngineError;

/// Tokens with a meaning to the request itself.
#[derive(Clone, Copy)]
pub struct SentinelTokens {
    /// Ends the request and has its KV cached. The cache's key includes this token although its
    /// KV was never computed, so it must be one that no prompt holds.
    pub stop: TokenId,
    /// Any token that is a whole character, so that mistralrs tries to send it.
    pub filler: TokenId,
}

struct Relay {
    logits: UnboundedSender<Vec<f32>>,
    choices: Mutex<mpsc::Receiver<TokenId>>,
    filler: TokenId,
}

impl CustomLogitsProcessor for Relay {
    fn apply(&self, logits: &Tensor, _: &[u32]) -> mistralrs::Result<Tensor> {
        let choice = logits.to_vec1().ok().and_then(|logits| {
            self.logits.send(logits).ok()?;
            self.choices.lock().ok()?.recv().ok()
        });
        let mut one_hot = vec![0_f32; logits.elem_count()];
        if let Some(chosen) = one_hot.get_mut(choice.unwrap_or(self.filler) as usize) {
            *chosen = 1.0;
        }
        Tensor::from_vec(one_hot, logits.shape(), logits.device())
    }
}

/// Dropping it ends the request and waits until mistralrs has let go of it, so two are never in flight.
pub struct LiveRequest<'a> {
    runtime: &'a Runtime,
    sentinels: SentinelTokens,
    logits: UnboundedReceiver<Vec<f32>>,
    choices: mpsc::Sender<TokenId>,
    responses: Receiver<Response>,
    /// Whether mistralrs is waiting for a token.
    waiting: bool,
    failed: bool,
}

impl<'a> LiveRequest<'a> {
    pub fn start(
        runtime: &'a Runtime,
        engine: &Sender<Request>,
        tokens: &[TokenId],
        sentinels: SentinelTokens,
    ) -> Result<Self, EngineError> {
        let (logits_sender, logits) = unbounded_channel();
        let (choices, choices_receiver) = mpsc::channel();
        let (response_sender, responses) = channel(16);
        let sampling = SamplingParams {
            temperature: Some(0.0),
            stop_toks: Some(StopTokens::Ids(vec![sentinels.stop])),
            ..SamplingParams::deterministic()
        };
        let relay = Relay { logits: logits_sender, choices: Mutex::new(choices_receiver), filler: sentinels.filler };
        let request = NormalRequest {
            // Only a streaming request survives its receiver being closed.
            is_streaming: true,
            logits_processors: Some(vec![Arc::new(relay)]),
            ..NormalRequest::new_simple(
                RequestMessage::CompletionTokens(tokens.to_vec()),
                sampling,
                response_sender,
                0,
                None,
                None,
            )
        };
        engine.blocking_send(Request::Normal(Box::new(request))).map_err(|_| stopped())?;
        Ok(Self { runtime, sentinels, logits, choices, responses, waiting: false, failed: false })
    }

    /// The logits after the last token.
    pub fn logits(&mut self) -> Result<Vec<f32>, EngineError> {
        let next = self.runtime.block_on(async {
            loop {
                tokio::select! {
                    biased;
                    response = self.responses.recv() => check(response)?,
                    Some(logits) = self.logits.recv() => return Ok(logits),
                }
            }
        });
        (self.waiting, self.failed) = (next.is_ok(), next.is_err());
        next
    }

    pub fn choose(&mut self, token: TokenId) {
        self.waiting = false;
        // If mistralrs is gone, the next call for logits says so.
        let _ = self.choices.send(token);
    }

    /// Ends the request so that what it has read stays cached.
    pub fn keep(mut self) {
        self.responses.close();
        self.choose(self.sentinels.stop);
    }
}

impl Drop for LiveRequest<'_> {
    fn drop(&mut self) {
        // mistralrs holds on to a failed request until it gets the next one.
        if self.failed {
            return;
        }
        // A request that cannot send its next token is cancelled, and not cached.
        self.responses.close();
        if self.waiting {
            self.choose(self.sentinels.filler);
        }
        while self.logits.blocking_recv().is_some() {
            self.choose(self.sentinels.filler);
        }
    }
}

fn check(response: Option<Response>) -> Result<(), EngineError> {
    let cause = match response.ok_or_else(stopped)? {
        Response::CompletionModelError(cause, _) | Response::ModelError(cause, _) => cause,
        Response::InternalError(error) | Response::ValidationError(error) => error.to_string(),
        _ => return Ok(()),
    };
    // A backtrace may follow.
    Err(EngineError::Failed(cause.lines().next().unwrap_or_default().to_owned()))
}

fn stopped() -> EngineError {
    EngineError::Failed("mistralrs dropped the request".into())
}
