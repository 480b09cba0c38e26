//! Makes one score of what words, vectors and the picker say. Scores are logits, on the picker's scale.

use crate::bm25::WordMatch;

/// Of a text that matches in nothing.
const FLOOR: f32 = -8.0;
const WORDS: f32 = 10.0;
const MEANING: f32 = 10.0;
/// A text with no vector is taken to match this well in meaning, for how well it matches in words.
const MEANING_PER_WORDS: f32 = 0.6;
/// Neither model can tell clause 14.2 from 14.3, so a rare code counts apart from them.
const CODES: f32 = 3.0;
/// The picker's share of the score. The rest keeps it steady on documents unlike those that it was trained on.
const PICKER: f32 = 0.5;
/// A text that shares no word with the query matches from this similarity up.
const LEAST_SIMILARITY: f32 = 0.25;

/// What is known of one text.
#[derive(Clone, Copy, Debug, Default)]
pub struct Signals {
    pub words: WordMatch,
    pub similarity: Option<f32>,
    pub picker: Option<f32>,
}

impl Signals {
    pub fn matches(&self) -> bool {
        self.words.has_word || self.similarity.is_some_and(|similarity| similarity >= LEAST_SIMILARITY)
    }

    pub fn logit(&self) -> f32 {
        let similarity = self.similarity.unwrap_or(MEANING_PER_WORDS * self.words.score);
        let unpicked = FLOOR + WORDS * self.words.score + MEANING * similarity;
        let logit = self.picker.map_or(unpicked, |picker| PICKER * picker + (1.0 - PICKER) * unpicked);
        // `max` also turns NaN into the lowest score.
        (logit + CODES * self.words.codes).max(f32::MIN)
    }
}

/// From 0 to 1. The logit is halved so that good matches do not all round to 1.
pub fn score_of(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit / 2.0).exp())
}
