//! The rules of `docs/answers.md`, written a second time and in another way than the verifier's.

#[path = "../../crates/core/src/text/radicals.rs"]
mod radicals;

use std::iter::once;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const INVISIBLE: &str = "\u{AD}\u{200B}\u{2060}\u{FEFF}";
const DASHES: &str = "-\u{2010}\u{2011}\u{2012}\u{2013}\u{2014}\u{2015}\u{2212}\u{FF0D}";
const WRAP_HYPHENS: &str = "-\u{2010}\u{2011}\u{AD}";
const LINE_BREAKS: &str = "\n\r\u{B}\u{C}\u{85}\u{2028}\u{2029}";

/// Whether two texts have the same characters, and each gap between them can be read alike.
pub fn are_the_same(one: &str, other: &str) -> bool {
    let ((ours, our_gaps), (theirs, their_gaps)) = (split(one), split(other));
    let agree = |(ours, theirs): (&Vec<String>, &Vec<String>)| ours.iter().any(|reading| theirs.contains(reading));
    ours.nfd().eq(theirs.nfd()) && our_gaps.iter().zip(&their_gaps).all(agree)
}

/// The folded characters of `text` but for blanks and dashes, and the readings of the gap before each and at the end.
fn split(text: &str) -> (String, Vec<Vec<String>>) {
    let (mut characters, mut gaps, mut gap) = (String::new(), Vec::new(), String::new());
    for c in text.nfd() {
        if c.is_whitespace() || INVISIBLE.contains(c) || DASHES.contains(c) {
            gap.push(c);
            continue;
        }
        for plain in plain_form(c).chars() {
            gaps.push(readings(&characters, &std::mem::take(&mut gap), Some(plain)));
            characters.push(plain);
        }
    }
    gaps.push(readings(&characters, &gap, None));
    (characters, gaps)
}

fn plain_form(c: char) -> String {
    match c {
        '‘' | '’' | '‚' | '‛' => "'".into(),
        '“' | '”' | '„' | '‟' => "\"".into(),
        '！'..='～' | 'ﬀ'..='ﬆ' | 'Ĳ' | 'ĳ' => once(c).nfkd().collect(),
        _ => radicals::equivalent_ideograph(c).unwrap_or(c).into(),
    }
}

fn readings(before: &str, gap: &str, next: Option<char>) -> Vec<String> {
    let mut plain = String::new();
    for c in gap.chars().filter(|&c| !INVISIBLE.contains(c)) {
        if !c.is_whitespace() || !plain.ends_with(' ') {
            plain.push(if c.is_whitespace() { ' ' } else { '-' });
        }
    }
    if gap.is_empty() {
        return vec![plain];
    }
    // The last character, and the one that its accents sit on.
    let is_attached = |c| is_combining_mark(c) || matches!(c, '\u{200C}' | '\u{200D}' | 'ﾞ' | 'ﾟ' | '🏻'..='🏿');
    let follows = |is: fn(char) -> bool| before.chars().rev().find(|&c| is(c) || !is_attached(c)).is_some_and(is);

    let mut shortest = plain.as_str();
    if follows(is_han_or_kana) {
        shortest = shortest.trim_start();
    }
    if next.is_some_and(is_han_or_kana) {
        shortest = shortest.trim_end();
    }
    let mut readings = vec![shortest.to_owned(), plain.clone()];
    let ends_line = gap.contains(|c| LINE_BREAKS.contains(c));
    let is_wrap = ends_line && gap.contains(|c| WRAP_HYPHENS.contains(c)) && ["- ", " "].contains(&plain.as_str());
    if is_wrap && follows(char::is_alphabetic) && next.is_some_and(char::is_alphabetic) {
        readings.extend(["", "-", "- "].map(String::from));
    }
    readings
}

fn is_han_or_kana(c: char) -> bool {
    matches!(c as u32, 0x2E80..=0x2FDF | 0x3005..=0x3007 | 0x3041..=0x30FF | 0x31C0..=0x31FF | 0x3400..=0x4DBF
        | 0x4E00..=0x9FFF | 0xF900..=0xFAFF | 0xFF66..=0xFF9F | 0x20000..=0x3FFFF)
}

/// Whether `at` lies inside a character, or inside a word or a number in Latin, Greek or Cyrillic script.
pub fn cuts_a_word(text: &str, at: usize) -> bool {
    let Some((before, after)) = text.split_at_checked(at) else { return true };
    let class = |c: char| match c {
        '0'..='9' | '０'..='９' => '0',
        'A'..='Z' | 'a'..='z' | 'À'..='Ö' | 'à'..='ö' | 'α'..='ω' | 'а'..='я' | 'ａ'..='ｚ' | 'ﬀ'..='ﬆ' => {
            'a'
        }
        '\u{300}'..='\u{36F}' => '\u{301}',
        '’' => '\'',
        '\u{2010}' | '\u{2011}' => '-',
        _ => c,
    };
    let visible = |c: &char| !INVISIBLE.contains(*c);
    let left = before.chars().rev().filter(visible).map(class).filter(|&c| c != '\u{301}');
    let left: String = left.take(3).collect::<Vec<_>>().into_iter().rev().collect();
    let right: String = after.chars().filter(visible).map(class).take(3).collect();
    let wholes = "aa a0 0a 00 a\u{301} a-a a'a a_a 0.0 0,0 0:0 0/0 0\u{A0}0".split(' ');
    wholes.into_iter().any(|whole| {
        whole.char_indices().skip(1).any(|(cut, _)| left.ends_with(&whole[..cut]) && right.starts_with(&whole[cut..]))
    })
}
