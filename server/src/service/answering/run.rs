//! Has the model write a prepared question's reply, and verifies its quotes as they come.

use std::time::Instant;

use ear_core::{Document, Event};
use ear_engine::{Milestone, Model, Observer, Plan};

use super::{Prepared, warnings};
use crate::api::{self, Answer, Evidence, Hit, Reading, ReadingMode, Status, Step, StreamEvent, Timings, Usage};
use crate::problem::Problem;
use crate::source::{QuoteChecker, documents_of};

/// Whoever waits for a reply.
pub trait Listener {
    fn is_gone(&self) -> bool;

    fn notify(&mut self, event: StreamEvent);

    /// All that was told so far can be taken up again from `milestone`.
    fn on_milestone(&mut self, _milestone: Milestone) {}
}

struct Run<'a> {
    documents: &'a [Document<'a>],
    checker: &'a QuoteChecker<'a>,
    listener: &'a mut dyn Listener,
    evidence: Vec<Evidence>,
    steps: Vec<Step>,
    prompt_tokens: usize,
}

impl Prepared {
    /// A reply of which nothing is written yet.
    pub fn outline(&self, model: &Model) -> Answer {
        let documents = documents_of(&self.sources);
        self.outline_with(model, &QuoteChecker::new(&self.sources, &documents))
    }

    fn outline_with(&self, model: &Model, checker: &QuoteChecker) -> Answer {
        let Plan { reading, tokens_total, .. } = &self.plan;
        let (mode, passages) = match reading.mode {
            ear_core::ReadingMode::Select => (ReadingMode::Select, reading.passages.as_slice()),
            ear_core::ReadingMode::Agent => (ReadingMode::Agent, &[][..]),
            _ => (ReadingMode::Whole, &[][..]),
        };
        Answer {
            id: format!("ans_{}", uuid::Uuid::now_v7().simple()),
            created_at: api::timestamp(chrono::Utc::now().timestamp_millis()),
            model: model.name.clone(),
            status: Status::Queued,
            question: self.question.text.clone(),
            document_ids: self.sources.iter().map(|source| source.id.clone()).collect(),
            thinking: String::new(),
            analysis: String::new(),
            steps: Vec::new(),
            evidence: Vec::new(),
            reasoning: String::new(),
            answer: String::new(),
            reading: Reading {
                mode,
                tokens_read: reading.tokens_read,
                tokens_total: *tokens_total,
                passages: passages.iter().map(|&passage| checker.locate(passage)).collect(),
            },
            usage: Usage { prompt_tokens: reading.prompt.tokens.len(), ..Usage::default() },
            timings: Timings::default(),
            warnings: self.warnings.clone(),
            error: None,
        }
    }

    pub fn run(&self, model: &Model, listener: &mut dyn Listener) -> Result<Answer, Problem> {
        let started = Instant::now();
        let documents = documents_of(&self.sources);
        let checker = QuoteChecker::new(&self.sources, &documents);
        let prompt_tokens = self.plan.reading.prompt.tokens.len();
        let (evidence, steps) = (Vec::new(), Vec::new());
        let mut run = Run { documents: &documents, checker: &checker, listener, evidence, steps, prompt_tokens };
        let written = model.write(&self.plan, &documents, self.owner.as_str(), &self.document_ids(), &mut run)?;
        let finished = Instant::now();
        let milliseconds = |from: Instant, to: Instant| (to - from).as_millis() as u64;

        let mut outline = self.outline_with(model, &checker);
        for place in written.draft.seen() {
            let Reading { tokens_read, tokens_total, passages, .. } = &mut outline.reading;
            *tokens_read = (*tokens_read + model.tokenizer.count(place.text(&documents))).min(*tokens_total);
            passages.push(checker.locate(place));
        }
        let warnings = warnings::collect(model, self, &documents, &outline.reading, &written);
        let (draft, evidence) = (written.draft, run.evidence);
        Ok(Answer {
            status: draft.status(&evidence.iter().map(|quote| quote.kind.into()).collect::<Vec<_>>()).into(),
            warnings,
            thinking: draft.thinking,
            analysis: draft.analysis,
            steps: run.steps,
            evidence,
            reasoning: draft.reasoning,
            answer: draft.answer,
            usage: Usage {
                prompt_tokens: prompt_tokens + draft.tokens_shown,
                cached_tokens: written.cached_tokens,
                completion_tokens: written.tokens,
                resumed_tokens: Some(written.resumed_tokens).filter(|&tokens| tokens > 0),
            },
            timings: Timings {
                queue_ms: milliseconds(self.ready, started),
                prefill_ms: milliseconds(started, written.read_at),
                decode_ms: milliseconds(written.read_at, finished),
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

    fn on_read(&mut self, tokens: usize) {
        let tokens_total = self.prompt_tokens;
        self.listener.notify(StreamEvent::Progress { tokens_read: tokens.min(tokens_total), tokens_total });
    }

    fn on_milestone(&mut self, milestone: Milestone) {
        self.listener.on_milestone(milestone);
    }

    fn on_event(&mut self, event: Event) {
        let event = match event {
            Event::Stage(stage) => StreamEvent::Stage { stage: stage.name() },
            Event::Delta(stage, text) => StreamEvent::Delta { stage: stage.name(), text },
            Event::Quote(quote) => {
                let (text, claimed) = quote.claim(self.documents);
                let evidence = self.checker.check(text, claimed);
                self.evidence.push(evidence.clone());
                StreamEvent::Evidence(evidence)
            }
            Event::Step(step) => {
                let step = located(step, self.checker);
                self.steps.push(step.clone());
                StreamEvent::Step(step)
            }
        };
        self.listener.notify(event);
    }
}

fn located(step: ear_core::Step, checker: &QuoteChecker) -> Step {
    let hit = |hit: ear_core::Hit| Hit { passage: checker.locate(hit.passage), sentence: checker.locate(hit.sentence) };
    match step {
        ear_core::Step::Search { query, hits } => Step::Search { query, hits: hits.into_iter().map(hit).collect() },
        ear_core::Step::Open(passage) => Step::Open { passage: checker.locate(passage) },
        ear_core::Step::Quote(evidence_index) => Step::Quote { evidence_index },
    }
}
