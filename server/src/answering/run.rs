//! Runs a prepared question through the engine, the decoder and the verifier.

use std::time::Instant;

use ear_core::{Decoder, Document, DraftQuote, Event, Settings, TokenId};
use ear_engine::{Driver, Job, Keep};

use super::{Prepared, warnings};
use crate::api::{self, Answer, Evidence, Reading, ReadingMode, StreamEvent, Timings, Usage};
use crate::model::Model;
use crate::problem::Problem;
use crate::source::{QuoteChecker, documents_of};

/// Whoever waits for a reply.
pub trait Listener {
    fn is_gone(&self) -> bool;

    fn notify(&mut self, event: StreamEvent);
}

struct Run<'a> {
    decoder: Decoder<'a>,
    documents: &'a [Document<'a>],
    checker: &'a QuoteChecker<'a>,
    listener: &'a mut dyn Listener,
    evidence: Vec<Evidence>,
    prompt_tokens: usize,
    read_at: Option<Instant>,
}

impl Prepared {
    pub fn run(&self, model: &Model, listener: &mut dyn Listener) -> Result<Answer, Problem> {
        let started = Instant::now();
        let question = &self.question;
        let documents = documents_of(&self.sources);
        let checker = QuoteChecker::new(&self.sources, &documents);
        let settings = Settings {
            max_tokens: self.max_tokens(model),
            max_evidence: question.max_evidence,
            temperature: question.temperature,
            seed: question.seed,
            thinking: model.framing.frame(question.thinking).thinking,
        };
        let mut decoder = Decoder::new(&model.tokenizer, self.index.as_ref(), settings);
        let mut prompt = self.reading.prompt.clone();
        let prompt_tokens = prompt.tokens.len();
        prompt.tokens.extend(decoder.take_tokens());

        let mut run = Run {
            decoder,
            documents: &documents,
            checker: &checker,
            listener,
            evidence: Vec::new(),
            prompt_tokens,
            read_at: None,
        };
        let job = Job {
            prompt: &prompt,
            reply: prompt_tokens + settings.max_tokens - prompt.tokens.len(),
            owner: self.owner.as_str(),
            documents: &self.document_ids(),
            keep: match question.store {
                false => Keep::Nowhere,
                // Passages chosen for one question would only push whole documents off the disk.
                true if self.reading.tokens_read < self.tokens_total => Keep::InMemory,
                true => Keep::OnDiskToo,
            },
        };
        let cached_tokens = model.engine.run(job, &mut run)?;
        let finished = Instant::now();
        let read_at = run.read_at.unwrap_or(finished);
        let milliseconds = |from: Instant, to: Instant| (to - from).as_millis() as u64;

        let (draft, evidence) = (run.decoder.into_draft(), run.evidence);
        let (mode, passages) = match self.reading.mode {
            ear_core::ReadingMode::Select => (ReadingMode::Select, self.reading.passages.as_slice()),
            _ => (ReadingMode::Whole, &[][..]),
        };
        Ok(Answer {
            id: format!("ans_{}", uuid::Uuid::now_v7().simple()),
            created_at: api::timestamp(chrono::Utc::now().timestamp_millis()),
            model: model.name.clone(),
            status: draft.status(&evidence.iter().map(|quote| quote.kind.into()).collect::<Vec<_>>()).into(),
            warnings: warnings::collect(model, self, &documents, &draft.cuts),
            question: question.text.clone(),
            thinking: draft.thinking,
            analysis: draft.analysis,
            evidence,
            reasoning: draft.reasoning,
            answer: draft.answer,
            reading: Reading {
                mode,
                tokens_read: self.reading.tokens_read,
                tokens_total: self.tokens_total,
                passages: passages.iter().map(|&passage| checker.locate(passage)).collect(),
            },
            usage: Usage {
                prompt_tokens,
                cached_tokens: cached_tokens.min(prompt_tokens),
                completion_tokens: draft.tokens,
            },
            timings: Timings {
                queue_ms: milliseconds(self.ready, started),
                prefill_ms: milliseconds(started, read_at),
                decode_ms: milliseconds(read_at, finished),
                total_ms: milliseconds(self.arrived, finished),
            },
        })
    }
}

impl Driver for Run<'_> {
    fn is_cancelled(&self) -> bool {
        self.listener.is_gone()
    }

    fn on_read(&mut self, tokens: usize) {
        let tokens_total = self.prompt_tokens;
        self.listener.notify(StreamEvent::Progress { tokens_read: tokens.min(tokens_total), tokens_total });
    }

    fn next_tokens(&mut self, logits: &[f32]) -> Vec<TokenId> {
        self.read_at.get_or_insert_with(Instant::now);
        self.decoder.step(logits);
        for event in self.decoder.take_events() {
            let event = match event {
                Event::Stage(stage) => StreamEvent::Stage { stage: stage.name() },
                Event::Delta(stage, text) => StreamEvent::Delta { stage: stage.name(), text },
                Event::Quote(quote) => {
                    let evidence = match quote {
                        DraftQuote::Placed(place) => self.checker.check(place.text(self.documents), Some(place)),
                        DraftQuote::Typed(text) => self.checker.check(&text, None),
                    };
                    self.evidence.push(evidence.clone());
                    StreamEvent::Evidence(evidence)
                }
            };
            self.listener.notify(event);
        }
        if self.decoder.is_done() { Vec::new() } else { self.decoder.take_tokens() }
    }

    fn guess(&self) -> Vec<TokenId> {
        self.decoder.guess()
    }
}
