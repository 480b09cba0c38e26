//! What a model sampled, kept so that the same tokens can be scored again.

use anyhow::ensure;
use ear_core::TokenId;
use ear_model::training::{Choice, Sequence, TokenSet};
use ear_model::{Backend, KvCache, Segment, Transformer};

/// Tokens read in one step.
const CPU_CHUNK: usize = 384;
const GPU_CHUNK: usize = 8192;

pub struct Trace {
    /// All that the model read and wrote, with each choice that it had. A token that was forced or shown is none.
    pub sequence: Sequence,
    /// Each choice's log-probability, under the mask and the temperature that it was sampled with.
    pub scores: Vec<f32>,
}

/// A trace that is being written, with the KV of its start.
pub struct Pen<K> {
    pub trace: Trace,
    pub kv: KvCache<K>,
}

impl<K: ear_model::LayerKv> Pen<K> {
    /// `tokens` begin with what `kv` holds.
    pub fn new(tokens: Vec<TokenId>, kv: KvCache<K>) -> Self {
        Self { trace: Trace { sequence: Sequence { tokens, choices: Vec::new() }, scores: Vec::new() }, kv }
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

/// Reads all but the last `kept` tokens of each pen, in steps of a bounded size.
pub fn read<B: Backend>(model: &Transformer<B>, pens: &mut [&mut Pen<B::Kv>], kept: usize) -> anyhow::Result<()> {
    loop {
        let (mut room, mut segments) = (chunk(model), Vec::new());
        for pen in pens.iter_mut() {
            let count = pen.unread().saturating_sub(kept).min(room);
            room -= count;
            segments.extend((count > 0).then(|| pen.segment(count, 0)));
        }
        if segments.is_empty() {
            return Ok(());
        }
        model.forward(&mut segments)?;
    }
}

/// The logits after all of each pen's tokens, row after row. On a CPU, where a copy of a KV shares its blocks,
/// pens that have not parted yet are worked out once.
pub fn logits<B: Backend>(model: &Transformer<B>, pens: &mut [&mut Pen<B::Kv>]) -> anyhow::Result<Vec<f32>> {
    let (mut leaders, mut followers, mut rows) = (Vec::<&mut Pen<_>>::new(), Vec::new(), Vec::new());
    let is_cpu = model.backend().device().is_cpu();
    for pen in pens {
        let twin =
            leaders.iter().position(|leader| is_cpu && leader.trace.sequence.tokens == pen.trace.sequence.tokens);
        rows.push(twin.unwrap_or(leaders.len()));
        match twin {
            Some(twin) => followers.push((pen, twin)),
            None => leaders.push(pen),
        }
    }
    let logits = logits_of_each(model, &mut leaders)?;
    if followers.is_empty() {
        return Ok(logits);
    }
    followers.into_iter().for_each(|(pen, twin)| pen.kv = leaders[twin].kv.clone());
    let width = model.config().vocabulary_size;
    Ok(rows.into_iter().map(|row| &logits[row * width..][..width]).collect::<Vec<_>>().concat())
}

fn logits_of_each<B: Backend>(model: &Transformer<B>, pens: &mut [&mut Pen<B::Kv>]) -> anyhow::Result<Vec<f32>> {
    read(model, pens, chunk(model) / 4)?;
    let mut segments: Vec<_> = pens.iter_mut().map(|pen| pen.segment(pen.unread(), 1)).collect();
    let rows: Vec<f32> = model.forward(&mut segments)?.flatten_all()?.to_vec1()?;
    ensure!(rows.iter().fold(true, |all, logit| all & logit.is_finite()), "the policy's logits are not finite");
    Ok(rows)
}

fn chunk<B: Backend>(model: &Transformer<B>) -> usize {
    if model.backend().device().is_cpu() { CPU_CHUNK } else { GPU_CHUNK }
}
