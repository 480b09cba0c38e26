//! From a question and its documents to a draft, the same way for the server and for evaluation.

mod branch;
mod guard;
mod hops;
mod milestone;
mod picking;
mod tree;
mod writer;

use std::time::Instant;

use ear_core::{
    Decoder, Document, Draft, Event, Library, QuoteIndex, QuoteUnit, Reading, ReadingLimits, ReadingMode, Settings,
    Tokenizer, TurnRules, plan_reading,
};

pub use milestone::Milestone;

use crate::{Driver, EngineError, Job, Keep, Model, surviving_panics};
use guard::QuoteGuard;
use milestone::Detours;
use tree::Sampling;
use writer::Writer;

/// Logits for each point of a sentence's BM25 score, fitted on held-out questions (see `docs/measurements.md`).
const PRIOR_WEIGHT: f32 = 2.0;
/// KV is set aside for all that a reader in turns may be shown, so that is held to this for each turn.
const SHOWN_A_TURN: usize = 1024;
/// From this many tokens on, `auto` may read in turns. That was measured to win at twice as many.
const TURNS_FROM_TOKENS: usize = 250_000;

/// The API's fields of the same names.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Question {
    pub text: String,
    /// None for free quoting.
    pub constraint: Option<QuoteUnit>,
    pub reading: ReadingMode,
    pub max_evidence: usize,
    pub max_turns: usize,
    pub max_tokens: usize,
    pub temperature: f32,
    pub seed: u64,
    pub samples: usize,
    pub thinking: bool,
    /// Whether the documents' KV may outlive the reply.
    pub store: bool,
}

impl Question {
    pub const MAX_SAMPLES: usize = 16;

    /// With the API's defaults, but a fixed seed.
    pub fn new(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            constraint: Some(QuoteUnit::Sentence),
            reading: ReadingMode::Auto,
            max_evidence: 8,
            max_turns: 12,
            max_tokens: 2048,
            temperature: 0.0,
            seed: 0,
            samples: 1,
            thinking: false,
            store: true,
        }
    }
}

/// A question that fits the model, with what will be read and what may be quoted.
pub struct Plan {
    pub reading: Reading,
    pub tokens_total: usize,
    /// The reply's budget: what was asked for, or what the context leaves.
    pub max_tokens: usize,
    /// The most tokens that a reader in turns is shown; 0 for any other.
    pub max_shown: usize,
    question: Question,
    quotable: Quotable,
    resumed: Option<Milestone>,
}

enum Quotable {
    /// What the prompt holds; None for free quoting.
    Read(Option<QuoteIndex>),
    Searched(Library),
}

/// Whoever waits for a reply. `()` only waits.
pub trait Observer {
    fn is_cancelled(&self) -> bool {
        false
    }

    /// As [`crate::Driver::on_read`].
    fn on_read(&mut self, _tokens: usize) {}

    /// Of several evidence sets, only the one that is picked is told.
    fn on_event(&mut self, _event: Event) {}

    /// Told after the events that lead to it: once the prompt is read, and after each step, quote and stage.
    /// While several evidence sets are written there is none.
    fn on_milestone(&mut self, _milestone: Milestone) {}
}

impl Observer for () {}

#[derive(Debug)]
#[non_exhaustive]
pub struct Written {
    pub draft: Draft,
    /// The draft's, and those of evidence sets that were not picked and of quotes that were taken back.
    pub tokens: usize,
    pub cached_tokens: usize,
    /// Those of the draft that a milestone spared writing again.
    pub resumed_tokens: usize,
    /// How many quotes did not verify at first, and were written again. Only the remote engine does that.
    pub retried_quotes: usize,
    /// Whether the evidence ends where it does because the next quote never verified.
    pub dropped_quote: bool,
    /// When the prompt had been read.
    pub read_at: Instant,
    /// Why the evidence was picked without the judge's scores.
    pub judge_failure: Option<EngineError>,
}

