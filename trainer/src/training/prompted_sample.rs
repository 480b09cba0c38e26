//! A sample as the model meets it: planned by the server's own planner.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::ensure;
use ear_core::Span;
use ear_model::training::TrainingSequence;
use ear_pipeline::{AnswerPlan, PipelineError, Prompting, Question, ReadingMode};
use rayon::prelude::*;

use super::PromptFormat;
use super::demonstration::demonstrate;
use super::sft_example::{gold_to_quote, sft_example, without_loss_on_thinking};
use crate::indexing::{Indexer, may_search};
use crate::recipe::{DataSource, Recipe};
use crate::sample::{Sample, SampleDocument};

/// Kept free for a supervised reply.
const SUPERVISED_TOKENS: usize = 256;
/// So that no budget ends a demonstration; whether it fits the model is checked after.
const UNBOUNDED: usize = 1 << 24;
/// The most selections of passages that are kept for a later draw.
const KEPT_PLANS: usize = 1 << 14;

pub struct PromptedSample {
    pub sample: Sample,
    pub plan: Arc<AnswerPlan>,
    /// The prompt with the reply that is taught, for [`Purpose::Supervised`].
    pub example: Option<TrainingSequence>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Supervised,
    Judging,
    Rollout,
}

/// Why a sample cannot serve its purpose. Unlike other errors, it does not stop a run.
pub struct LeftOut(pub anyhow::Error);

/// Plans a recipe's samples, and keeps what was costly to find.
pub struct Prompter<'a> {
    recipe: &'a Recipe,
    prompt_format: &'a PromptFormat,
    indexer: Indexer,
    plans: Mutex<HashMap<PlanKey, Arc<AnswerPlan>>>,
}

/// All that a plan depends on within a run: whether it is a rollout's, the read budget, the question, the documents.
type PlanKey = (bool, Option<usize>, String, Vec<SampleDocument>);

impl Purpose {
    /// As checkpoints have it.
    pub fn stored_name(self) -> &'static str {
        match self {
            Self::Supervised => "Lesson",
            Self::Judging => "Judging",
            Self::Rollout => "Rollout",
        }
    }
}

impl<'a> Prompter<'a> {
    pub fn new(recipe: &'a Recipe, prompt_format: &'a PromptFormat) -> Self {
        Self { recipe, prompt_format, indexer: Indexer::default(), plans: Mutex::default() }
    }

    /// Side by side, and in order.
    pub fn prompt_all(
        &self,
        samples: Vec<(Sample, &DataSource)>,
        purpose: Purpose,
    ) -> anyhow::Result<Vec<Result<PromptedSample, LeftOut>>> {
        let is_usable = |sample: &Sample| purpose == Purpose::Rollout || can_teach(sample);
        let searched = samples.par_iter().filter(|(sample, source)| {
            is_usable(sample) && self.is_searched(sample, source, &self.question(sample, source, purpose))
        });
        // Each text is one task's, and is then there for all.
        let searched = searched.flat_map_iter(|(sample, _)| &sample.documents);
        let distinct: HashMap<_, _> = searched.map(|document| (&document.text, document)).collect();
        let retriever = &self.prompt_format.planner.retriever;
        let index = |(_, document)| self.indexer.indexes(retriever, std::slice::from_ref(document)).map(drop);
        distinct.into_par_iter().try_for_each(index)?;

        let prompt = |(sample, source): (Sample, &DataSource)| {
            if !is_usable(&sample) {
                return Ok(Err(LeftOut(anyhow::anyhow!("no evidence is marked"))));
            }
            Ok(self.plan(&sample, source, purpose)?.and_then(|plan| self.check(sample, plan, purpose).map_err(LeftOut)))
        };
        samples.into_par_iter().map(prompt).collect()
    }

