//! A token chosen from a set, and how likely that was.

use std::sync::Arc;

use candle_core::{DType, Result, Tensor};
use rayon::prelude::*;

/// A bit for each token. A clone is cheap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenSet(pub(crate) Arc<[u32]>);

impl FromIterator<u32> for TokenSet {
    fn from_iter<I: IntoIterator<Item = u32>>(tokens: I) -> Self {
        let mut words = Vec::new();
        tokens.into_iter().for_each(|token| {
            let word = token as usize / 32;
            if word >= words.len() {
                words.resize(word + 1, 0);
            }
            words[word] |= 1 << (token % 32);
        });
        Self(words.into())
    }
}

#[derive(Clone, Debug)]
pub struct Choice {
    /// How many of the sequence's tokens came before it; at least one.
    pub after: usize,
    /// Need not be the sequence's next token.
    pub token: u32,
    /// The softmax is over these alone; None for the whole vocabulary.
    pub among: Option<TokenSet>,
}

impl Choice {
    pub fn log_probability(&self, logits: &[f32], temperature: f32) -> f32 {
        self.softmax(&mut logits.to_vec(), temperature).0
    }

    /// Turns logits into weights. Returns the token's log-probability, and the weights' total.
    fn softmax(&self, logits: &mut [f32], temperature: f32) -> (f32, f32) {
        if let Some(among) = &self.among {
            let words = among.0.iter().copied().chain(std::iter::repeat(0));
            for (logits, word) in logits.chunks_mut(32).zip(words).filter(|&(_, word)| word != u32::MAX) {
                let outside = logits.iter_mut().zip(0..).filter(|&(_, bit)| word >> bit & 1 == 0);
                outside.for_each(|(logit, _): (_, u32)| *logit = f32::NEG_INFINITY);
            }
        }
        let top = logits.iter().copied().fold(f32::MIN, f32::max);
        let (chosen, mut total) = ((logits[self.token as usize] - top) / temperature, 0.0);
        for logit in logits {
            let exponent = (*logit - top) / temperature;
            // Smaller weights would become subnormal numbers, which make products crawl.
            *logit = if exponent < -40.0 { 0.0 } else { exponent.exp() };
            total += f64::from(*logit);
        }
        (chosen - total.ln() as f32, total as f32)
    }
}

pub(super) fn score_on_host(logits: &Tensor, choices: &[&Choice], temperature: f32) -> Result<(Vec<f32>, Tensor)> {
    let mut rows: Vec<f32> = logits.to_dtype(DType::F32)?.flatten_all()?.to_vec1()?;
    let score = |(row, choice): (&mut [f32], &&Choice)| {
        let (log_probability, total) = choice.softmax(row, temperature);
        let factor = -(total * temperature).recip();
        row.iter_mut().for_each(|weight| *weight *= factor);
        row[choice.token as usize] += temperature.recip();
        log_probability
    };
    let scores = rows.par_chunks_mut(logits.dim(1)?).zip(choices).map(score).collect();
    Ok((scores, Tensor::from_vec(rows, logits.shape(), logits.device())?.to_dtype(logits.dtype())?))
}
