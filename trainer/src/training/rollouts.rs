//! Samples groups of replies through the server's decoder, all in one batch, with each prompt read once.

use anyhow::Context;
use ear_core::{Decoder, Reply};
use ear_model::{Backend, Transformer};
use rayon::prelude::*;

use super::PromptFormat;
use super::prompted_sample::PromptedSample;
use super::trace::{self, SequenceState};
use crate::recipe::Rl;
use crate::sample::Sample;
use crate::trajectory::{Trajectory, Turn, state_of};

pub struct Rollout {
    pub reply: Reply,
    /// A turn for each of the reply's steps, and one for its answer. It is not rewarded yet.
    pub trajectory: Trajectory,
}

struct RolloutState<'a, K> {
    sample: &'a Sample,
    decoder: Decoder<'a>,
    sequence_state: SequenceState<K>,
    /// At the end of each of the reply's steps: how many choices were made, and how many tokens written.
    step_ends: Vec<[usize; 2]>,
}

/// Each question has its own seeds, one a reply, so that its replies do not depend on the others here.
pub fn sample<B: Backend>(
    model: &Transformer<B>,
    prompt_format: &PromptFormat,
    rl: &Rl,
    batch: &[PromptedSample],
    seeds: &[Vec<u64>],
) -> anyhow::Result<Vec<Vec<Rollout>>> {
    let documents: Vec<_> = batch.iter().map(|prompted| prompted.sample.sources()).collect();
    let (planner, temperature) = (&prompt_format.planner, rl.temperature as f32);

    let mut instructions = SequenceState::new(planner.frames.frame(rl.thinking).before.clone(), model.new_kv());
    trace::read(model, &mut [&mut instructions], 0)?;
    let start = |prompted: &PromptedSample| {
        SequenceState::new(prompted.plan.prompt_plan.prompt.tokens.clone(), instructions.kv.clone())
    };
    let mut starts: Vec<_> = batch.iter().map(start).collect();
    // A prompt's last token is left for the rollouts, who need its logits.
    trace::read(model, &mut starts.iter_mut().collect::<Vec<_>>(), 1)?;
    let mut states = Vec::new();
    for (number, start) in starts.into_iter().enumerate() {
        for &seed in &seeds[number] {
            let PromptedSample { sample, plan, .. } = &batch[number];
            let mut decoder = plan.decoder(&planner.tokenizer, &documents[number]);
            decoder.set_sampling(temperature, seed);
            let sequence_state = SequenceState::new(
                [start.trace.sequence.tokens.clone(), decoder.take_tokens()].concat(),
                start.kv.clone(),
            );
            states.push(RolloutState { sample, decoder, sequence_state, step_ends: Vec::new() });
        }
    }

    loop {
        let mut active: Vec<_> = states.iter_mut().filter(|state| !state.decoder.is_done()).collect();
        if active.is_empty() {
            break;
        }
        let logits =
            trace::logits(model, &mut active.iter_mut().map(|state| &mut state.sequence_state).collect::<Vec<_>>())?;
        let rows = logits.par_chunks(model.config().vocabulary_size);
        active.into_par_iter().zip(rows).try_for_each(|(state, logits)| state.write(logits, temperature))?;
    }
    let mut rollouts = states.into_iter().map(RolloutState::finish);
    Ok(batch.iter().map(|_| rollouts.by_ref().take(rl.rollouts).collect()).collect())
}

impl<K: ear_model::LayerKv> RolloutState<'_, K> {
    fn write(&mut self, logits: &[f32], temperature: f32) -> anyhow::Result<()> {
        // A move may write nothing, and the next one then has the same logits.
        while self.sequence_state.unread() == 0 && !self.decoder.is_done() {
            let allowed = self.decoder.allowed();
            let token = self.decoder.choose(logits).context("the decoder allows no token")?;
            if allowed.iter().nth(1).is_some() {
                self.sequence_state.note_choice(token, allowed.iter().collect(), logits, temperature);
            }
            self.sequence_state.trace.sequence.tokens.extend(self.decoder.take_tokens());
            let reply = self.decoder.reply();
            self.step_ends.resize(reply.steps.len(), [self.sequence_state.trace.scores.len(), reply.tokens]);
        }
        Ok(())
    }

    fn finish(self) -> Rollout {
        let (reply, trace) = (self.decoder.into_reply(), self.sequence_state.trace);
        let actions = reply.steps.iter().map(|step| self.sample.describe(step, &reply));
        let ends = self.step_ends.into_iter().chain([[trace.scores.len(), reply.tokens]]);
        let (mut turns, mut start) = (Vec::<Turn>::new(), [0, 0]);
        for (action, end) in actions.chain([format!("Answer: {}", reply.answer)]).zip(ends) {
            // What the reader was shown follows from what it did.
            let state = state_of(&turns.last().map(|last| (last.state, &last.action)));
            turns.push(Turn::new(state, action, end[1] - start[1], end[0] - start[0]));
            start = end;
        }
        Rollout { reply, trajectory: Trajectory { trace, reward: 0.0, success: false, turns } }
    }
}
