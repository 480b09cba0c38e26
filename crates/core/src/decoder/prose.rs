//! Text that the model writes freely, up to a closing tag.

use std::borrow::Cow;

use memchr::memmem;

use super::allowed::AllowedTokens;
use crate::tags::{CLOSE_QUOTE, Stage, spell_markup};
use crate::vocabulary::{TokenId, Tokenizer, begins_utf8};

/// A loop is at least this many tokens that repeat one pattern, at least `LOOP_TURNS` times.
const LOOP_TOKENS: usize = 48;
const LOOP_TURNS: usize = 3;
const LONGEST_LOOP: usize = 128;

#[derive(Clone)]
pub struct Prose<'a> {
    tokenizer: &'a dyn Tokenizer,
    /// The closing tag, and the markup that follows it.
    closing: &'static [&'static str],
    /// The closing tag's own token, where the model has one.
    tag_token: Option<TokenId>,
    /// Spellings that end the text: the closing tag without its `>`, which vocabularies merge with
    /// whatever comes next, and the tags that an untrained model skips ahead to.
    exits: Vec<&'static str>,
    /// Whether the text must hold something before it may end.
    required: bool,
    /// Where the last number ends that the model must not lengthen.
    result_end: Option<usize>,
    bytes: Vec<u8>,
    tokens: Vec<TokenId>,
    /// How much of the text has been handed out as deltas.
    released: usize,
}

impl<'a> Prose<'a> {
    /// The text of `stage`; in the evidence stage, one free quote. Once the evidence holds a `<`,
    /// the text may be speaking of it, and only its own closing tag ends it.
    pub fn new(tokenizer: &'a dyn Tokenizer, stage: Stage, quoted_angle: bool) -> Self {
        let closing = if stage == Stage::Evidence { CLOSE_QUOTE } else { stage.closing() };
        let tag_token = tokenizer.vocabulary().control(closing[0]);
        let mut exits = Vec::new();
        if tag_token.is_none() {
            exits.push(closing[0].trim_end_matches('>'));
            exits.extend(stage.skips().iter().filter(|_| !quoted_angle));
        }
        let required = matches!(stage, Stage::Evidence | Stage::Answer) || exits.len() > 1;
        let (bytes, tokens) = Default::default();
        Self { tokenizer, closing, tag_token, exits, required, result_end: None, bytes, tokens, released: 0 }
    }

    /// Text up to the end of its line, or up to a tag, which an untrained model skips ahead to.
    pub fn line(tokenizer: &'a dyn Tokenizer) -> Self {
        let (closing, exits) = (&["\n"], vec!["\n", "<"]);
        Self { closing, exits, tag_token: None, required: false, ..Self::new(tokenizer, Stage::Evidence, false) }
    }

    pub fn tokens(&self) -> usize {
        self.tokens.len()
    }

    pub fn allowed(&self) -> AllowedTokens<'a> {
        let vocabulary = self.tokenizer.vocabulary();
        let unfinished = &self.bytes[self.whole_characters().len()..];
        let mut allowed =
            AllowedTokens { text: Cow::Borrowed(vocabulary.character_starts()), ..AllowedTokens::default() };
        let since_result = self.result_end.and_then(|end| self.bytes.get(end..));
        if let Some(since) = since_result.filter(|since| since.iter().all(is_within_numbers)) {
            allowed.text.to_mut().retain(|&token| !lengthens_result(since.iter().chain(vocabulary.bytes(token))));
        } else if !unfinished.is_empty() {
            let fits = |&token: &TokenId| begins_utf8(&[unfinished, vocabulary.bytes(token)].concat());
            allowed.text = vocabulary.character_tails().iter().copied().filter(fits).collect();
            if !allowed.text.is_empty() {
                return allowed;
            }
        } else if self.required && self.whole_characters().trim().is_empty() {
            let tag_starts: &[&[u8]] =
                if self.exits.len() > 1 { &[b"</", b" </", b"<", b" <"] } else { &[b"</", b" </"] };
            allowed.banned.extend(tag_starts.iter().filter_map(|start| vocabulary.token_of(start)));
            return allowed;
        }
        // An untrained model ends its turn where a trained one would close the stage.
        allowed.structure.extend(vocabulary.end_tokens().iter().chain(&self.tag_token));
        allowed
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

        let find = |exit: &&str| {
            let from = before.saturating_sub(exit.len());
            Some(from + memmem::find(&self.bytes[from..], exit.as_bytes())?)
        };
        let tag_start = self.exits.iter().filter_map(find).min()?;
        // The token may hold text before the tag and anything after it, so it is spelled anew.
        let (tag, begun) = (self.closing[0].as_bytes(), &self.bytes[tag_start.min(before)..before]);
        let rest = [&self.bytes[before..tag_start.max(before)], tag.strip_prefix(begun).unwrap_or(tag)].concat();
        self.bytes.truncate(tag_start);
        Some(spell_markup(self.tokenizer, &rest, &self.closing[1..]))
    }

    pub fn end_result(&mut self) {
        self.result_end = Some(self.bytes.len());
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

    /// The text, unless anything is written after it: white space, or a part of a character.
    pub fn unspaced_text(&self) -> Option<&str> {
        Some(self.text()).filter(|text| self.bytes.ends_with(text.as_bytes()))
    }

    /// New text that is sure to stay. Until the end, what may become the closing tag is held back.
    pub fn release(&mut self, ended: bool) -> Option<String> {
        let mut text = self.whole_characters();
        if !ended {
            let mut beginnings = self.exits.iter().flat_map(|exit| (1..exit.len()).map(|length| &exit[..length]));
            text = beginnings.find_map(|beginning| text.strip_suffix(beginning)).unwrap_or(text);
        }
        let delta = text.trim().get(self.released..).filter(|delta| !delta.is_empty())?.to_owned();
        self.released += delta.len();
        Some(delta)
    }

    fn whole_characters(&self) -> &str {
        self.bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }
}

fn is_within_numbers(byte: &u8) -> bool {
    b"., ".contains(byte)
}

/// Whether the bytes `after` a result would read as more of it. A model that is refused "3.2" writes "3. 2", but a
/// comma and a space begin a list's next item.
fn lengthens_result<'a>(mut after: impl Iterator<Item = &'a u8> + Clone) -> bool {
    !after.clone().take(2).eq(b", ") && after.find(|byte| !is_within_numbers(byte)).is_some_and(u8::is_ascii_digit)
}
