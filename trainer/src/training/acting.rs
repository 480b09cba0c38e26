//! One turn of the model in an environment: free text up to the end of its turn, or one of the listed actions.

use ear_core::{TokenId, Tokenizer};
use ear_model::LayerKv;
use ear_model::training::TokenSet;
use fastrand::Rng;

use super::trace::SequenceState;

/// What is the same for every turn of a run.
pub struct ActionSampler<'a> {
    tokenizer: &'a dyn Tokenizer,
    /// Any text, and the end of a turn: no other marker of the chat template.
    free: (Vec<TokenId>, TokenSet),
    temperature: f32,
    max_tokens: usize,
}

impl<'a> ActionSampler<'a> {
    pub fn new(tokenizer: &'a dyn Tokenizer, temperature: f32, max_tokens: usize) -> Self {
        let vocabulary = tokenizer.vocabulary();
        let is_free = |token: &TokenId| !vocabulary.bytes(*token).is_empty() || vocabulary.end_tokens().contains(token);
        let free: Vec<_> = (0..vocabulary.tokens().len() as TokenId).filter(is_free).collect();
        Self { tokenizer, free: (free.clone(), free.into_iter().collect()), temperature, max_tokens }
    }
}

#[derive(Default)]
pub struct Act {
    written: Vec<TokenId>,
    /// The listed actions that begin so, each with its tokens. Empty if the text is free.
    listed: Vec<(String, Vec<TokenId>)>,
    pub choices: usize,
    pub is_done: bool,
    /// Whether it ended by its length.
    pub is_cut: bool,
}

impl Act {
    pub fn among(actions: Vec<String>, sampler: &ActionSampler) -> Self {
        let spelled = actions.into_iter().map(|action| (action.clone(), sampler.tokenizer.encode(&action)));
        Self { listed: spelled.collect(), ..Self::default() }
    }

    /// The token that ends the turn counts too.
    pub fn tokens(&self) -> usize {
        self.written.len() + 1
    }

    /// A listed action is sent as it was listed, whatever the tokenizer made of it.
    pub fn text(&self, sampler: &ActionSampler) -> String {
        let bytes = self.written.iter().flat_map(|&token| sampler.tokenizer.vocabulary().bytes(token)).copied();
        let typed = || String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).trim().to_owned();
        self.listed.first().map_or_else(typed, |(action, _)| action.clone())
    }

    /// Draws a token, and writes it with all that it settles. The end of the turn is left to the chat template.
    pub fn advance<K: LayerKv>(
        &mut self,
        sequence_state: &mut SequenceState<K>,
        logits: &[f32],
        sampler: &ActionSampler,
        random: &mut Rng,
    ) {
        let (at, ends) = (self.written.len(), sampler.tokenizer.vocabulary().end_tokens());
        let mut listed: Vec<_> =
            self.listed.iter().flat_map(|(_, tokens)| tokens.get(at..=at).unwrap_or(ends)).copied().collect();
        listed.sort_unstable();
        listed.dedup();
        let allowed = if listed.is_empty() { &sampler.free.0 } else { &listed };
        let token = draw(allowed, logits, sampler.temperature, random);
        if allowed.len() > 1 {
            let among = if listed.is_empty() { sampler.free.1.clone() } else { listed.into_iter().collect() };
            sequence_state.note_choice(token, among, logits, sampler.temperature);
            self.choices += 1;
        }

        let next = Some(token).filter(|token| !ends.contains(token));
        self.listed.retain(|(_, tokens)| tokens.get(at).copied() == next);
        match &self.listed[..] {
            [(_, only)] => self.written.clone_from(only),
            _ => self.written.extend(next),
        }
        sequence_state.trace.sequence.tokens.extend(&self.written[at..]);
        self.is_cut = self.listed.is_empty() && self.written.len() >= sampler.max_tokens;
        self.is_done = next.is_none() || self.listed.len() == 1 || self.is_cut;
    }
}

fn draw(allowed: &[TokenId], logits: &[f32], temperature: f32, random: &mut Rng) -> TokenId {
    let top = allowed.iter().map(|&token| logits[token as usize]).fold(f32::MIN, f32::max);
    let weight = |token: TokenId| f64::from(((logits[token as usize] - top) / temperature).exp());
    let mut left = random.f64() * allowed.iter().map(|&token| weight(token)).sum::<f64>();
    let drawn = allowed.iter().copied().find(|&token| {
        left -= weight(token);
        left < 0.0
    });
    drawn.unwrap_or(allowed[allowed.len() - 1])
}
