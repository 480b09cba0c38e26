//! A judge's adapter on a native engine of its own, which keeps nothing of what it reads.

use std::error::Error;

use ear_core::{Ballot, BallotTokens, Prompt, TokenId};
use ear_model::{Adapter, ChatTemplate, Checkpoint, ModelTokenizer, Precision};

use crate::{Driver, Engine, EngineError, Framing, Job, Keep, NativeOptions, load_native};

/// Its memory for KV, in tokens, which the ballots being read share.
const KV_TOKENS: usize = 8192;

pub struct LocalJudge {
    tokenizer: ModelTokenizer,
    framing: Framing,
    engine: Box<dyn Engine>,
}

impl LocalJudge {
    /// Of `options`, the precision, the threads and the batch apply.
    pub fn load(base: &Checkpoint, adapter: Adapter, options: &NativeOptions) -> Result<Self, Box<dyn Error>> {
        let tokenizer = ModelTokenizer::of(base, None)?;
        let framing = Framing::of_judge(&ChatTemplate::read(&base.folder)?, &tokenizer)?;
        let bytes_per_value = if options.precision == Precision::F32 { 4 } else { 2 };
        let options = NativeOptions {
            adapter: Some(adapter),
            max_context: None,
            kv_memory: Some(KV_TOKENS * base.config.kv_values_per_token() * bytes_per_value),
            kv_disk: None,
            ..options.clone()
        };
        Ok(Self { tokenizer, framing, engine: load_native(base, &options)? })
    }

    pub fn scores(&self, ballot: &Ballot, is_cancelled: &dyn Fn() -> bool) -> Result<Vec<f32>, EngineError> {
        let ballot = ballot.tokens(&self.tokenizer, self.framing.frame(false));
        let (length, limit) = (ballot.tokens.len(), self.engine.info().longest_job());
        if length > limit {
            return Err(EngineError::Judge(format!("the evidence sets take {length} tokens, and it reads {limit}")));
        }
        let prompt = Prompt { tokens: ballot.tokens[..ballot.ends[0]].to_vec(), shared: 0 };
        let job =
            Job { prompt: &prompt, reply: length - ballot.ends[0], owner: "", documents: &[], keep: Keep::Nowhere };
        let mut reader = Reader { ballot: &ballot, scores: Vec::new(), is_cancelled };
        self.engine.run(job, &mut reader).map_err(|error| EngineError::Judge(error.to_string()))?;
        Ok(reader.scores)
    }
}

/// Takes a score from the logits at each set's end, and feeds the next set.
struct Reader<'a> {
    ballot: &'a BallotTokens,
    scores: Vec<f32>,
    is_cancelled: &'a dyn Fn() -> bool,
}

impl Driver for Reader<'_> {
    fn is_cancelled(&self) -> bool {
        (self.is_cancelled)()
    }

    fn on_read(&mut self, _: usize) {}

    fn next_tokens(&mut self, logits: &[f32]) -> Vec<TokenId> {
        let ends = &self.ballot.ends[self.scores.len()..];
        self.scores.push(self.ballot.score(logits));
        ends.get(1).map_or_else(Vec::new, |&end| self.ballot.tokens[ends[0]..end].to_vec())
    }
}
