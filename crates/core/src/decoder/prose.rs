//! Text that the model writes freely, up to a closing tag.

use std::borrow::Cow;

use memchr::memmem;

use super::legal::Legal;
use crate::tags::spell_markup;
use crate::vocabulary::{TokenId, Tokenizer, begins_utf8};

/// A loop is at least this many tokens that repeat one pattern, at least `LOOP_TURNS` times.
const LOOP_TOKENS: usize = 48;
const LOOP_TURNS: usize = 3;
const LONGEST_LOOP: usize = 128;

pub struct Prose<'a> {
    tokenizer: &'a dyn Tokenizer,
    /// The closing tag, and the markup that follows it.
    closing: &'static [&'static str],
    /// The closing tag's own token, where the model has one.
    tag_token: Option<TokenId>,
    /// Whether the text must hold something before it may end.
    required: bool,
    bytes: Vec<u8>,
    tokens: Vec<TokenId>,
    /// How much of the text has been handed out as deltas.
    released: usize,
}

impl<'a> Prose<'a> {
    pub fn new(tokenizer: &'a dyn Tokenizer, closing: &'static [&'static str], required: bool) -> Self {
        let tag_token = tokenizer.vocabulary().control(closing[0]);
        Self { tokenizer, closing, tag_token, required, bytes: Vec::new(), tokens: Vec::new(), released: 0 }
    }

    pub fn legal(&self) -> Legal<'a> {
        let vocabulary = self.tokenizer.vocabulary();
        let unfinished = &self.bytes[self.whole_characters().len()..];
        let mut legal = Legal { text: Cow::Borrowed(vocabulary.character_starts()), ..Legal::default() };
        if !unfinished.is_empty() {
            let fits = |&token: &TokenId| begins_utf8(&[unfinished, vocabulary.bytes(token)].concat());
            legal.text = vocabulary.character_tails().iter().copied().filter(fits).collect();
            if !legal.text.is_empty() {
                return legal;
            }
        } else if self.required && self.whole_characters().trim().is_empty() {
            legal.banned.extend(vocabulary.token_of(b"</"));
            legal.banned.extend(vocabulary.token_of(b" </"));
            return legal;
        }
        // An untrained model ends its turn where a trained one would close the stage.
        legal.structure.extend(vocabulary.end_tokens().iter().chain(&self.tag_token));
        legal
    }

    /// Adds `token` to the text. If it closes the text, returns the tokens to write in its place.
    pub fn accept(&mut self, token: TokenId) -> Option<Vec<TokenId>> {
        let vocabulary = self.tokenizer.vocabulary();
        if Some(token) == self.tag_token || vocabulary.end_tokens().contains(&token) {
            return Some(self.closing_tokens());
        }
        let before = self.bytes.len();
        self.bytes.extend(vocabulary.bytes(token));
        self.tokens.push(token);

        let tag = self.spelled_tag()?;
        let from = before.saturating_sub(tag.len());
        let tag_start = from + memmem::find(&self.bytes[from..], tag.as_bytes())?;
        // The token may hold text before the tag and anything after it, so it is spelled anew.
        self.bytes.truncate(tag_start);
        self.bytes.extend(self.closing[0].as_bytes());
        let tokens = spell_markup(self.tokenizer, &self.bytes[before..], &self.closing[1..]);
        self.bytes.truncate(tag_start);
        Some(tokens)
    }

    pub fn closing_tokens(&self) -> Vec<TokenId> {
        spell_markup(self.tokenizer, &[], self.closing)
    }

    pub fn is_looping(&self) -> bool {
        (1..=LONGEST_LOOP).any(|period| {
            let start = self.tokens.len().checked_sub((period * LOOP_TURNS).max(LOOP_TOKENS));
            start.is_some_and(|start| self.tokens[start + period..] == self.tokens[start..self.tokens.len() - period])
        })
    }

    pub fn text(&self) -> &str {
        self.whole_characters().trim()
    }

    /// New text that is sure to stay. Until the end, what may become the closing tag is held back.
    pub fn release(&mut self, ended: bool) -> Option<String> {
        let mut text = self.whole_characters();
        if let Some(tag) = self.spelled_tag().filter(|_| !ended) {
            text = (1..tag.len()).rev().find_map(|length| text.strip_suffix(&tag[..length])).unwrap_or(text);
        }
        let delta = text.trim().get(self.released..).filter(|delta| !delta.is_empty())?.to_owned();
        self.released += delta.len();
        Some(delta)
    }

    /// The text that closes the stage. The tag's `>` is left to the decoder, since vocabularies
    /// merge it with whatever comes next.
    fn spelled_tag(&self) -> Option<&'static str> {
        self.tag_token.is_none().then(|| self.closing[0].trim_end_matches('>'))
    }

    fn whole_characters(&self) -> &str {
        self.bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }
}
