//! The tokens that may come next, and the choice among them.

use std::borrow::Cow;

use crate::vocabulary::TokenId;

/// A set of tokens, never empty while a reply is unfinished.
#[derive(Default)]
pub struct AllowedTokens<'a> {
    pub(super) text: Cow<'a, [TokenId]>,
    /// Taken out of `text`.
    pub(super) banned: Vec<TokenId>,
    /// Tokens that stand for a tag.
    pub(super) structure: Vec<TokenId>,
}

impl AllowedTokens<'_> {
    /// Each allowed token, once.
    pub fn iter(&self) -> impl Iterator<Item = TokenId> {
        let is_plain = |token: &&TokenId| !self.banned.contains(token) && !self.structure.contains(token);
        self.text.iter().filter(is_plain).chain(&self.structure).copied()
    }

    pub fn contains(&self, token: TokenId) -> bool {
        self.structure.contains(&token) || (!self.banned.contains(&token) && self.text.contains(&token))
    }

    /// Samples among the allowed tokens alone; at temperature 0 takes the likeliest.
    pub(super) fn sample(&self, logits: &[f32], temperature: f32, random: &mut fastrand::Rng) -> Option<TokenId> {
        // `max` also turns NaN into the lowest logit.
        let logit = |token: TokenId| logits.get(token as usize).map_or(f32::MIN, |logit| logit.max(f32::MIN));
        let mut scored: Vec<(TokenId, f32)> = Vec::with_capacity(self.text.len() + self.structure.len());
        self.iter().for_each(|token| scored.push((token, logit(token))));
        let (best, top) = scored.iter().copied().reduce(|best, next| if next.1 > best.1 { next } else { best })?;
        if temperature <= 0.0 || top.is_infinite() {
            return Some(best);
        }
        scored.iter_mut().for_each(|(_, score)| *score = ((*score - top) / temperature).exp());
        let mut left = random.f64() * scored.iter().map(|&(_, weight)| f64::from(weight)).sum::<f64>();
        let drawn = scored.into_iter().find(|&(_, weight)| {
            left -= f64::from(weight);
            left < 0.0
        });
        Some(drawn.map_or(best, |(token, _)| token))
    }
}
