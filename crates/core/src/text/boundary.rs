//! Where a quote may start and end. The decoder and the verifier are both bound by this.

use super::chars::{
    SOFT_HYPHEN, is_blank, is_digit, is_extender, is_hyphen, is_invisible, is_line_break, is_spaced_letter,
    is_word_char,
};
use super::normalize::plain_form;

/// Whether byte offset `at` lies outside every character, word and number of `text`.
///
/// Cutting there cannot turn "unlawful", "non-refundable" or "can't" into its opposite, nor
/// "1,000,000" or "-5" into another number.
#[inline]
pub fn is_boundary(text: &str, at: usize) -> bool {
    // Most places that are asked about lie beside one plain space.
    match at.checked_sub(2).and_then(|from| text.as_bytes().get(from..=at)) {
        Some([b'!'..=b'~', b' ', b'!'..=b'~']) => true,
        Some(&[_, last @ b'!'..=b'~', b' ']) if last != b'-' => true,
        _ => is_boundary_by_rules(text, at),
    }
}

fn is_boundary_by_rules(text: &str, at: usize) -> bool {
    let Some((before, after)) = text.split_at_checked(at) else { return false };
    let (Some(last), Some(first)) = (before.chars().next_back(), after.chars().next()) else { return true };
    if last.is_ascii_alphanumeric() && first.is_ascii_alphanumeric() {
        return false;
    }
    // Settled without looking further, which keeps long runs of such characters linear.
    if (is_invisible(last) && is_invisible(first)) || (is_extender(first) && !is_blank(last)) {
        return false;
    }
    if is_in_wrapped_word(before, after) {
        return false;
    }

    let mut backward = before.chars().rev().filter(|&c| !is_invisible(c) && !is_extender(c));
    let mut forward = after.chars().filter(|&c| !is_invisible(c));
    let (Some(left), Some(right)) = (backward.next(), forward.next()) else { return true };
    let (far_left, far_right) = (backward.next(), forward.next());
    let inside = (is_word_char(left) && is_word_char(right))
        || (is_extender(right) && !left.is_whitespace())
        || far_right.is_some_and(|far| joins(left, right, far))
        || far_left.is_some_and(|far| joins(far, left, right))
        || leads_number(far_left, left, right, far_right);
    !inside
}

/// Whether `middle` makes one word or number of its two neighbours.
fn joins(left: char, middle: char, right: char) -> bool {
    if middle == ' ' {
        return false;
    }
    if is_digit(left) && is_digit(right) {
        let is_group_space = matches!(middle, '\u{A0}' | '\u{2007}' | '\u{2009}' | '\u{202F}');
        let is_arabic_separator = matches!(middle, '\u{66B}' | '\u{66C}');
        return is_group_space
            || is_arabic_separator
            || matches!(plain_form(middle), '.' | ',' | '\'' | ':' | '/' | '_' | '\u{2044}');
    }
    let is_joiner = is_hyphen(middle) || matches!(plain_form(middle), '\'' | '_');
    is_joiner && is_spaced_letter(left) && is_spaced_letter(right)
}

/// Whether `mark` is the minus sign or the bare decimal point of the number after it.
fn leads_number(before: Option<char>, mark: char, next: char, after: Option<char>) -> bool {
    let is_minus = matches!(mark, '-' | '\u{2212}' | '\u{FF0D}');
    if is_minus {
        let starts_number = is_digit(next) || (next == '.' && after.is_some_and(is_digit));
        return starts_number && before.is_none_or(|c| !is_word_char(c) && !matches!(c, '-' | '%'));
    }
    mark == '.' && is_digit(next) && before.is_none_or(|c| c.is_whitespace() || "($€£¥-+=<>".contains(c))
}

/// Whether the cut falls in a word that is hyphenated over a line's end.
fn is_in_wrapped_word(before: &str, after: &str) -> bool {
    let is_wrap_hyphen = |c| is_hyphen(c) || c == SOFT_HYPHEN;
    let ends_word = |text: &str| text.chars().rev().find(|&c| !is_extender(c)).is_some_and(is_spaced_letter);
    let resumes = |text: &str| {
        let rest = text.trim_start();
        text[..text.len() - rest.len()].contains(is_line_break) && rest.starts_with(is_spaced_letter)
    };

    if let Some(rest) = after.strip_prefix(is_wrap_hyphen) {
        return ends_word(before) && resumes(rest);
    }
    if let Some(stem) = before.strip_suffix(is_wrap_hyphen) {
        return ends_word(stem) && resumes(after);
    }
    if !before.ends_with(char::is_whitespace) || !after.starts_with(is_spaced_letter) {
        return false;
    }
    let line = before.trim_end();
    line.strip_suffix(is_wrap_hyphen).is_some_and(ends_word) && before[line.len()..].contains(is_line_break)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds_at_bar(marked: &str) -> bool {
        is_boundary(&marked.replace('|', ""), marked.find('|').unwrap())
    }

    #[test]
    fn words_and_numbers_hold_together() {
        for marked in [
            "un|lawful",
            "can|'t",
            "can’|t",
            "non-|refundable",
            "1,000|,000",
            "1,|000",
            "3|.5",
            "3.|5",
            "a .|5",
            "at -|5",
            "1|/2",
            "10|²",
            "1\u{202F}|000",
            "cafe|\u{301}",
            "cafe\u{301}|s",
            "con|\u{AD}tract",
            "con\u{AD}|tract",
            "evalu|-\nation",
            "evalu-|\nation",
            "evalu-\r\n |ation",
            "为5|0万",
            "３|０天",
            "๑|๒",
        ] {
            assert!(!holds_at_bar(marked), "{marked:?}");
        }
    }

    #[test]
    fn other_places_are_boundaries() {
        for marked in [
            "|a",
            "a|",
            "a| b",
            "a |b",
            "end|.",
            "in 2019|, then",
            "2019-|2021",
            "$|5",
            "yes|—no",
            "_|may_",
            "三|十",
            "为|50",
            "50|万",
            "用|API",
            "10-\n|20",
            "girls|' books",
            "ก|ข",
        ] {
            assert!(holds_at_bar(marked), "{marked:?}");
        }
    }

    #[test]
    fn the_shortcut_agrees_with_the_rules() {
        let pieces = ["a", "1", " ", " ", "-", ".", ",", "'", "\n", "\u{301}", "\u{AD}", "合"];
        let mut random = fastrand::Rng::with_seed(1);
        let text: String = (0..200_000).map(|_| pieces[random.usize(..pieces.len())]).collect();
        assert!((0..=text.len()).all(|at| is_boundary(&text, at) == is_boundary_by_rules(&text, at)));
    }

    #[test]
    fn the_inside_of_a_character_is_none() {
        assert!(!is_boundary("合同", 1));
    }
}
