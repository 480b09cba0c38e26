//! Cuts a document into pieces no longer than a passage, and tells from their form what each is:
//! a heading, a table's row, or prose.

use std::ops::Range;

use ear_core::cells::{cells, is_figure};
use ear_core::chars::{is_han_or_kana, is_line_break};
use ear_core::{is_blank, is_boundary};

use crate::terms::is_stop_word;

const HEADING_BYTES: usize = 100;
const HEADING_WORDS: usize = 12;
/// Cells that only wide gaps part are a row up to this mean length; beyond it they are justified prose.
const CELL_BYTES: usize = 30;
const ENDS_OF_PROSE: [char; 12] = ['.', '?', '!', ':', ';', ',', '。', '？', '！', '：', '；', '，'];
/// Few headings have one of these verbs, and most statements that are typed without a full stop do.
const FINITE_VERBS: [&str; 14] =
    ["are", "can", "cannot", "has", "have", "is", "may", "must", "shall", "should", "was", "were", "will", "won't"];
const CHINESE_FINITE_VERBS: [&str; 5] = ["不得", "应当", "必须", "可以", "禁止"];
/// Such a clause names a topic: "How data is used".
const QUESTION_WORDS: [&str; 6] = ["how", "what", "when", "where", "who", "why"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// On a line of its own.
    Heading,
    /// Begins its clause's line, as "12.3 Governing Law." does.
    ClauseHeading,
    Row,
    Prose,
}

/// What stands before a piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    Space,
    Line,
    Paragraph,
}

/// A sentence, a row, or a part of a long one.
#[derive(Clone, Debug)]
pub struct Piece {
    pub range: Range<usize>,
    pub role: Role,
    pub gap: Gap,
}

/// In order; together they hold all of the `sentences` but some blanks.
pub fn pieces(text: &str, sentences: &[Range<usize>], most_bytes: usize) -> Vec<Piece> {
    let mut ranges = Vec::with_capacity(sentences.len());
    for sentence in sentences {
        for part in split_at_rows(text, sentence.clone()) {
            push_in_parts(text, part, most_bytes, &mut ranges);
        }
    }
    let gap_before = |index: usize| match (index.checked_sub(1), ranges.get(index)) {
        (Some(last), Some(range)) => gap_of(&text[ranges[last].end..range.start]),
        _ => Gap::Paragraph,
    };
    let mut pieces: Vec<Piece> = Vec::with_capacity(ranges.len());
    for (index, range) in ranges.iter().enumerate() {
        let (own, gap, gap_after) = (&text[range.clone()], gap_before(index), gap_before(index + 1));
        let last = pieces.last();
        let follows_an_end = gap == Gap::Paragraph
            || last.is_some_and(|last| last.role != Role::Prose || text[last.range.clone()].ends_with(ENDS_OF_PROSE));
        let role = if is_row(own) || (gap == Gap::Space && last.is_some_and(|last| last.role == Role::Row)) {
            Role::Row
        } else if gap == Gap::Space || index + 1 == ranges.len() || !is_short_name(own) {
            Role::Prose
        } else if gap_after > Gap::Space && (own.starts_with('#') || (follows_an_end && !own.ends_with(ENDS_OF_PROSE)))
        {
            Role::Heading
        } else if is_in_title_case(own) && own.ends_with(['.', ':']) {
            Role::ClauseHeading
        } else {
            Role::Prose
        };
        pieces.push(Piece { range: range.clone(), role, gap });
    }
    pieces
}

fn is_row(line: &str) -> bool {
    if line.contains(is_line_break) {
        return false;
    }
    line.contains(" | ")
        || (line.contains('\t') && cells(line).count() > 2)
        || (cells(line).skip(1).any(is_figure) && line.len() <= CELL_BYTES * (cells(line).count() + 2))
}

/// Rows end with no full stop, so one sentence may hold many.
fn split_at_rows(text: &str, sentence: Range<usize>) -> Vec<Range<usize>> {
    let (mut parts, mut start, mut at) = (Vec::new(), sentence.start, sentence.start);
    for line in text[sentence.clone()].split_inclusive('\n') {
        if line.len() < sentence.len() && is_row(line.trim()) {
            parts.extend([start..at, at..at + line.len()]);
            start = at + line.len();
        }
        at += line.len();
    }
    parts.push(start..sentence.end);
    parts.into_iter().map(|part| trimmed(text, part)).filter(|part| !part.is_empty()).collect()
}

