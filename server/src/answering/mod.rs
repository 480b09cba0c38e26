//! From a question and its documents to a verified reply. All of it blocks; none of it knows HTTP.

mod run;
mod warnings;

use std::time::Instant;

use ear_core::{QuoteIndex, Reading, ReadingLimits, ReadingMode, Tokenizer, plan_reading};

pub use run::Listener;

use crate::api::Question;
use crate::model::Model;
use crate::owner::Owner;
use crate::problem::Problem;
use crate::source::{Source, documents_of};

/// A question that fits the model, with all that can be worked out before its turn.
pub struct Prepared {
    pub sources: Vec<Source>,
    pub question: Question,
    pub owner: Owner,
    pub arrived: Instant,
    ready: Instant,
    tokens_total: usize,
    reading: Reading,
    index: Option<QuoteIndex>,
}

impl Prepared {
    pub fn new(
        model: &Model,
        owner: Owner,
        question: Question,
        mut sources: Vec<Source>,
        arrived: Instant,
    ) -> Result<Self, Problem> {
        let mut tokens_total = 0;
        for source in &mut sources {
            tokens_total += source.count_tokens(&model.tokenizer);
            if question.store {
                source.assign_id(&owner);
            }
        }
        let documents = documents_of(&sources);
        let info = model.engine.info();
        // A generous `max_tokens` is a ceiling, and must not crowd the documents out.
        let reply = question.max_tokens.min(info.longest_job().div_ceil(4));
        // What must be read whole is refused for its true cause: the context, or else the memory.
        let context = if question.reading == ReadingMode::Whole { info.context } else { info.longest_job() };
        let limits = ReadingLimits { context, reply, budget: model.read_budget };
        let frame = model.framing.frame(question.thinking);
        let reading =
            plan_reading(&model.tokenizer, frame, &documents, tokens_total, &question.text, question.reading, limits)?;
        info.check_fit(reading.prompt.tokens.len(), reading.prompt.tokens.len() + reply)?;
        let index = question
            .constraint
            .map(|unit| QuoteIndex::new(&documents, &reading.passages, unit, model.tokenizer.vocabulary()));
        Ok(Self { sources, question, owner, arrived, ready: Instant::now(), tokens_total, reading, index })
    }

    /// Of the documents that are stored, or will be with the answer.
    pub fn document_ids(&self) -> Vec<String> {
        self.sources.iter().filter_map(|source| source.id.clone()).collect()
    }

    /// The reply's budget: what was asked for, or what the context leaves.
    fn max_tokens(&self, model: &Model) -> usize {
        self.question.max_tokens.min(model.engine.info().longest_job() - self.reading.prompt.tokens.len())
    }
}
