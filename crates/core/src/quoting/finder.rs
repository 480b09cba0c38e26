//! Finds the sentence that a model means by the words that it types.
//!
//! An untrained model starts within a sentence, gives that word a capital and mends the spacing. Held to the source's
//! bytes, it would be led off into some other sentence at the first such change.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use crate::source::{Document, Span};
use crate::text::chars::{is_unspaced, is_word_char};

/// Of a key: about three words, or four Han characters. Fewer can stand in one sentence by chance.
const TELLING_BYTES: usize = 16;

pub struct SentenceFinder {
    /// Each sentence's key, followed by a space and a line break.
    keys: String,
    /// Where each one's key begins.
    sentences: Vec<(usize, Span)>,
}

impl SentenceFinder {
    /// Of `sentences` that fit alike, the first is taken.
    pub fn new(documents: &[Document], sentences: Vec<Span>) -> Self {
        let mut keys = String::new();
        let place = |sentence: Span| {
            let offset = keys.len();
            keys.extend(folded(sentence.text(documents)).map(|(_, c)| c));
            keys += " \n";
            (offset, sentence)
        };
        Self { sentences: sentences.into_iter().map(place).collect(), keys }
    }

    /// The one sentence that has the words of `typed`, and how it goes on after them.
    pub(crate) fn only_one<'a>(&self, documents: &[Document<'a>], typed: &str) -> Option<(Span, &'a str)> {
        // After punctuation there is no telling how much of the source's own is written.
        let key = Some(key_of(typed)).filter(|key| key.len() >= TELLING_BYTES && typed.ends_with(is_in_key))?;
        let mut places = self.keys.match_indices(&key).map(|(at, _)| (at, self.sentence_at(at)));
        let (at, (offset, sentence)) = places.next()?;
        let text = sentence.text(documents);
        if places.any(|(_, (_, other))| other.text(documents) != text) {
            return None;
        }
        let (end, _) = folded(text).nth(self.keys[offset..at + key.len()].chars().count() - 1)?;
        Some((sentence, &text[end..]))
    }

    /// The sentence with most of the pairs of neighbouring words in `typed`, if it has half of them.
    pub(crate) fn nearest(&self, documents: &[Document], typed: &str) -> Option<Span> {
        let key = key_of(typed);
        let words: Vec<&str> = key.split_whitespace().collect();
        let pairs: BTreeSet<_> =
            words.windows(words.len().clamp(1, 2)).map(|own| format!(" {} ", own.join(" "))).collect();
        let mut counts: HashMap<(usize, Span), usize> = HashMap::new();
        for pair in &pairs {
            let holders: BTreeSet<_> = self.keys.match_indices(pair).map(|(at, _)| self.sentence_at(at)).collect();
            holders.into_iter().for_each(|sentence| *counts.entry(sentence).or_default() += 1);
        }
        let closeness = |&((offset, sentence), count): &((usize, Span), usize)| {
            let text = sentence.text(documents);
            (count, text.contains(typed), Reverse((text.len(), offset)))
        };
        let close = counts.into_iter().filter(|&(_, count)| count * 2 >= pairs.len());
        close.max_by_key(closeness).map(|((_, sentence), _)| sentence)
    }

    pub fn holding(&self, part: Span) -> Option<Span> {
        self.sentences.iter().map(|&(_, sentence)| sentence).find(|sentence| sentence.holds(part))
    }

    fn sentence_at(&self, at: usize) -> (usize, Span) {
        self.sentences[self.sentences.partition_point(|&(offset, _)| offset <= at) - 1]
    }
}

/// A row may be copied from the prompt's best matches, where each cell stands after its column's name.
fn key_of(typed: &str) -> String {
    let (first, cells) = typed.split_once('|').unwrap_or((typed, ""));
    let values = cells.split('|').map(|cell| cell.rsplit(": ").next().unwrap_or(cell));
    [first].into_iter().chain(values).flat_map(folded).map(|(_, c)| c).collect()
}

fn is_in_key(c: char) -> bool {
    is_word_char(c) || is_unspaced(c)
}

/// The key of `text`: its words in small letters, each after a space. With each character, where its source ends.
fn folded(text: &str) -> impl Iterator<Item = (usize, char)> {
    text.char_indices().filter(|&(_, c)| is_in_key(c)).flat_map(|(at, c)| {
        let space = (is_unspaced(c) || !text[..at].ends_with(is_word_char)).then_some(' ');
        space.into_iter().chain(c.to_lowercase()).map(move |folded| (at + c.len_utf8(), folded))
    })
}
