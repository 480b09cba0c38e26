//! Scores passages and sentences against a question with BM25.

use std::collections::HashMap;

use crate::source::{Document, Place};
use crate::text::chars::{is_extender, is_invisible, is_unspaced, is_word_char};
use crate::text::fold::plain_form;
use crate::text::sentences;

/// About a paragraph of English, or 200 Chinese characters.
const PASSAGE_BYTES: usize = 600;
/// A shorter passage, such as a heading, goes on into the next paragraph.
const PARAGRAPH_BYTES: usize = 200;
/// Below BM25's usual values: in a text this short, that a word is there says more than how often.
const K1: f32 = 0.5;
const B: f32 = 0.3;
/// Words that start with this many of the same letters half match, as "invent" and "invention" do.
const ROOT_LETTERS: usize = 5;
/// Words that ask, or only join. Some are rare in documents, and would count for much.
const FILLERS: [&str; 37] = [
    "a", "an", "and", "are", "as", "at", "be", "by", "did", "do", "does", "for", "from", "had", "has", "have", "how",
    "in", "is", "it", "many", "much", "of", "on", "that", "the", "to", "was", "were", "what", "when", "where", "which",
    "who", "whom", "whose", "why",
];

pub fn all_sentences(documents: &[Document]) -> Vec<Place> {
    let own = |(index, document): (usize, &Document)| {
        sentences(document.text).into_iter().map(move |sentence| Place::new(index, sentence))
    };
    documents.iter().enumerate().flat_map(own).collect()
}

/// The documents' `sentences` joined into runs, in order.
pub fn passages(documents: &[Document], sentences: &[Place]) -> Vec<Place> {
    let mut passages: Vec<Place> = Vec::new();
    for &sentence in sentences {
        let goes_on = |last: &Place| {
            let ends_paragraph = documents[last.document].text[last.end..sentence.start].matches('\n').count() > 1;
            sentence.end - last.start <= PASSAGE_BYTES && !(ends_paragraph && last.end - last.start >= PARAGRAPH_BYTES)
        };
        match passages.last_mut() {
            Some(last) if last.document == sentence.document && goes_on(last) => last.end = sentence.end,
            _ => passages.push(sentence),
        }
    }
    passages
}

/// Indices of the `passages` that score at least `least_share` of the best score, best first;
/// equal scores keep document order.
pub fn rank(documents: &[Document], passages: &[Place], question: &str, least_share: f32) -> Vec<usize> {
    let scores = scores(documents, passages, question);
    let least = least_share * scores.iter().copied().fold(0.0, f32::max);
    let mut order: Vec<usize> = (0..passages.len()).filter(|&index| scores[index] >= least).collect();
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    order
}

/// How well each of `passages` matches, from 0 up. A term counts for more the fewer of them hold it.
pub fn scores(documents: &[Document], passages: &[Place], question: &str) -> Vec<f32> {
    text_scores(passages.iter().map(|passage| passage.text(documents)), question)
}

pub fn text_scores<'a>(texts: impl ExactSizeIterator<Item = &'a str>, question: &str) -> Vec<f32> {
    let mut term_ids = HashMap::new();
    for_each_term(&without_fillers(question), |term| {
        let next_id = term_ids.len();
        term_ids.entry(term.to_owned()).or_insert(next_id);
    });

    // One question is asked once, so only its own terms are counted and no index is kept.
    let mut postings: Vec<Vec<(usize, f32)>> = vec![Vec::new(); term_ids.len()];
    let mut lengths = vec![0_f32; texts.len()];
    for (index, text) in texts.enumerate() {
        for_each_term(text, |term| {
            lengths[index] += 1.0;
            let Some(&id) = term_ids.get(term) else { return };
            match postings[id].last_mut() {
                Some((last, count)) if *last == index => *count += 1.0,
                _ => postings[id].push((index, 1.0)),
            }
        });
    }

    let total = lengths.len() as f32;
    let mean_length = lengths.iter().sum::<f32>() / total;
    let mut scores = vec![0_f32; lengths.len()];
    for holders in &postings {
        let held = holders.len() as f32;
        let rarity = ((total - held + 0.5) / (held + 0.5)).ln_1p();
        for &(index, count) in holders {
            scores[index] += rarity * count * (K1 + 1.0) / (count + K1 * (1.0 - B + B * lengths[index] / mean_length));
        }
    }
    scores
}

/// After the first word a capital makes a name, as in "Annex A" or "the WHO".
fn without_fillers(question: &str) -> String {
    let is_filler = |number: usize, word: &str| {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        FILLERS.iter().any(|&filler| filler == word || (number == 0 && filler.eq_ignore_ascii_case(word)))
    };
    let words = question.split_whitespace().enumerate().filter(|&(number, word)| !is_filler(number, word));
    words.map(|(_, word)| word).collect::<Vec<_>>().join(" ")
}

/// Each word in lower case without its commonest endings, and its root; in scripts without
/// spaces, each character and each pair of neighbours.
fn for_each_term(text: &str, mut visit: impl FnMut(&str)) {
    let mut word = String::new();
    let mut pair = String::new();
    for c in text.chars().filter(|&c| !is_invisible(c) && !is_extender(c)).map(plain_form).chain(['.']) {
        if is_word_char(c) {
            word.extend(c.to_lowercase());
        } else if !word.is_empty() {
            word.truncate(stem(&word).len());
            visit(&word);
            word.truncate(root(&word).len());
            // The mark keeps roots apart from words.
            word.push('*');
            visit(&word);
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

/// A number or a code matches only whole.
fn root(word: &str) -> &str {
    let cut = word.char_indices().nth(ROOT_LETTERS).filter(|_| word.chars().all(char::is_alphabetic));
    cut.map_or(word, |(end, _)| &word[..end])
}

fn stem(word: &str) -> &str {
    let stripped = |ending: &&str| word.strip_suffix(ending).filter(|stem| stem.len() >= 3 && !word.ends_with("ss"));
    ["ing", "ies", "ied", "es", "ed", "s", "e", "y"].iter().find_map(stripped).unwrap_or(word)
}
