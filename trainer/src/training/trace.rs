//! Sequences that are being sampled: their traces, and the steps of the model that extend them.

use anyhow::ensure;
use ear_core::TokenId;
use ear_model::training::{Choice, TokenSet, TrainingSequence};
use ear_model::{Backend, KvCache, Segment, Transformer};

use crate::trajectory::Trace;

/// Tokens read in one step.
const CPU_CHUNK: usize = 384;
const GPU_CHUNK: usize = 8192;

/// A trace that is being written, with the KV of its start.
pub struct SequenceState<K> {
    pub trace: Trace,
    pub kv: KvCache<K>,
}

impl<K: ear_model::LayerKv> SequenceState<K> {
    /// `tokens` begin with what `kv` holds.
    pub fn new(tokens: Vec<TokenId>, kv: KvCache<K>) -> Self {
        Self { trace: Trace { sequence: TrainingSequence { tokens, choices: Vec::new() }, scores: Vec::new() }, kv }
    }

    pub fn unread(&self) -> usize {
        self.trace.sequence.tokens.len() - self.kv.tokens()
    }

    pub fn note_choice(&mut self, token: TokenId, among: TokenSet, logits: &[f32], temperature: f32) {
        let Trace { sequence, scores } = &mut self.trace;
        // Prose has one set throughout, which is then held once.
        let last = sequence.choices.last().and_then(|last| last.among.clone()).filter(|last| *last == among);
        let choice = Choice { after: sequence.tokens.len(), token, among: last.or(Some(among)) };
        scores.push(choice.log_probability(logits, temperature));
        sequence.choices.push(choice);
    }

    fn segment(&mut self, count: usize, logits: usize) -> Segment<'_, K> {
        Segment { tokens: &self.trace.sequence.tokens[self.kv.tokens()..][..count], kv: &mut self.kv, logits }
    }
}

/// Reads all but the last `kept` tokens of each sequence, in steps of a bounded size.
pub fn read<B: Backend>(
    model: &Transformer<B>,
    states: &mut [&mut SequenceState<B::Kv>],
    kept: usize,
) -> anyhow::Result<()> {
    loop {
        let (mut room, mut segments) = (chunk(model), Vec::new());
        for sequence_state in states.iter_mut() {
            let count = sequence_state.unread().saturating_sub(kept).min(room);
            room -= count;
            segments.extend((count > 0).then(|| sequence_state.segment(count, 0)));
        }
        if segments.is_empty() {
            return Ok(());
        }
        model.forward(&mut segments)?;
    }
}

/// The logits after all of each sequence's tokens, row after row. On a CPU, where a copy of a KV shares its blocks,
/// sequences that have not parted yet are worked out once.
pub fn logits<B: Backend>(
    model: &Transformer<B>,
    states: &mut [&mut SequenceState<B::Kv>],
) -> anyhow::Result<Vec<f32>> {
    let (mut leaders, mut followers, mut rows) = (Vec::<&mut SequenceState<_>>::new(), Vec::new(), Vec::new());
    let is_cpu = model.backend().device().is_cpu();
    for sequence_state in states {
        let twin = leaders
            .iter()
            .position(|leader| is_cpu && leader.trace.sequence.tokens == sequence_state.trace.sequence.tokens);
        rows.push(twin.unwrap_or(leaders.len()));
        match twin {
            Some(twin) => followers.push((sequence_state, twin)),
            None => leaders.push(sequence_state),
        }
    }
    let logits = logits_of_each(model, &mut leaders)?;
    if followers.is_empty() {
        return Ok(logits);
    }
    followers.into_iter().for_each(|(sequence_state, twin)| sequence_state.kv = leaders[twin].kv.clone());
    let width = model.config().vocabulary_size;
    Ok(rows.into_iter().map(|row| &logits[row * width..][..width]).collect::<Vec<_>>().concat())
}

fn logits_of_each<B: Backend>(
    model: &Transformer<B>,
    states: &mut [&mut SequenceState<B::Kv>],
) -> anyhow::Result<Vec<f32>> {
    read(model, states, chunk(model) / 4)?;
    let mut segments: Vec<_> =
        states.iter_mut().map(|sequence_state| sequence_state.segment(sequence_state.unread(), 1)).collect();
    let rows: Vec<f32> = model.forward(&mut segments)?.flatten_all()?.to_vec1()?;
    ensure!(rows.iter().fold(true, |all, logit| all & logit.is_finite()), "the policy's logits are not finite");
    Ok(rows)
}

fn chunk<B: Backend>(model: &Transformer<B>) -> usize {
    if model.backend().device().is_cpu() { CPU_CHUNK } else { GPU_CHUNK }
}
