//! Ranks passages against a question with BM25.

use std::collections::HashMap;

use crate::source::{Document, Place};
use crate::text::chars::{is_extender, is_invisible, is_unspaced, is_word_char};
use crate::text::fold::plain_form;
use crate::text::sentences;

/// About a paragraph of English, or 200 Chinese characters.
const PASSAGE_BYTES: usize = 600;
const K1: f32 = 1.2;
const B: f32 = 0.75;

/// The documents cut into runs of whole sentences, in order.
pub fn passages(documents: &[Document]) -> Vec<Place> {
    let mut passages: Vec<Place> = Vec::new();
    for (index, document) in documents.iter().enumerate() {
        for sentence in sentences(document.text) {
            match passages.last_mut() {
                Some(last) if last.document == index && sentence.end - last.start <= PASSAGE_BYTES => {
                    last.end = sentence.end
                }
                _ => passages.push(Place::new(index, sentence)),
            }
        }
    }
    passages
}

/// Indices of `passages`, best first; equal scores keep document order.
pub fn rank(documents: &[Document], passages: &[Place], question: &str) -> Vec<usize> {
    let mut term_ids = HashMap::new();
    for_each_term(question, |term| {
        let next_id = term_ids.len();
        term_ids.entry(term.to_owned()).or_insert(next_id);
    });

    // One question is asked once, so only its own terms are counted and no index is kept.
    let mut postings: Vec<Vec<(usize, f32)>> = vec![Vec::new(); term_ids.len()];
    let mut lengths = vec![0_f32; passages.len()];
    for (index, passage) in passages.iter().enumerate() {
        for_each_term(passage.text(documents), |term| {
            lengths[index] += 1.0;
            let Some(&id) = term_ids.get(term) else { return };
            match postings[id].last_mut() {
                Some((last, count)) if *last == index => *count += 1.0,
                _ => postings[id].push((index, 1.0)),
            }
        });
    }

    let total = passages.len() as f32;
    let mean_length = lengths.iter().sum::<f32>() / total;
    let mut scores = vec![0_f32; passages.len()];
    for holders in &postings {
        let held = holders.len() as f32;
        let rarity = ((total - held + 0.5) / (held + 0.5)).ln_1p();
        for &(index, count) in holders {
            scores[index] += rarity * count * (K1 + 1.0) / (count + K1 * (1.0 - B + B * lengths[index] / mean_length));
        }
    }
    let mut order: Vec<usize> = (0..passages.len()).collect();
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    order
}

/// Words in lower case without their commonest endings; in scripts without spaces, each
/// character and each pair of neighbours.
fn for_each_term(text: &str, mut visit: impl FnMut(&str)) {
    let mut word = String::new();
    let mut pair = String::new();
    for c in text.chars().filter(|&c| !is_invisible(c) && !is_extender(c)).map(plain_form).chain(['.']) {
        if is_word_char(c) {
            word.extend(c.to_lowercase());
        } else if !word.is_empty() {
            visit(stem(&word));
            word.clear();
        }
        if is_unspaced(c) {
            let previous = pair.len();
            pair.push(c);
            if previous > 0 {
                visit(&pair);
                pair.drain(..previous);
            }
            visit(&pair);
        } else if !c.is_whitespace() {
            pair.clear();
        }
    }
}

fn stem(word: &str) -> &str {
    let stripped = |ending: &&str| word.strip_suffix(ending).filter(|stem| stem.len() >= 3 && !word.ends_with("ss"));
    ["ing", "ies", "ied", "es", "ed", "s", "e", "y"].iter().find_map(stripped).unwrap_or(word)
}
