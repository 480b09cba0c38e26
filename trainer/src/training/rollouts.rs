//! Samples groups of replies through the server's decoder, all in one batch, with each prompt read once.

use anyhow::Context;
use ear_core::{Decoder, Draft, QuoteIndex, Settings, Tokenizer};
use ear_model::{Backend, Transformer};
use rayon::prelude::*;

use super::Voice;
use super::problem::Problem;
use super::trace::{self, Pen, Trace};
use crate::recipe::Rl;

pub struct Rollout {
    pub draft: Draft,
    pub trace: Trace,
    /// At the end of each of the draft's steps: how many choices were made, and how many tokens written.
    pub step_ends: Vec<[usize; 2]>,
}

struct Writer<'a, K> {
    decoder: Decoder<'a>,
    pen: Pen<K>,
    step_ends: Vec<[usize; 2]>,
}

/// Each problem has its own seeds, one a reply, so that its replies do not depend on the others here.
pub fn sample<B: Backend>(
    model: &Transformer<B>,
    voice: &Voice,
    rl: &Rl,
    problems: &[Problem],
    seeds: &[Vec<u64>],
) -> anyhow::Result<Vec<Vec<Rollout>>> {
    let documents: Vec<_> = problems.iter().map(|problem| problem.sample.sources()).collect();
    let index_of = |(problem, documents): (&Problem, &Vec<_>)| {
        let unit = rl.constraint().filter(|_| problem.library.is_none())?;
        Some(QuoteIndex::new(documents, &problem.reading.passages, unit, voice.tokenizer.vocabulary()))
    };
    let indices: Vec<_> = problems.par_iter().zip(&documents).map(index_of).collect();
    let (frame, temperature) = (voice.framing.frame(rl.thinking), rl.temperature as f32);

    let mut instructions = Pen::new(frame.before.clone(), model.new_kv());
    trace::read(model, &mut [&mut instructions], 0)?;
    let start = |problem: &Problem| Pen::new(problem.reading.prompt.tokens.clone(), instructions.kv.clone());
    let mut starts: Vec<_> = problems.iter().map(start).collect();
    // A prompt's last token is left for the writers, who need its logits.
    trace::read(model, &mut starts.iter_mut().collect::<Vec<_>>(), 1)?;
    let mut writers = Vec::new();
    for (number, start) in starts.into_iter().enumerate() {
        for &seed in &seeds[number] {
            let (max_tokens, max_evidence, thinking) = (rl.max_tokens, rl.max_evidence, frame.thinking);
            let settings = Settings { max_tokens, max_evidence, temperature, seed, thinking };
            let mut decoder = match &problems[number].library {
                Some(library) => Decoder::in_turns(&voice.tokenizer, library, &documents[number], settings),
                None => Decoder::new(&voice.tokenizer, indices[number].as_ref(), settings),
            };
            let pen = Pen::new([start.trace.sequence.tokens.clone(), decoder.take_tokens()].concat(), start.kv.clone());
            writers.push(Writer { decoder, pen, step_ends: Vec::new() });
        }
    }

    loop {
        let mut active: Vec<_> = writers.iter_mut().filter(|writer| !writer.decoder.is_done()).collect();
        if active.is_empty() {
            break;
        }
        let logits = trace::logits(model, &mut active.iter_mut().map(|writer| &mut writer.pen).collect::<Vec<_>>())?;
        let rows = logits.par_chunks(model.config().vocabulary_size);
        active.into_par_iter().zip(rows).try_for_each(|(writer, logits)| writer.write(logits, temperature))?;
    }
    let mut rollouts = writers.into_iter().map(|Writer { decoder, pen, step_ends }| Rollout {
        draft: decoder.into_draft(),
        trace: pen.trace,
        step_ends,
    });
    Ok(problems.iter().map(|_| rollouts.by_ref().take(rl.rollouts).collect()).collect())
}

impl<K: ear_model::LayerKv> Writer<'_, K> {
    fn write(&mut self, logits: &[f32], temperature: f32) -> anyhow::Result<()> {
        // A move may write nothing, and the next one then has the same logits.
        while self.pen.unread() == 0 && !self.decoder.is_done() {
            let legal = self.decoder.legal();
            let token = self.decoder.choose(logits).context("the decoder allows no token")?;
            if legal.iter().nth(1).is_some() {
                self.pen.note_choice(token, legal.iter().collect(), logits, temperature);
            }
            self.pen.trace.sequence.tokens.extend(self.decoder.take_tokens());
            let draft = self.decoder.draft();
            self.step_ends.resize(draft.steps.len(), [self.pen.trace.scores.len(), draft.tokens]);
        }
        Ok(())
    }
}
