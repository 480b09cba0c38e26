//! Classes of characters.

use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

pub const SOFT_HYPHEN: char = '\u{AD}';

/// Soft hyphens and zero-width spaces.
pub fn is_invisible(c: char) -> bool {
    matches!(c, SOFT_HYPHEN | '\u{200B}' | '\u{2060}' | '\u{FEFF}')
}

/// White space, soft hyphens and zero-width spaces: what a quote never starts or ends with.
pub fn is_blank(c: char) -> bool {
    c.is_whitespace() || is_invisible(c)
}

pub fn is_line_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{B}' | '\u{C}' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Hyphens join words; dashes part them.
pub fn is_hyphen(c: char) -> bool {
    matches!(c, '-' | '\u{2010}' | '\u{2011}')
}

pub fn is_han_or_kana(c: char) -> bool {
    matches!(c,
        '\u{2E80}'..='\u{2FDF}'
        | '\u{3005}'..='\u{3007}'
        | '\u{3041}'..='\u{30FF}'
        | '\u{31C0}'..='\u{31FF}'
        | '\u{3400}'..='\u{4DBF}'
        | '\u{4E00}'..='\u{9FFF}'
        | '\u{F900}'..='\u{FAFF}'
        | '\u{FF66}'..='\u{FF9F}'
        | '\u{20000}'..='\u{3FFFF}')
}

/// Scripts written without spaces, in which each character counts as a word.
pub fn is_unspaced(c: char) -> bool {
    // Thai, Lao and Tibetan; Myanmar; Khmer; Bopomofo.
    let other = matches!(c,
        '\u{E00}'..='\u{FFF}' | '\u{1000}'..='\u{109F}' | '\u{1780}'..='\u{17FF}' | '\u{3100}'..='\u{312F}');
    is_han_or_kana(c) || (other && !is_digit(c))
}

pub fn is_digit(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_digit();
    }
    !is_han_or_kana(c) && c.general_category() == GeneralCategory::DecimalNumber
}

/// A note's number, or a power.
pub fn is_raised_digit(c: char) -> bool {
    matches!(c, '¹' | '²' | '³' | '⁰' | '⁴'..='⁹')
}

/// A letter of a script that puts spaces between words.
pub fn is_spaced_letter(c: char) -> bool {
    c.is_ascii_alphabetic() || (!c.is_ascii() && !is_unspaced(c) && c.is_alphabetic())
}

/// A letter or number that holds together with its neighbours.
pub fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || (!c.is_ascii() && !is_unspaced(c) && c.is_alphanumeric())
}

/// Accents, joiners and skin tones: part of the character before them.
pub fn is_extender(c: char) -> bool {
    match c {
        ..'\u{300}' | '\u{4E00}'..='\u{9FFF}' => false,
        '\u{200C}' | '\u{200D}' | '\u{FF9E}' | '\u{FF9F}' | '\u{1F3FB}'..='\u{1F3FF}' => true,
        _ => c.general_category_group() == GeneralCategoryGroup::Mark,
    }
}
