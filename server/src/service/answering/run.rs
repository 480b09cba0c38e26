//! Has the model write a prepared question's reply, and verifies its quotes as they come.

use std::time::Instant;

use ear_core::{AgentAction, Document, Event, SearchHit, Stage};
use ear_pipeline::{AnswerPlan, AnswerType, Answerer, CacheScope, Observer, ReadingMode, ResumePoint};

use super::events::{AnswerEvent, Listener};
use super::prepared::Prepared;
use super::{checking, warnings};
use crate::error::ApiError;
use crate::service::loaded_document::texts_of;
use crate::service::quote_checker::{Locator, QuoteChecker};
use crate::store::records::{
    AnswerRecord, AnswerStatus, HitRecord, ModeRecord, QuoteRecord, ReadingRecord, StepRecord, TimingsRecord,
    UsageRecord, timestamp,
};

struct Run<'a> {
    plan: &'a AnswerPlan,
    /// Whether the answer's text waits for its check.
    holds_answer: bool,
    texts: &'a [Document<'a>],
    checker: &'a QuoteChecker<'a>,
    listener: &'a mut dyn Listener,
    evidence: Vec<QuoteRecord>,
    steps: Vec<StepRecord>,
    prompt_tokens: usize,
}

/// The reply to a question that came with nothing to read, for which the model is not asked.
pub fn without_documents(answerer: &Answerer, question: String, warnings: Vec<String>) -> AnswerRecord {
    AnswerRecord {
        id: format!("ans_{}", uuid::Uuid::now_v7().simple()),
        created_at: timestamp(chrono::Utc::now().timestamp_millis()),
        model: answerer.name.clone(),
        status: AnswerStatus::NoEvidence,
        question,
        previous: None,
        document_ids: Vec::new(),
        thinking: String::new(),
        analysis: String::new(),
        steps: Vec::new(),
        evidence: Vec::new(),
        reasoning: String::new(),
        answer: String::new(),
        check: None,
        reading: ReadingRecord {
            mode: ModeRecord::Whole,
            tokens_read: 0,
            tokens_total: 0,
            documents_searched: None,
            passages: Vec::new(),
        },
        usage: UsageRecord::default(),
        timings: TimingsRecord::default(),
        warnings,
        feedback: None,
        failure: None,
    }
}

impl Prepared {
    /// A reply of which nothing is written yet.
    pub fn outline(&self, answerer: &Answerer) -> AnswerRecord {
        self.outline_with(answerer, &Locator::new(&self.documents))
    }

    fn outline_with(&self, answerer: &Answerer, locator: &Locator) -> AnswerRecord {
        let AnswerPlan { prompt_plan, tokens_total, question, .. } = &self.plan;
        let (mode, passages) = match prompt_plan.mode {
            ReadingMode::Select => (ModeRecord::Select, prompt_plan.passages.as_slice()),
            ReadingMode::Agent => (ModeRecord::Agent, &[][..]),
            _ => (ModeRecord::Whole, &[][..]),
        };
        AnswerRecord {
            document_ids: self.documents.iter().map(|document| document.id.clone()).collect(),
            reading: ReadingRecord {
                mode,
                tokens_read: prompt_plan.tokens_read,
                tokens_total: *tokens_total,
                documents_searched: self.shortlist.as_ref().map(|shortlist| shortlist.documents_searched),
                passages: passages.iter().map(|&passage| locator.locate_without_boxes(passage)).collect(),
            },
            usage: UsageRecord { prompt_tokens: prompt_plan.prompt.tokens.len(), ..UsageRecord::default() },
            status: AnswerStatus::Queued,
            previous: question.previous.clone(),
            ..without_documents(answerer, question.text.clone(), self.warnings.clone())
        }
    }