impl Model {
    /// Uses no engine time. `tokens_total` is the documents' own length in tokens.
    pub fn plan(&self, question: &Question, documents: &[Document], tokens_total: usize) -> Result<Plan, EngineError> {
        if question.samples > 1 && self.judge.is_none() {
            return Err(EngineError::NoJudge);
        }
        let info = self.engine.info();
        // A generous `max_tokens` is a ceiling, and must not crowd the documents out.
        let reply = question.max_tokens.min(info.longest_job().div_ceil(4));
        // What must be read whole is refused for its true cause: the context, or else the memory.
        let context = if question.reading == ReadingMode::Whole { info.context } else { info.longest_job() };
        let limits = ReadingLimits { context, reply, budget: self.read_budget, is_narrow: self.matches_words };
        let frame = self.framing.frame(question.thinking);
        let mode = if self.wins_in_turns(question, tokens_total) { ReadingMode::Agent } else { question.reading };
        let reading = plan_reading(&self.tokenizer, frame, documents, tokens_total, &question.text, mode, limits)?;
        let prompt_tokens = reading.prompt.tokens.len();
        info.check_fit(prompt_tokens, prompt_tokens + reply)?;
        let Question { constraint, max_turns, .. } = *question;
        let (max_shown, quotable) = if reading.mode == ReadingMode::Agent {
            let max_shown = limits.room(prompt_tokens).min(max_turns.saturating_mul(SHOWN_A_TURN));
            let prior = self.matches_words.then_some(PRIOR_WEIGHT);
            let rules = TurnRules { max_turns, max_shown, constraint, prior, is_narrow: self.matches_words };
            (max_shown, Quotable::Searched(Library::new(documents, &question.text, rules)))
        } else {
            let index = constraint.map(|unit| {
                let index = QuoteIndex::new(documents, &reading.passages, unit, self.tokenizer.vocabulary());
                if self.matches_words { index.with_prior(documents, &question.text, PRIOR_WEIGHT) } else { index }
            });
            (0, Quotable::Read(index))
        };
        let max_tokens = question.max_tokens.min(info.longest_job() - prompt_tokens - max_shown);
        Ok(Plan { reading, tokens_total, max_tokens, max_shown, question: question.clone(), quotable, resumed: None })
    }

    /// Nothing tells whether another adapter was taught to search, and on a plain question the starter does worse so.
    fn wins_in_turns(&self, question: &Question, tokens_total: usize) -> bool {
        let is_as_measured =
            self.reader.is_some() && self.matches_words && question.constraint == Some(QuoteUnit::Sentence);
        question.reading == ReadingMode::Auto
            && is_as_measured
            && tokens_total >= TURNS_FROM_TOKENS.max(self.read_budget)
            && hops::takes_hops(&question.text)
    }

    /// Blocks until the reply is done. `documents` are the plan's; `owner` and `ids` are as in a [`Job`].
    /// A plan that resumes has all of its events told again.
    pub fn write(
        &self,
        plan: &Plan,
        documents: &[Document],
        owner: &str,
        ids: &[String],
        observer: &mut dyn Observer,
    ) -> Result<Written, EngineError> {
        surviving_panics(|| self.write_unguarded(plan, documents, owner, ids, observer))
    }

    fn decoder_for<'a>(&'a self, plan: &'a Plan, documents: &'a [Document<'a>]) -> Decoder<'a> {
        let question = &plan.question;
        let settings = Settings {
            max_tokens: plan.max_tokens,
            max_evidence: question.max_evidence,
            temperature: question.temperature,
            seed: question.seed,
            thinking: self.framing.frame(question.thinking).thinking,
        };
        match &plan.quotable {
            Quotable::Read(index) => Decoder::new(&self.tokenizer, index.as_ref(), settings),
            Quotable::Searched(library) => Decoder::in_turns(&self.tokenizer, library, documents, settings),
        }
    }

    fn write_unguarded(
        &self,
        plan: &Plan,
        documents: &[Document],
        owner: &str,
        ids: &[String],
        observer: &mut dyn Observer,
    ) -> Result<Written, EngineError> {
        let Plan { question, reading, .. } = plan;
        let start = plan.resumed.clone().unwrap_or_else(|| Milestone {
            plan: self.fingerprint_of(plan, documents),
            moves: Vec::new(),
            random: question.seed,
            retried_quotes: 0,
            detours: Detours::default(),
        });
        let mut decoder = self.decoder_for(plan, documents);
        if !start.replay(&mut decoder, question.temperature) {
            return Err(EngineError::Failed("the plan was changed after it was resumed".into()));
        }
        let resumed_tokens = if start.moves.is_empty() { 0 } else { decoder.draft().tokens };
        let is_written = plan.resumed.is_some() && decoder.is_done();
        let mut prompt = reading.prompt.clone();
        prompt.tokens.extend(decoder.take_tokens());
        let job = Job {
            prompt: &prompt,
            reply: reading.prompt.tokens.len() + plan.max_tokens + plan.max_shown - prompt.tokens.len(),
            owner,
            documents: ids,
            keep: match question.store {
                false => Keep::Nowhere,
                // Passages chosen for one question would only push whole documents off the disk.
                true if reading.tokens_read < plan.tokens_total => Keep::InMemory,
                true => Keep::OnDiskToo,
            },
        };
        let judge = self.judge.as_ref().filter(|_| question.samples > 1);
        let sampling = judge.map(|judge| Sampling { question, documents, judge });
        let guard = (!self.engine.info().has_logits).then(|| QuoteGuard::new(documents, question.constraint.is_none()));
        let mut writer = Writer::new(decoder, start, sampling, guard, observer);
        let cached_tokens = if is_written {
            writer.on_read(prompt.tokens.len());
            0
        } else if let Some(reader) = self.reader.as_ref().filter(|_| reading.mode == ReadingMode::Agent) {
            reader.run(job, &mut writer)?
        } else {
            self.engine.run(job, &mut writer)?
        };
        Ok(writer.finish(cached_tokens.min(reading.prompt.tokens.len()), resumed_tokens))
    }
}