/// Splits at the strongest pause near an even share, so that no part is a scrap.
fn push_in_parts(text: &str, mut rest: Range<usize>, most_bytes: usize, parts: &mut Vec<Range<usize>>) {
    while rest.len() > most_bytes {
        let share = rest.len() / rest.len().div_ceil(most_bytes);
        let from = text.ceil_char_boundary(rest.start + share * 2 / 3);
        let to = text.floor_char_boundary(rest.start + most_bytes.min(share * 4 / 3));
        let pauses: [fn(char) -> bool; 4] =
            [|c| matches!(c, ';' | '；'), |c| matches!(c, ',' | '，' | '、'), char::is_whitespace, |_| true];
        let after = |pause| {
            let mut ends = text[from..to].rmatch_indices(pause).map(|(at, mark): (_, &str)| from + at + mark.len());
            ends.find(|&end| is_boundary(text, end))
        };
        let end = pauses.into_iter().find_map(after).unwrap_or(to);
        parts.push(trimmed(text, rest.start..end));
        rest = trimmed(text, end..rest.end);
    }
    parts.push(rest);
}

fn trimmed(text: &str, range: Range<usize>) -> Range<usize> {
    let end = range.start + text[range.clone()].trim_end_matches(is_blank).len();
    end - text[range.start..end].trim_start_matches(is_blank).len()..end
}

/// Text that has lost its line breaks often keeps a run of spaces for them.
fn gap_of(blanks: &str) -> Gap {
    match blanks.matches(is_line_break).count() - blanks.matches("\r\n").count() {
        0 if blanks.len() < 3 => Gap::Space,
        0 | 1 if !blanks.contains('\u{C}') => Gap::Line,
        _ => Gap::Paragraph,
    }
}

fn is_short_name(text: &str) -> bool {
    text.len() <= HEADING_BYTES
        && text.split_whitespace().count() <= HEADING_WORDS
        && !text.starts_with(['-', '*', '•'])
        && !is_labelled_value(text)
        && !is_statement(text)
        && text.chars().find(|c| c.is_alphabetic()).is_some_and(|c| c.is_uppercase() || is_han_or_kana(c))
}

/// By a finite verb, or by an amount with its unit: "Rent 900 euros".
fn is_statement(text: &str) -> bool {
    let words: Vec<&str> = text.split_whitespace().collect();
    let Some((first, rest)) = words.split_first() else { return false };
    let is_topic = text.starts_with('#') || QUESTION_WORDS.iter().any(|own| own.eq_ignore_ascii_case(first));
    let has_verb = rest.iter().any(|word| FINITE_VERBS.contains(word))
        || CHINESE_FINITE_VERBS.iter().any(|verb| text.contains(verb));
    let is_unit = |word: &str| word.starts_with(char::is_lowercase) && !is_stop_word(word);
    let has_amount = rest.windows(2).any(|pair| is_figure(pair[0]) && is_unit(pair[1]))
        || text.split('元').rev().skip(1).any(|before| before.ends_with(char::is_numeric));
    !is_topic && (has_verb || has_amount)
}

/// Such as "Date: 3 May 2024", but not "Article 5: Payment" or "Results: An Overview".
fn is_labelled_value(text: &str) -> bool {
    let has_digit = |text: &str| text.contains(|c: char| c.is_ascii_digit());
    text.split_once([':', '：']).is_some_and(|(label, value)| !has_digit(label) && has_digit(value))
}

/// Only short words, such as "of" and "with", start with a small letter.
fn is_in_title_case(text: &str) -> bool {
    let words = || text.split_whitespace();
    text.contains(char::is_uppercase)
        && words().all(|word| !word.starts_with(char::is_lowercase) || word.len() <= 4)
        && words().filter(|word| word.starts_with(char::is_lowercase)).count() * 3 <= words().count()
        && !words().next_back().is_some_and(|word| word.starts_with(char::is_lowercase))
}
