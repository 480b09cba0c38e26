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
    /// The sentences' keys. A space and a line break follow each that has no neighbour after it.
    keys: String,
    /// Where each one's key begins.
    sentences: Vec<(usize, Span)>,
    preferred: Vec<Span>,
}

impl SentenceFinder {
    /// `passages` are runs of sentences. Of places that fit alike, one that holds an early one of `preferred` is taken.
    pub fn new(documents: &[Document], passages: Vec<Vec<Span>>, preferred: Vec<Span>) -> Self {
        let (mut keys, mut sentences) = (String::new(), Vec::new());
        for passage in passages {
            for sentence in passage {
                sentences.push((keys.len(), sentence));
                keys.extend(folded(sentence.text(documents)).map(|(_, c)| c));
            }
            keys += " \n";
        }
        Self { keys, sentences, preferred }
    }

    /// The one text that has the words of `typed`, and how its sentence goes on after them.
    pub(crate) fn only_one<'a>(
        &self,
        documents: &[Document<'a>],
        typed: &str,
        quoted: &[Span],
    ) -> Option<(Span, &'a str)> {
        // After punctuation there is no telling how much of the source's own is written.
        let key = Some(key_of(typed)).filter(|key| key.len() >= TELLING_BYTES && typed.ends_with(is_in_key))?;
        let mut texts = self.places_of(&key).map(|(_, place)| place.text(documents));
        texts.next().filter(|&first| texts.all(|other| other == first))?;
        let (end, place) = self.places_of(&key).min_by_key(|&(_, place)| self.rank(documents, quoted, place))?;
        let (offset, last) = self.sentence_at(end - 1);
        let (written, _) = folded(last.text(documents)).nth(self.keys[offset..end].chars().count() - 1)?;
        Some((place, &last.text(documents)[written..]))
    }

    /// The sentences that have all words of `typed`, or else the one with most of its pairs of words, if that is half.
    pub(crate) fn nearest(&self, documents: &[Document], typed: &str, quoted: &[Span]) -> Option<Span> {
        let key = Some(key_of(typed) + " ").filter(|key| key != " ")?;
        let closeness = |place: Span| {
            (
                place.text(documents).contains(typed),
                Reverse((place.end - place.start, self.rank(documents, quoted, place), place)),
            )
        };
        let whole = self.places_of(&key).map(|(_, place)| place).max_by_key(|&place| closeness(place));
        whole.or_else(|| {
            let words: Vec<&str> = key.split_whitespace().collect();
            let pairs: BTreeSet<_> = words.windows(2).map(|pair| format!(" {} ", pair.join(" "))).collect();
            let mut counts: HashMap<Span, usize> = HashMap::new();
            for pair in &pairs {
                let holders = BTreeSet::from_iter(self.places_of(pair).map(|(_, place)| place));
                holders.into_iter().for_each(|place| *counts.entry(place).or_default() += 1);
            }
            let close = counts.into_iter().filter(|&(_, count)| count * 2 >= pairs.len());
            close.max_by_key(|&(place, count)| (count, closeness(place))).map(|(place, _)| place)
        })
    }

    pub fn holding(&self, part: Span) -> Option<Span> {
        self.sentences.iter().map(|&(_, sentence)| sentence).find(|sentence| sentence.holds(part))
    }

    /// For each match of `key`, where it ends among the keys, and the sentences that it touches. They are several where
    /// a file has broken one into lines.
    fn places_of(&self, key: &str) -> impl Iterator<Item = (usize, Span)> {
        self.keys.match_indices(key).map(|(at, found)| {
            let end = at + found.trim_end().len();
            (end, Span { end: self.sentence_at(end - 1).1.end, ..self.sentence_at(at).1 })
        })
    }

    /// Words that are typed again may mean the same sentence in the next document.
    fn rank(&self, documents: &[Document], quoted: &[Span], place: Span) -> (bool, usize) {
        let preference = self.preferred.iter().position(|&own| place.holds(own));
        (is_repeat(documents, quoted, place), preference.unwrap_or(usize::MAX))
    }

    fn sentence_at(&self, at: usize) -> (usize, Span) {
        self.sentences[self.sentences.partition_point(|&(offset, _)| offset <= at) - 1]
    }
}

/// Whether one of the `quoted` has the text of `place`, from the same document.
pub fn is_repeat(documents: &[Document], quoted: &[Span], place: Span) -> bool {
    quoted.iter().any(|own| own.document == place.document && own.text(documents).contains(place.text(documents)))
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