    /// As a client of the server would ask it.
    fn question(&self, sample: &Sample, source: &DataSource, purpose: Purpose) -> Question {
        let (rl, mut question) = (&self.recipe.rl, Question::new(&sample.question));
        question.reading = match (source.agent, source.read_budget) {
            (true, _) => ReadingMode::Agent,
            (false, Some(_)) => ReadingMode::Auto,
            (false, None) => ReadingMode::Whole,
        };
        (question.max_turns, question.thinking) = (rl.max_turns, rl.thinking);
        if purpose == Purpose::Rollout {
            question.constraint = rl.constraint();
            (question.max_tokens, question.max_evidence) = (rl.max_tokens, rl.max_evidence);
            question.temperature = rl.temperature as f32;
        } else {
            (question.constraint, question.max_evidence) = (None, UNBOUNDED);
            question.max_tokens = if source.agent { UNBOUNDED } else { SUPERVISED_TOKENS };
        }
        question
    }

    fn prompting(&self, source: &DataSource) -> Prompting {
        let read_budget = source.most_read().unwrap_or(self.prompt_format.planner.context);
        Prompting { read_budget, best_sentences: self.recipe.best_sentences, in_turns: false, stops_early: false }
    }

    fn tokens(&self, sample: &Sample) -> usize {
        self.indexer.tokens(&self.prompt_format.planner.tokenizer, &sample.documents)
    }

    fn is_searched(&self, sample: &Sample, source: &DataSource, question: &Question) -> bool {
        may_search(question, self.tokens(sample), self.prompting(source), self.prompt_format.planner.longest_request)
    }

    fn plan(
        &self,
        sample: &Sample,
        source: &DataSource,
        purpose: Purpose,
    ) -> anyhow::Result<Result<Arc<AnswerPlan>, LeftOut>> {
        let (planner, question) = (&self.prompt_format.planner, self.question(sample, source, purpose));
        let is_searched = self.is_searched(sample, source, &question);
        // Only a search makes a plan costly, and a reader in turns has made none yet.
        let is_costly = is_searched && !source.agent;
        let key = (is_costly && !source.is_reshaped()).then(|| {
            (purpose == Purpose::Rollout, source.read_budget, sample.question.clone(), sample.documents.clone())
        });
        let plans = || self.plans.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(plan) = key.as_ref().and_then(|key| plans().get(key).cloned()) {
            return Ok(Ok(plan));
        }
        let indexes = if is_searched { self.indexer.indexes(&planner.retriever, &sample.documents)? } else { vec![] };
        let plan =
            match planner.plan(&question, &sample.sources(), &indexes, self.tokens(sample), self.prompting(source)) {
                Ok(plan) => Arc::new(plan),
                Err(error @ PipelineError::Reading(_)) => return Ok(Err(LeftOut(error.into()))),
                Err(error) => return Err(error.into()),
            };
        if let Some(key) = key.filter(|_| plans().len() < KEPT_PLANS) {
            plans().insert(key, plan.clone());
        }
        Ok(Ok(plan))
    }

    fn check(&self, sample: Sample, plan: Arc<AnswerPlan>, purpose: Purpose) -> anyhow::Result<PromptedSample> {
        let (most, is_taught) = (self.recipe.rl.max_evidence, purpose == Purpose::Supervised);
        let example = if plan.prompt_plan.mode == ReadingMode::Agent {
            is_taught.then(|| demonstrate(self.prompt_format, &sample, &plan, most)).transpose()?
        } else {
            let quotes = gold_to_quote(&sample, &plan.prompt_plan.passages, &plan.best_sentences, most)?;
            is_taught.then(|| sft_example(self.prompt_format, &sample, &plan, &quotes))
        };
        let example = example.map(|example| without_loss_on_thinking(self.prompt_format, example));
        let tokens = example.as_ref().map_or(0, |example| example.tokens.len());
        ensure!(tokens <= self.prompt_format.planner.context, "its reply does not fit the model");
        Ok(PromptedSample { sample, plan, example })
    }
}

impl PromptedSample {
    pub fn prompt_tokens(&self) -> usize {
        self.plan.prompt_plan.prompt.tokens.len()
    }

    /// What the model reads, or in turns may come to.
    pub fn readable(&self) -> Vec<Span> {
        match self.plan.prompt_plan.mode {
            ReadingMode::Agent => Span::all_of(&self.sample.sources()),
            _ => self.plan.prompt_plan.passages.clone(),
        }
    }
}

pub fn can_teach(sample: &Sample) -> bool {
    !sample.is_answerable() || !sample.evidence.is_empty()
}
