//! Has an engine write a planned reply.

mod branch;
mod driver;
mod guard;
mod resume_point;
mod sampler;
mod shortlist;

use std::time::Instant;

use ear_core::{Document, Event, Reply};
use ear_engine::{Driver, EngineError, GenerationRequest, Keep, surviving_panics};

pub use resume_point::ResumePoint;

use crate::{AnswerPlan, Answerer, PipelineError, ReadingMode};
use driver::AnswerDriver;
use guard::QuoteGuard;
use resume_point::ReplyStats;
use sampler::Sampling;

/// Whoever waits for a reply. `()` only waits.
pub trait Observer {
    fn is_cancelled(&self) -> bool {
        false
    }

    /// As [`ear_engine::Driver::is_background`].
    fn is_background(&self) -> bool {
        false
    }

    /// As [`ear_engine::Driver::on_read`].
    fn on_read(&mut self, _tokens: usize) {}

    /// Of several evidence sets, only the one that is picked is told.
    fn on_event(&mut self, _event: Event) {}

    /// Told after the events that lead to it: once the prompt is read, and after each step, quote and stage.
    /// While several evidence sets are written there is none.
    fn on_resume_point(&mut self, _milestone: ResumePoint) {}
}

impl Observer for () {}

/// Whose KV an engine keeps, and under which documents' ids, as in a [`GenerationRequest`].
#[derive(Clone, Copy, Default)]
pub struct CacheScope<'a> {
    pub owner: &'a str,
    pub ids: &'a [String],
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Generation {
    pub reply: Reply,
    /// The reply's, and those of evidence sets that were not picked and of quotes that were taken back.
    pub tokens: usize,
    pub cached_tokens: usize,
    /// Those of the reply that a resume point spared writing again.
    pub resumed_tokens: usize,
    /// How many quotes did not verify at first, and were written again. Only the remote engine does that.
    pub retried_quotes: usize,
    /// Whether the evidence ends where it does because the next quote never verified.
    pub dropped_quote: bool,
    /// When the prompt had been read.
    pub read_at: Instant,
    /// Why the evidence was picked without the judge's scores.
    pub judge_failure: Option<PipelineError>,
}

impl Answerer {
    /// Blocks until the reply is done. `documents` are the plan's.
    /// A plan that resumes has all of its events told again.
    pub fn write(
        &self,
        plan: &AnswerPlan,
        documents: &[Document],
        scope: CacheScope,
        observer: &mut dyn Observer,
    ) -> Result<Generation, PipelineError> {
        Ok(surviving_panics(|| self.write_unguarded(plan, documents, scope, observer))?)
    }

    fn write_unguarded(
        &self,
        plan: &AnswerPlan,
        documents: &[Document],
        CacheScope { owner, ids }: CacheScope,
        observer: &mut dyn Observer,
    ) -> Result<Generation, EngineError> {
        let AnswerPlan { question, prompt_plan, .. } = plan;
        let start = plan.resumed.clone().unwrap_or_else(|| ResumePoint {
            plan: self.fingerprint_of(plan, documents),
            moves: Vec::new(),
            random: question.seed,
            retried_quotes: 0,
            stats: ReplyStats::default(),
        });
        let mut decoder = plan.decoder(&self.planner.tokenizer, documents);
        if !start.replay(&mut decoder, question.temperature) {
            return Err(EngineError::Failed("the plan was changed after it was resumed".into()));
        }
        let resumed_tokens = if start.moves.is_empty() { 0 } else { decoder.reply().tokens };
        let is_written = plan.resumed.is_some() && decoder.is_done();
        let mut prompt = prompt_plan.prompt.clone();
        prompt.tokens.extend(decoder.take_tokens());
        let frames = &self.planner.frames;
        let request = GenerationRequest {
            prompt: &prompt,
            instructions: if frames.has_examples() { frames.frame_for(question).before.len() } else { 0 },
            reply: prompt_plan.prompt.tokens.len() + plan.max_tokens + plan.max_shown - prompt.tokens.len(),
            owner,
            documents: ids,
            keep: match question.store {
                false => Keep::Nowhere,
                // Passages chosen for one question would only push whole documents off the disk.
                true if prompt_plan.tokens_read < plan.tokens_total => Keep::InMemory,
                true => Keep::OnDiskToo,
            },
        };
        let judge = self.judge.as_ref().filter(|_| question.samples > 1);
        let sampling = judge.map(|judge| Sampling { question, documents, judge });
        let guard = (!self.engine.info().has_logits).then(|| QuoteGuard::new(documents, question.constraint.is_none()));
        let mut driver = AnswerDriver::new(decoder, start, sampling, guard, observer);
        let cached_tokens = if is_written {
            driver.on_read(prompt.tokens.len());
            0
        } else if let Some(reader) = self.reader.as_ref().filter(|_| prompt_plan.mode == ReadingMode::Agent) {
            reader.run(request, &mut driver)?
        } else {
            self.engine.run(request, &mut driver)?
        };
        Ok(driver.finish(cached_tokens.min(prompt_plan.prompt.tokens.len()), resumed_tokens))
    }
}
