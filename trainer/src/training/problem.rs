//! A sample as the model meets it.

use anyhow::ensure;
use ear_core::{Library, Reading, ReadingLimits, ReadingMode, TurnRules, plan_reading};
use ear_model::training::Sequence;

use super::Voice;
use super::demonstration::demonstrate;
use crate::recipe::{Rl, Source};
use crate::sample::Sample;

/// Kept free for a supervised reply.
const LESSON_TOKENS: usize = 256;

pub struct Problem {
    pub sample: Sample,
    pub reading: Reading,
    /// For a reader in turns: what it searches, the most tokens that it is shown, and in a lesson what it should do.
    pub library: Option<Library>,
    pub max_shown: usize,
    pub demonstration: Option<Sequence>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Purpose {
    Lesson,
    Judging,
    Rollout,
}

impl Problem {
    /// An error if the sample cannot serve `purpose`.
    pub fn pose(sample: Sample, source: &Source, purpose: Purpose, rl: &Rl, voice: &Voice) -> anyhow::Result<Self> {
        let (documents, is_rollout) = (sample.sources(), purpose == Purpose::Rollout);
        ensure!(is_rollout || can_teach(&sample), "no evidence is marked");
        let reply = if is_rollout { rl.max_tokens } else { LESSON_TOKENS };
        let budget = source.most_read().unwrap_or(usize::MAX);
        let limits = ReadingLimits { context: voice.positions, reply, budget, is_narrow: false };
        let frame = voice.framing.frame(is_rollout && rl.thinking);
        let plan =
            |total, mode| plan_reading(&voice.tokenizer, frame, &documents, total, &sample.question, mode, limits);

        if source.agent {
            // The documents' length is of no account here.
            let reading = plan(0, ReadingMode::Agent)?;
            let (max_shown, constraint) =
                (limits.room(reading.prompt.tokens.len()), rl.constraint().filter(|_| is_rollout));
            let rules = TurnRules { max_turns: rl.max_turns, max_shown, constraint, prior: None, is_narrow: false };
            let library = Library::new(&documents, &sample.question, rules);
            let demonstration =
                (purpose == Purpose::Lesson).then(|| demonstrate(voice, &sample, &reading, &library)).transpose()?;
            return Ok(Self { sample, reading, library: Some(library), max_shown, demonstration });
        }
        let total = documents.iter().map(|document| voice.tokenizer.count(document.text)).sum();
        let reading = plan(total, if source.read_budget.is_some() { ReadingMode::Auto } else { ReadingMode::Whole })?;
        let is_read = sample.evidence.iter().all(|&gold| reading.passages.iter().any(|read| read.holds(gold)));
        ensure!(is_read, "the evidence is not among the passages read");
        Ok(Self { sample, reading, library: None, max_shown: 0, demonstration: None })
    }
}

pub fn can_teach(sample: &Sample) -> bool {
    !sample.is_answerable() || !sample.evidence.is_empty()
}
