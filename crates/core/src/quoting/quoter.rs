//! One reply's view of the index: the quotes that it has not given yet.

use std::borrow::Cow;
use std::collections::HashSet;

use super::index::{Cursor, QuoteIndex};
use crate::source::Span;
use crate::vocabulary::{TokenId, Vocabulary};

#[derive(Clone)]
pub(crate) struct Quoter<'a> {
    pub index: Cow<'a, QuoteIndex>,
    /// For each quote given, the cursor after each of its bytes, from none to all.
    given: Vec<Vec<Cursor>>,
    /// Beginnings that lead to nothing but quotes already given.
    spent: HashSet<Cursor>,
}

impl<'a> Quoter<'a> {
    pub fn new(index: Cow<'a, QuoteIndex>) -> Self {
        Self { index, given: Vec::new(), spent: HashSet::new() }
    }

    /// Goes on with an index that holds all of this one's text, and more.
    pub fn widen(&mut self, index: Cow<'a, QuoteIndex>) {
        let old = std::mem::replace(self, Self::new(index));
        for path in &old.given {
            if let Some(end) = self.index.advance(self.index.root(), old.index.written(path[path.len() - 1])) {
                self.give(end);
            }
        }
    }

    pub fn can_end(&self, cursor: Cursor) -> bool {
        self.given.iter().all(|path| path.last() != Some(&cursor)) && self.index.can_end(cursor)
    }

    /// Whether a new quote lies beyond `cursor`.
    pub fn can_go_on(&self, cursor: Cursor) -> bool {
        self.index.branches(cursor).any(|(_, branch)| !self.spent.contains(&branch))
    }

    /// The cursor after `bytes`, if they lead toward a new quote.
    pub fn advance(&self, cursor: Cursor, bytes: &[u8]) -> Option<Cursor> {
        self.index.advance(cursor, bytes).filter(|next| !bytes.is_empty() && !self.spent.contains(next))
    }

    /// The tokens that continue some place, and those of them that lead only to a repeat.
    pub fn tokens_after(&self, cursor: Cursor, vocabulary: &Vocabulary) -> (Cow<'a, [TokenId]>, Vec<TokenId>) {
        let tokens = match (cursor.depth, &self.index) {
            (0, &Cow::Borrowed(index)) => Cow::Borrowed(index.first_tokens()),
            _ => Cow::Owned(self.index.tokens_after(cursor, vocabulary)),
        };
        let mut repeats = Vec::new();
        for path in self.given.iter().filter(|path| path.get(cursor.depth) == Some(&cursor)) {
            let rest = &self.index.written(path[path.len() - 1])[cursor.depth..];
            let spent =
                vocabulary.prefixes(rest).filter(|(_, length)| self.spent.contains(&path[cursor.depth + length]));
            repeats.extend(spent.map(|(token, _)| token));
        }
        (tokens, repeats)
    }

    /// Records the quote that ends at `cursor`, and returns its place.
    pub fn give(&mut self, cursor: Cursor) -> Option<Span> {
        let mut path = vec![self.index.root()];
        for &byte in self.index.written(cursor) {
            path.push(self.index.advance(path[path.len() - 1], &[byte])?);
        }
        self.given.push(path.clone());
        for beginning in path.into_iter().rev() {
            if self.can_go_on(beginning) || self.can_end(beginning) {
                break;
            }
            self.spent.insert(beginning);
        }
        self.index.span(cursor)
    }
}
