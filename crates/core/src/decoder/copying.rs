//! One quote being written under the constraint.

use super::allowed::AllowedTokens;
use crate::quoting::{Cursor, Quoter};
use crate::vocabulary::{TokenId, Vocabulary};

#[derive(Clone, Copy)]
pub struct Copying {
    pub cursor: Cursor,
    /// A closing tag spelled as text can also be the document's own next bytes. While it is
    /// both, this holds where the quote would end and how many of the tag's tokens are written.
    maybe_closing: Option<(Cursor, usize)>,
}

pub enum Copied {
    More(Copying),
    /// The quote ends at the cursor, and this many tokens of its closing tag are written.
    Closed(Cursor, usize),
}

impl Copying {
    pub fn new(cursor: Cursor) -> Self {
        Self { cursor, maybe_closing: None }
    }

    pub fn allowed<'a>(&self, quoter: &Quoter<'a>, vocabulary: &Vocabulary, closing: &[TokenId]) -> AllowedTokens<'a> {
        let (text, banned) = quoter.tokens_after(self.cursor, vocabulary);
        let mut structure = Vec::new();
        if quoter.can_end(self.cursor) {
            structure.push(closing[0]);
            structure.extend(vocabulary.end_tokens());
        }
        if let Some((_, written)) = self.maybe_closing.filter(|(_, written)| !structure.contains(&closing[*written])) {
            structure.push(closing[written]);
        }
        AllowedTokens { text, banned, structure }
    }

    /// `token` must be allowed.
    pub fn accept(self, token: TokenId, quoter: &Quoter, vocabulary: &Vocabulary, closing: &[TokenId]) -> Copied {
        let tag_so_far = self
            .maybe_closing
            .filter(|&(_, written)| closing[written] == token)
            .or_else(|| (closing[0] == token && quoter.can_end(self.cursor)).then_some((self.cursor, 0)));
        let as_text =
            quoter.advance(self.cursor, vocabulary.bytes(token)).filter(|_| !vocabulary.end_tokens().contains(&token));
        match as_text {
            // Once the document has spelled the whole tag, it was text.
            Some(cursor) => {
                let maybe_closing = tag_so_far.map(|(end, written)| (end, written + 1));
                Copied::More(Self {
                    cursor,
                    maybe_closing: maybe_closing.filter(|&(_, written)| written < closing.len()),
                })
            }
            None => {
                let (end, written) = tag_so_far.unwrap_or((self.cursor, 0));
                Copied::Closed(end, written)
            }
        }
    }
}
