//! The documents and quotes that are measured, all seeded.

use ear_core::{Token, Vocabulary, is_boundary, sentences};
use ear_model::ModelTokenizer;

const QUOTES: usize = 100;
const LONGEST_QUOTE_BYTES: usize = 200;

pub struct Source {
    pub name: String,
    text: String,
    repeats: bool,
}

impl Source {
    pub fn prose(name: &str, text: String) -> Self {
        Self { name: name.into(), text, repeats: false }
    }

    /// About `tokens` long. Prose that is too short goes on with short random stretches of itself.
    pub fn of_length(&self, tokenizer: &ModelTokenizer, tokens: usize) -> String {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = if self.repeats { self.text.repeat(1000) } else { self.text.clone() };
        let bytes = text.len() * tokens / tokenizer.count(&text);
        while text.len() < bytes {
            let start = next_boundary(&self.text, random.usize(..self.text.len()));
            let stretch = &self.text[start..next_boundary(&self.text, start + 60)];
            text += if self.repeats { &self.text } else { stretch };
        }
        text.truncate(next_boundary(&text, bytes));
        text
    }
}

pub fn generated(vocabulary: &Vocabulary) -> Vec<Source> {
    let repeated = |name: &str, text: &str| Source { name: name.into(), text: text.into(), repeats: true };
    vec![
        Source::prose("random words", random_words(vocabulary)),
        repeated("one sentence repeated", "The tenant shall pay the rent on the first day of each month. "),
        repeated("one word repeated", "word "),
    ]
}

/// The vocabulary's words, the earlier ones more often, as in Zipf's law.
fn random_words(vocabulary: &Vocabulary) -> String {
    let words = vocabulary.tokens().iter().filter_map(|token| match token {
        Token::Text(bytes) => str::from_utf8(bytes).ok()?.strip_prefix(' '),
        _ => None,
    });
    let words: Vec<_> = words.filter(|word| word.len() > 1 && word.bytes().all(|c| c.is_ascii_lowercase())).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut sentence = || {
        let length = random.usize(5..35);
        let chosen: Vec<_> = (0..length).map(|_| words[(words.len() as f64).powf(random.f64()) as usize - 1]).collect();
        let text = chosen.join(" ");
        format!("{}{}. ", text[..1].to_uppercase(), &text[1..])
    };
    (0..100_000).map(|_| sentence()).collect()
}

/// Sentences from all over the text; of a long one, its start.
pub fn quotes(text: &str) -> Vec<&str> {
    let (all, mut random) = (sentences(text), fastrand::Rng::with_seed(2));
    let mut pick = || {
        let sentence = &text[all[random.usize(..all.len())].clone()];
        sentence[..next_boundary(sentence, LONGEST_QUOTE_BYTES)].trim_end()
    };
    (0..QUOTES).map(|_| pick()).collect()
}

/// A third as they are, a third with other spacing, and a third false.
pub fn claims(quotes: &[&str]) -> Vec<String> {
    let claim = |(number, quote): (usize, &&str)| match number % 3 {
        0 => (*quote).to_owned(),
        1 => quote.replace(' ', "\n").replace('，', ", "),
        _ => format!("{quote} or not"),
    };
    quotes.iter().enumerate().map(claim).collect()
}

fn next_boundary(text: &str, from: usize) -> usize {
    (from..text.len()).find(|&at| is_boundary(text, at)).unwrap_or(text.len())
}
