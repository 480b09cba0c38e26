//! From a question and its documents to a verified reply. All of it blocks; none of it knows HTTP.

mod run;
mod warnings;

use std::time::Instant;

use ear_engine::{Milestone, Model, Plan, Question};

pub use run::Listener;

use crate::owner::Owner;
use crate::problem::Problem;
use crate::source::{Source, documents_of};

/// A question that fits the model, with all that can be worked out before its turn.
pub struct Prepared {
    pub sources: Vec<Source>,
    pub question: Question,
    pub owner: Owner,
    pub arrived: Instant,
    /// About the request itself; the reply repeats them.
    pub warnings: Vec<String>,
    ready: Instant,
    plan: Plan,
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
        let plan = model.plan(&question, &documents_of(&sources), tokens_total)?;
        Ok(Self { sources, question, owner, arrived, warnings: Vec::new(), ready: Instant::now(), plan })
    }

    /// Returns whether the reply will go on from the milestone, which another model's would not.
    pub fn resume(&mut self, model: &Model, milestone: &Milestone) -> bool {
        model.resume(&mut self.plan, &documents_of(&self.sources), milestone)
    }

    /// Of the documents that are stored, or will be with the answer.
    pub fn document_ids(&self) -> Vec<String> {
        self.sources.iter().filter_map(|source| source.id.clone()).collect()
    }
}