    pub fn run(&self, answerer: &Answerer, listener: &mut dyn Listener) -> Result<AnswerRecord, ApiError> {
        let started = Instant::now();
        let texts = texts_of(&self.documents);
        let checker = QuoteChecker::new(&self.documents, &texts);
        let prompt_tokens = self.plan.prompt_plan.prompt.tokens.len();
        let (evidence, steps) = (Vec::new(), Vec::new());
        let (plan, holds_answer) =
            (&self.plan, answerer.checker.is_some() || self.plan.question.answer_type != AnswerType::Text);
        let mut run =
            Run { plan, holds_answer, texts: &texts, checker: &checker, listener, evidence, steps, prompt_tokens };
        let scope = CacheScope { owner: self.owner.as_str(), ids: &self.document_ids() };
        let generation = answerer.write(plan, &texts, scope, &mut run)?;
        let mut status =
            generation.reply.status(&run.evidence.iter().map(|quote| quote.kind.into()).collect::<Vec<_>>()).into();
        let (mut answer, mut check) = (generation.reply.answer.clone(), None);
        if status == AnswerStatus::Answered {
            let quotes: Vec<_> =
                run.evidence.iter().filter_map(|quote| Some(quote.location.as_ref()?.span())).collect();
            let found = answerer.check(plan, &texts, &generation.reply, &quotes, scope, &run)?;
            let (checked_status, record) = checking::apply(found, &mut answer, &checker);
            (status, check) = (checked_status, Some(record));
        }
        if status == AnswerStatus::NoEvidence
            && let Some(doubt) = answerer.doubt_silence(plan, &texts)?
        {
            let (checked_status, record) = checking::apply(doubt, &mut answer, &checker);
            (status, check) = (checked_status, Some(record));
        }
        if holds_answer && !answer.is_empty() {
            run.listener.notify(AnswerEvent::Delta { stage: Stage::Answer.name(), text: answer.clone() });
        }
        let finished = Instant::now();
        let milliseconds = |from: Instant, to: Instant| (to - from).as_millis() as u64;

        let mut outline = self.outline_with(answerer, &checker.locator);
        for span in generation.reply.seen() {
            let ReadingRecord { tokens_read, tokens_total, passages, .. } = &mut outline.reading;
            *tokens_read = (*tokens_read + answerer.planner.tokenizer.count(span.text(&texts))).min(*tokens_total);
            passages.push(checker.locator.locate_without_boxes(span));
        }
        let warnings = warnings::collect(answerer, self, &outline.reading, &generation);
        let (reply, evidence) = (generation.reply, run.evidence);
        Ok(AnswerRecord {
            status,
            warnings,
            thinking: reply.thinking,
            analysis: reply.analysis,
            steps: run.steps,
            evidence,
            reasoning: reply.reasoning,
            answer,
            check,
            usage: UsageRecord {
                prompt_tokens: prompt_tokens + reply.tokens_shown,
                cached_tokens: generation.cached_tokens,
                completion_tokens: generation.tokens,
                resumed_tokens: Some(generation.resumed_tokens).filter(|&tokens| tokens > 0),
            },
            timings: TimingsRecord {
                queue_ms: milliseconds(self.ready, started),
                prefill_ms: milliseconds(started, generation.read_at),
                decode_ms: milliseconds(generation.read_at, finished),
                total_ms: milliseconds(self.arrived, finished),
            },
            ..outline
        })
    }
}

impl Observer for Run<'_> {
    fn is_cancelled(&self) -> bool {
        self.listener.is_gone()
    }

    fn is_background(&self) -> bool {
        self.listener.is_background()
    }

    fn on_read(&mut self, tokens: usize) {
        let tokens_total = self.prompt_tokens;
        self.listener.notify(AnswerEvent::Progress { tokens_read: tokens.min(tokens_total), tokens_total });
    }

    fn on_resume_point(&mut self, point: ResumePoint) {
        self.listener.on_resume_point(point);
    }

    fn on_event(&mut self, event: Event) {
        let event = match event {
            Event::Stage(stage) => AnswerEvent::Stage(stage.name()),
            Event::Delta(Stage::Answer, _) if self.holds_answer => return,
            Event::Delta(stage, text) => AnswerEvent::Delta { stage: stage.name(), text },
            Event::Quote(quote) => {
                let (text, claimed) = quote.claim(self.texts);
                let context_of = |span| self.plan.table_context(self.texts, span);
                let evidence = self.checker.with_context(self.checker.check(text, claimed), context_of);
                self.evidence.push(evidence.clone());
                AnswerEvent::Evidence(evidence)
            }
            Event::AgentAction(action) => {
                let step = located(action, &self.checker.locator);
                self.steps.push(step.clone());
                AnswerEvent::Step(step)
            }
        };
        self.listener.notify(event);
    }
}

fn located(action: AgentAction, locator: &Locator) -> StepRecord {
    let hit =
        |hit: SearchHit| HitRecord { passage: locator.locate(hit.passage), sentence: locator.locate(hit.sentence) };
    match action {
        AgentAction::Search { query, hits } => StepRecord::Search { query, hits: hits.into_iter().map(hit).collect() },
        AgentAction::Open(passage) => StepRecord::Open { passage: locator.locate(passage) },
        AgentAction::Quote(evidence_index) => StepRecord::Quote { evidence_index },
    }
}
