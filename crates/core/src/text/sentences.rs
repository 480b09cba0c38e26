//! Splits English and Chinese text into sentences.

use std::ops::Range;

use super::abbreviations::{full_stop_ends, unspaced_full_stop_ends};
use super::chars::{is_blank, is_han_or_kana, is_line_break, is_raised_digit};
use super::lines::line_break_ends;
use super::{is_boundary, trim};

/// Longer runs are split at a clause or a word, so that each can be quoted within a budget.
pub const MAX_SENTENCE_BYTES: usize = 2000;

/// The byte ranges of the sentences of `text`, in order. Together they hold all of it but the
/// blanks between them, and each starts and ends on a boundary.
pub fn sentences(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let Range { mut start, end: text_end } = trim(text, 0..text.len());
    let mut at = start;
    while let Some(skipped) = text[at..text_end].find(|c| is_terminator(c) || is_line_break(c)) {
        let mark = at + skipped;
        let end = trim(text, start..text_end - skip_ending(&text[..mark], &text[mark..text_end]).len()).end;
        let next = trim(text, end..text_end).start;
        if next == text_end {
            break;
        }
        let candidate = SentenceEnd { text, start, mark: mark.min(end), end, next };
        if candidate.ends_sentence() && is_boundary(text, end) && is_boundary(text, next) {
            push_in_parts(text, start..end, &mut found);
            start = next;
        }
        at = next;
    }
    if start < text_end {
        push_in_parts(text, start..text_end, &mut found);
    }
    found
}

fn is_terminator(c: char) -> bool {
    matches!(c, '.' | '?' | '!' | '…' | '。' | '？' | '！' | '｡' | '।' | '؟')
}

/// What follows a run of terminators, with its closing marks and citations such as `[12]` or `¹²`.
fn skip_ending<'a>(before: &str, text: &'a str) -> &'a str {
    let mut rest = text.trim_start_matches(is_terminator);
    loop {
        let after_closers = rest.trim_start_matches(|c| "\"'”’)]_*»」』）》】".contains(c) || is_raised_digit(c));
        // Chinese puts no space between a full stop and an opening quotation mark.
        if rest.starts_with('"') && after_closers.starts_with(char::is_alphabetic) && !is_in_quotation(before) {
            return rest;
        }
        let citation =
            after_closers.strip_prefix('[').map(|inner| inner.trim_start_matches(|c: char| c.is_ascii_digit()));
        match citation.and_then(|inner| inner.strip_prefix(']')) {
            Some(after_citation) => rest = after_citation,
            None => return after_closers,
        }
    }
}

/// Whether the line so far has an unclosed straight quotation mark.
fn is_in_quotation(before: &str) -> bool {
    let line = before.bytes().rev().take(MAX_SENTENCE_BYTES).take_while(|&byte| byte != b'\n');
    line.filter(|&byte| byte == b'"').count() % 2 == 1
}

/// A place where a sentence may end.
struct SentenceEnd<'a> {
    text: &'a str,
    start: usize,
    /// The closing punctuation is `mark..end`: empty at a bare line break.
    mark: usize,
    end: usize,
    next: usize,
}

impl SentenceEnd<'_> {
    fn ends_sentence(&self) -> bool {
        let body = &self.text[self.start..self.mark];
        let ending = &self.text[self.mark..self.end];
        let gap = &self.text[self.end..self.next];
        let next = &self.text[self.next..];
        let line_breaks = gap.matches(is_line_break).count() - gap.matches("\r\n").count();

        // A blank line before a small letter is a page break or double spacing.
        if line_breaks > 1 && !(ending.is_empty() && next.starts_with(char::is_lowercase)) {
            return true;
        }
        let by_punctuation = if ending.is_empty() || next.starts_with([',', ';', ':', '，', '、', '；']) {
            false
        } else if ending.contains(['。', '？', '！', '｡']) {
            true
        } else if gap.is_empty() {
            (!ending.contains('…') && body.ends_with(is_han_or_kana) && next.starts_with(is_han_or_kana))
                || (ending == "." && unspaced_full_stop_ends(body, next))
        } else if next.trim_start_matches(['(', '_', '*']).starts_with(|c: char| c.is_lowercase() || c == '.') {
            false
        } else {
            ending != "." || full_stop_ends(body, next)
        };
        by_punctuation || (line_breaks > 0 && line_break_ends(&self.text[..self.end], next))
    }
}

fn push_in_parts(text: &str, mut sentence: Range<usize>, found: &mut Vec<Range<usize>>) {
    while sentence.len() > MAX_SENTENCE_BYTES {
        let Some((head, tail)) = split_long(text, &sentence) else { break };
        found.push(head);
        sentence = tail;
    }
    found.push(sentence);
}

/// Splits at the strongest pause within the limit, or else at the first boundary beyond it.
fn split_long(text: &str, sentence: &Range<usize>) -> Option<(Range<usize>, Range<usize>)> {
    let split_at = |at: usize| {
        if !is_boundary(text, at) {
            return None;
        }
        let (head, tail) = (trim(text, sentence.start..at), trim(text, at..sentence.end));
        (!tail.is_empty() && is_boundary(text, head.end) && is_boundary(text, tail.start)).then_some((head, tail))
    };
    let earliest = text.ceil_char_boundary(sentence.start + MAX_SENTENCE_BYTES / 4);
    let limit = text.floor_char_boundary(sentence.start + MAX_SENTENCE_BYTES);
    let pauses: [fn(char) -> bool; 5] =
        [|c| matches!(c, ';' | '；'), is_line_break, |c| matches!(c, ',' | '，'), |c| c == ' ', |c| !is_blank(c)];
    let within = pauses.into_iter().find_map(|is_pause| {
        text[earliest..limit].rmatch_indices(is_pause).find_map(|(at, pause)| split_at(earliest + at + pause.len()))
    });
    within.or_else(|| (limit..sentence.end).find_map(split_at))
}
