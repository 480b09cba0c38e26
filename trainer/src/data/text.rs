//! Finding answers in passages, and the sentences around them.

use std::collections::HashSet;
use std::ops::Range;

use ear_core::{Span, is_boundary, sentences};

use crate::sample::SampleDocument;

/// Words that say nothing of a text's subject.
const COMMON: &str = "a about after also an and are as at be because been before being between both but by can could \
    did do does during each for from had has have he her his how however i if in into is it its many may more most much \
    no not of on one only or other over she since so some such than that the their them then there these they this \
    those through to under until was we were what when where which while who whom whose why will with would you";

/// The sentences that `spans` touch, in the order of `spans`, each once. The decoder can quote exactly these.
pub fn whole_sentences(documents: &[SampleDocument], spans: &[Span]) -> Vec<Span> {
    let mut found = Vec::new();
    for spans in spans.chunk_by(|a, b| a.document == b.document) {
        let document = spans[0].document;
        let text = &documents[document].text;
        let all = sentences(text);
        for span in spans {
            // Splitters disagree on who owns a quotation mark or a bracket, and that alone must not add a sentence.
            let is_word = text[span.start..span.end].contains(char::is_alphanumeric);
            for &Range { start, end } in &all {
                let shared = text.get(start.max(span.start)..end.min(span.end)).unwrap_or_default();
                let sentence = Span { document, start, end };
                if shared.contains(|c: char| c.is_alphanumeric() || !is_word) && !found.contains(&sentence) {
                    found.push(sentence);
                }
            }
        }
    }
    found
}

/// The first place where `phrase` stands as whole words, in any letter case.
pub fn find_words(text: &str, phrase: &str) -> Option<Range<usize>> {
    let alike = |a: char, b: char| a == b || a.to_lowercase().eq(b.to_lowercase());
    text.char_indices().find_map(|(start, _)| {
        let mut rest = text[start..].chars();
        let is_here = !phrase.is_empty() && phrase.chars().all(|wanted| rest.next().is_some_and(|c| alike(c, wanted)));
        let end = text.len() - rest.as_str().len();
        (is_here && is_boundary(text, start) && is_boundary(text, end)).then_some(start..end)
    })
}

pub fn is_han(c: char) -> bool {
    matches!(c, '\u{3041}'..='\u{30FF}' | '\u{3400}'..='\u{9FFF}' | '\u{20000}'..='\u{3FFFF}')
}

pub fn is_common(word: &str) -> bool {
    static WORDS: std::sync::LazyLock<HashSet<&str>> = std::sync::LazyLock::new(|| COMMON.split(' ').collect());
    WORDS.contains(word.to_lowercase().as_str())
}

/// The words that tell a subject, in small letters; of Chinese, the pairs of characters.
pub fn terms(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() || is_han(c));
    let words = words.filter(|word| word.len() > 1 && !is_common(word)).map(str::to_lowercase);
    let pairs = text.chars().zip(text.chars().skip(1)).filter(|&(a, b)| is_han(a) && is_han(b));
    words.chain(pairs.map(|(a, b)| String::from_iter([a, b]))).collect()
}

/// How many of `wanted`, which are [`terms`], are in `text`.
pub fn shared_terms(wanted: &[String], text: &str) -> usize {
    let present: HashSet<String> = terms(text).into_iter().collect();
    wanted.iter().filter(|&term| present.contains(term)).count()
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Script {
    Latin,
    Han,
    Hangul,
    /// By its page of 256 code points.
    Other(u32),
}

impl Script {
    /// The script of most of the text's start. Latin needs a large majority, since every script borrows it.
    pub fn of(text: &str) -> Self {
        let letters = || text.chars().filter(|c| c.is_alphabetic()).take(400).map(Self::of_letter);
        let mut others: Vec<Self> = letters().filter(|&script| script != Self::Latin).collect();
        if others.len() * 4 <= letters().count() { Self::Latin } else { others.swap_remove(others.len() / 2) }
    }

    fn of_letter(letter: char) -> Self {
        match letter {
            ..'\u{370}' | '\u{1E00}'..='\u{1EFF}' | '\u{FF21}'..='\u{FF5A}' => Self::Latin,
            '\u{AC00}'..='\u{D7AF}' => Self::Hangul,
            _ if is_han(letter) => Self::Han,
            _ => Self::Other(u32::from(letter) >> 8),
        }
    }
}
