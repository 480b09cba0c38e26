//! Turns text into the terms that word search matches.

use std::collections::{HashMap, HashSet};

use ear_core::chars::{is_extender, is_invisible, is_raised_digit, is_unspaced, is_word_char};
use ear_core::plain_form;
use rust_stemmers::{Algorithm, Stemmer};

/// Words that ask, or only join. Some are rare in documents, and would count for much.
const STOP_WORDS: [&str; 52] = [
    "a", "an", "and", "any", "are", "as", "at", "be", "by", "can", "did", "do", "does", "for", "from", "had", "has",
    "have", "how", "i", "if", "in", "is", "it", "many", "me", "much", "my", "of", "on", "or", "that", "the", "their",
    "there", "they", "this", "to", "was", "we", "were", "what", "when", "where", "which", "who", "whom", "whose",
    "why", "with", "you", "your",
];

/// The same in Chinese, where they are not set apart by spaces. Only those that are seldom part of another word.
const CHINESE_STOP_WORDS: [&str; 16] = [
    "为什么",
    "什么",
    "多少",
    "可以",
    "是否",
    "能否",
    "哪些",
    "哪里",
    "哪个",
    "如何",
    "怎么",
    "怎样",
    "请问",
    "谁",
    "吗",
    "呢",
];

/// A number of this length within a word is a term too, so that FY2024 and 2024 find each other, but not H1N1 and 1.
const LEAST_DIGITS_WITHIN: usize = 3;

/// A hash of the term's text, which is never needed again.
pub type Term = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    /// Holds a digit: an amount, a clause number or a code, which only an exact match finds.
    Code,
    /// One character of a script without spaces. It helps to rank, but most texts have it.
    Character,
}

/// Whether an English word in lower case only asks or joins.
pub fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.binary_search(&word).is_ok()
}

/// The terms of `texts` that say something: no stop words, and no single characters.
pub fn telling_terms<'a>(texts: impl IntoIterator<Item = &'a str>) -> HashSet<Term> {
    let (mut analyzer, mut terms) = (Analyzer::new(), HashSet::new());
    for text in texts {
        analyzer.for_each_term(text, |term, kind| _ = kind != Kind::Character && terms.insert(term));
    }
    STOP_WORDS.iter().for_each(|word| _ = terms.remove(&analyzer.stem(word)));
    terms
}

/// As a question would have it: CO₂ is CO2, and a note's number is no part of the word before it.
fn typed_form(c: char) -> char {
    match c {
        '₀'..='₉' => char::from(b'0' + (u32::from(c) - u32::from('₀')) as u8),
        _ if is_raised_digit(c) => ' ',
        _ => plain_form(c),
    }
}

/// Remembers the words that it has stemmed.
pub struct Analyzer {
    stemmer: Stemmer,
    stems: HashMap<String, Term>,
}

impl Analyzer {
    pub fn new() -> Self {
        Self { stemmer: Stemmer::create(Algorithm::English), stems: HashMap::new() }
    }

    /// Each word's stem; each code such as `14.2` or `AB-12`, whole and in its parts; and in scripts without
    /// spaces, each character and each pair of neighbours.
    pub fn for_each_term(&mut self, text: &str, mut visit: impl FnMut(Term, Kind)) {
        // The code is the words so far that single marks join, and the word is its end from `word_start`.
        let (mut code, mut word_start, mut previous) = (String::new(), 0, None);
        for c in text.chars().filter(|&c| !is_invisible(c) && !is_extender(c)).map(typed_form).chain([' ']) {
            if is_word_char(c) {
                code.extend(c.to_lowercase());
                previous = None;
                continue;
            }
            let word = &code[word_start..];
            if has_digit(word) {
                visit(hash(word), Kind::Code);
                let numbers = word.split(|c: char| !c.is_ascii_digit());
                let within = numbers.filter(|number| (LEAST_DIGITS_WITHIN..word.len()).contains(&number.len()));
                within.for_each(|number| visit(hash(number), Kind::Code));
            } else if !word.is_empty() {
                visit(self.stem(word), Kind::Word);
            }
            if !word.is_empty() && (matches!(c, '.' | '-' | '/' | '_') || (c == ',' && has_digit(word))) {
                code.push(c);
            } else if !code.is_empty() {
                let whole = code.trim_end_matches(|c| !is_word_char(c));
                if has_digit(whole) && !whole.chars().all(is_word_char) {
                    // So that 1,800 is 1800.
                    visit(hash(&whole.replace(',', "")), Kind::Code);
                }
                code.clear();
            }
            word_start = code.len();

            if is_unspaced(c) {
                visit(u64::from(c), Kind::Character);
                previous.inspect(|&previous| visit(u64::from(previous) << 32 | u64::from(c), Kind::Word));
                previous = Some(c);
            } else if !c.is_whitespace() {
                previous = None;
            }
        }
    }

    /// The distinct terms of a query. It keeps its stop words only if it has nothing else.
    pub fn query_terms(&mut self, query: &str) -> Vec<(Term, Kind)> {
        // After the first word a capital makes a name, as in "Annex A" or "the WHO".
        let is_kept = |&(number, word): &(usize, &str)| {
            let word = word.trim_matches(|c: char| !c.is_alphanumeric());
            !(is_stop_word(word) || ((number == 0 || word == "I") && is_stop_word(&word.to_lowercase())))
        };
        let kept: Vec<&str> = query.split_whitespace().enumerate().filter(is_kept).map(|(_, word)| word).collect();
        let kept = CHINESE_STOP_WORDS.iter().fold(kept.join(" "), |kept, word| kept.replace(word, "，"));
        let mut terms = Vec::new();
        self.for_each_term(&kept, |term, kind| terms.push((term, kind)));
        if terms.is_empty() {
            self.for_each_term(query, |term, kind| terms.push((term, kind)));
        }
        terms.sort_unstable_by_key(|&(term, _)| term);
        terms.dedup_by_key(|(term, _)| *term);
        terms
    }

    fn stem(&mut self, word: &str) -> Term {
        if let Some(&term) = self.stems.get(word) {
            return term;
        }
        let term = hash(&self.stemmer.stem(word));
        self.stems.insert(word.to_owned(), term);
        term
    }
}

fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}

/// FNV-1a. Terms are stored, so the hash must never change, as the standard library's may.
fn hash(text: &str) -> Term {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

#[cfg(test)]
mod tests {
    #[test]
    fn raised_and_lowered_digits_are_found_as_they_are_typed() {
        assert_eq!(super::telling_terms(["tenant¹ CO₂"]), super::telling_terms(["tenant CO2"]));
    }

    #[test]
    fn the_stop_words_are_sorted_for_their_binary_search() {
        assert!(super::STOP_WORDS.is_sorted());
    }
}
