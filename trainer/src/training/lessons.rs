//! The reply that the supervised stage teaches for a question.

use std::collections::HashSet;

use ear_core::{Place, sentences, spell_reply};
use ear_model::training::{Choice, Sequence};

use super::Voice;
use super::problem::Problem;
use crate::sample::Sample;

pub const KEY_WORDS: usize = 8;
const KEY_WORD_CHARACTERS: usize = 24;
/// A longer question is not said again in the reasoning.
const RESTATED_BYTES: usize = 200;
const FILLERS: [&str; 26] = [
    "a", "an", "and", "are", "as", "at", "be", "by", "did", "do", "does", "for", "from", "had", "has", "have", "in",
    "is", "it", "of", "on", "that", "the", "to", "was", "were",
];

pub fn lesson(voice: &Voice, Problem { sample, reading, demonstration, .. }: &Problem) -> Sequence {
    if let Some(turns) = demonstration {
        return turns.clone();
    }
    let (documents, texts) = (sample.sources(), prose(sample));
    let quotes: Vec<&str> = distinct_gold(sample).iter().map(|place| place.text(&documents)).collect();
    let thinking = voice.framing.frame(false).thinking;
    let reply = spell_reply(&voice.tokenizer, thinking, texts.each_ref().map(String::as_str), &quotes);
    let tokens = [&reading.prompt.tokens[..], &reply].concat();
    let choice = |after| Choice { after, token: tokens[after], among: None };
    Sequence { choices: (reading.prompt.tokens.len()..tokens.len()).map(choice).collect(), tokens }
}

/// The analysis, the reasoning and the answer.
pub fn prose(sample: &Sample) -> [String; 3] {
    let answer = sample.answers.first().map_or("", |answer| answer.trim());
    // With the question said again, a small model need not reach back over the evidence for it.
    let question = Some(sample.question.trim()).filter(|question| question.len() <= RESTATED_BYTES).unwrap_or_default();
    let reasoning = sample.reasoning.clone().unwrap_or_else(|| format!("{question} By the evidence: {answer}"));
    let analysis = format!("Look for: {}", key_words(&sample.question).take(KEY_WORDS).collect::<Vec<_>>().join(" "));
    [analysis.trim(), reasoning.trim(), answer].map(String::from)
}

/// The gold sentences, with no text twice.
pub fn distinct_gold(sample: &Sample) -> Vec<Place> {
    let (documents, mut seen) = (sample.sources(), HashSet::new());
    gold_sentences(sample).into_iter().filter(|place| seen.insert(place.text(&documents))).collect()
}

/// The evidence as the sentences that it touches, which is what the decoder can quote.
pub fn gold_sentences(sample: &Sample) -> Vec<Place> {
    let mut places = Vec::new();
    for &Place { document, start, end } in &sample.evidence {
        for at in sentences(&sample.documents[document].text).into_iter().filter(|at| at.start < end && start < at.end)
        {
            let place = Place { document, start: at.start, end: at.end };
            places.extend((!places.contains(&place)).then_some(place));
        }
    }
    places
}

pub fn key_words(question: &str) -> impl Iterator<Item = &str> {
    let words = question.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    let words = words.filter(|word| !word.is_empty() && !FILLERS.contains(&word.to_lowercase().as_str()));
    words.map(|word| word.char_indices().nth(KEY_WORD_CHARACTERS).map_or(word, |(end, _)| &word[..end]))
}
