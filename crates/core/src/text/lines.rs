//! Whether a line break ends a sentence or only wraps it.
//!
//! In doubt it wraps: two sentences joined are a long quote, but half a sentence can mislead.

use super::cells::is_row_of_figures;
use super::chars::{is_han_or_kana, is_line_break};

/// No text is wrapped at more columns than this, so no rule looks further along a line.
const WIDEST_WRAP: usize = 200;
const WIDEST_HEADING: usize = 32;

/// A line that ends on one of these goes on.
const CONNECTIVES: &[&str] = &[
    "a", "an", "and", "are", "as", "at", "be", "by", "for", "from", "in", "is", "not", "of", "on", "or", "than",
    "that", "the", "to", "under", "was", "were", "with",
];

/// `before` ends with the last visible character of a line; `after` starts with the first of the next.
pub fn line_break_ends(before: &str, after: &str) -> bool {
    let nearby = &before[before.floor_char_boundary(before.len().saturating_sub(WIDEST_WRAP * 4))..];
    let line = nearby.rsplit(is_line_break).next().unwrap_or_default().trim_start();
    let next = after[..after.floor_char_boundary(WIDEST_WRAP * 4)].split(is_line_break).next().unwrap_or_default();

    let last_word = line.rsplit(' ').next().unwrap_or_default();
    let goes_on = line.ends_with([',', '，', '、']) || CONNECTIVES.contains(&last_word);
    let width = columns(line);
    let first_word = next.split(|c| c == ' ' || is_han_or_kana(c)).next().unwrap_or_default();
    let is_short = (width + columns(first_word)) * 5 < columns(next).min(80) * 3;

    if opens_item(next) {
        let ends_item = ["; and", "; or", ";", "；", ":", "：", "."].iter().any(|end| line.ends_with(end));
        if ends_item || (!goes_on && (is_short || opens_item(line) || !next.starts_with('('))) {
            return true;
        }
    }
    if line.starts_with('#') || (is_row(line) && is_row(next)) {
        return true;
    }
    if goes_on || next.starts_with(char::is_lowercase) {
        return false;
    }
    let is_heading = width <= WIDEST_HEADING && (opens_item(line) || is_title_case(line));
    let is_at_row = || is_row_of_figures(line) || is_row_of_figures(next);
    is_short || is_heading || width > WIDEST_WRAP || line.ends_with('；') || is_at_row()
}

fn columns(line: &str) -> usize {
    line.chars().map(|c| if c >= '\u{2E80}' { 2 } else { 1 }).sum()
}

fn is_title_case(line: &str) -> bool {
    line.starts_with(char::is_uppercase)
        && !line.ends_with('.')
        && line.split(' ').all(|word| !word.starts_with(char::is_lowercase) || CONNECTIVES.contains(&word))
}

/// A table's row, or a form's `Label: value`.
fn is_row(line: &str) -> bool {
    let has_label = line.split_once([':', '：']).is_some_and(|(label, value)| {
        columns(label) <= 24
            && label.split(' ').count() <= 3
            && !label.starts_with(char::is_lowercase)
            && !value.is_empty()
    });
    has_label
        || line.contains(['\t', '|'])
        || line.split(',').skip(1).filter(|cell| !cell.starts_with([' ', '0'])).count() > 1
}

/// Whether the line starts with a bullet, a heading mark or a clause number.
fn opens_item(line: &str) -> bool {
    let is_numeral = |c: char| c.is_ascii_digit() || "一二三四五六七八九十百千零〇".contains(c);
    let numbered = |text: &str, ends: &str| {
        let rest = text.trim_start_matches(is_numeral);
        rest.len() < text.len() && rest.starts_with(|c| ends.contains(c))
    };
    if line.starts_with(['•', '●', '▪', '◦', '#'])
        || numbered(line, "、")
        || line.strip_prefix('第').is_some_and(|rest| numbered(rest, "条章节款回"))
        || line.strip_prefix('（').is_some_and(|rest| numbered(rest, "）"))
    {
        return true;
    }

    let (marker, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
    if let Some(label) = marker.strip_suffix(')') {
        let label = label.trim_start_matches('(');
        return matches!(label.len(), 1..=2)
            || (matches!(label.len(), 3..=4) && label.chars().all(|c| "ivx".contains(c)));
    }
    let is_clause_number = marker.contains('.')
        && marker
            .split_terminator('.')
            .all(|part| matches!(part.len(), 1..=2) && part.chars().all(|c| c.is_ascii_digit()));
    matches!(marker, "-" | "*")
        || (is_clause_number && rest.trim_start().starts_with(|c: char| c.is_uppercase() || is_han_or_kana(c)))
}
