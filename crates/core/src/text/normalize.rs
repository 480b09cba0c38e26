//! The closed list of typographic folds, with a way back to source offsets.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::chars::{SOFT_HYPHEN, is_blank, is_extender, is_han_or_kana, is_hyphen, is_line_break, is_spaced_letter};
use super::radicals::equivalent_ideograph;

/// The folds that turn one character into one other.
pub fn plain_form(c: char) -> char {
    match c {
        ..'\u{2010}' => c,
        '\u{2018}'..='\u{201B}' => '\'',
        '\u{201C}'..='\u{201F}' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{FF01}'..='\u{FF5E}' => char::from((u32::from(c) - 0xFEE0) as u8),
        _ => equivalent_ideograph(c).unwrap_or(c),
    }
}

fn ligature_letters(c: char) -> Option<&'static str> {
    Some(match c {
        'ﬀ' => "ff",
        'ﬁ' => "fi",
        'ﬂ' => "fl",
        'ﬃ' => "ffi",
        'ﬄ' => "ffl",
        'ﬅ' | 'ﬆ' => "st",
        'Ĳ' => "IJ",
        'ĳ' => "ij",
        _ => return None,
    })
}

/// What stood between two letters that the key writes side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Joint {
    Hyphen,
    HyphenAndSpace,
    /// A hyphen at a line's end, which equals either of the others, or nothing.
    Wrap,
}

/// A stretch where the key differs from the source.
struct Edit {
    key: Range<usize>,
    source: Range<usize>,
}

/// A text in folded form. Two texts are the same quote if their keys are equal and their
/// joints agree. Hyphens between letters are kept beside the key, not in it, because a hyphen
/// at a line's end has more than one reading.
pub struct Normalized {
    key: String,
    edits: Vec<Edit>,
    joints: Vec<(usize, Joint)>,
}

impl Normalized {
    pub fn new(text: &str) -> Self {
        let mut folded = Self { key: String::with_capacity(text.len()), edits: Vec::new(), joints: Vec::new() };
        let mut previous = ' ';
        let mut at = 0;
        while let Some(c) = text[at..].chars().next() {
            let rest = &text[at..];
            let key_start = folded.key.len();
            let length = if let Some((joint, length)) = joint_at(previous, c, rest) {
                folded.joints.push((key_start, joint));
                length
            } else if is_blank(c) {
                let after = rest.trim_start_matches(is_blank);
                let run = &rest[..rest.len() - after.len()];
                if run.contains(char::is_whitespace) {
                    if !is_han_or_kana(previous) && !after.starts_with(is_han_or_kana) {
                        folded.key.push(' ');
                    }
                    previous = ' ';
                }
                run.len()
            } else {
                previous = c;
                let cluster = &rest[..rest.len() - rest[c.len_utf8()..].trim_start_matches(is_extender).len()];
                push_cluster(&mut folded.key, cluster);
                cluster.len()
            };
            let unchanged = folded.key.as_bytes()[key_start..].iter().eq(&rest.as_bytes()[..length]);
            if !unchanged {
                folded.edits.push(Edit { key: key_start..folded.key.len(), source: at..at + length });
            }
            at += length;
        }
        folded
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    /// Whether no fold applied, so that the key is the text.
    pub fn is_plain(&self) -> bool {
        self.edits.is_empty()
    }

    /// The source range behind a range of the key; none if that splits a folded character.
    pub fn source_range(&self, key: Range<usize>) -> Option<Range<usize>> {
        let shifted = |edits: &[Edit], at: usize| match edits.last() {
            None => Some(at),
            Some(edit) => Some(edit.source.end + at.checked_sub(edit.key.end)?),
        };
        // What folded to nothing at either end stays outside the range.
        let before_start = self.edits.partition_point(|edit| edit.key.start < key.start || edit.key.end <= key.start);
        let before_end = self.edits.partition_point(|edit| edit.key.start < key.end);
        Some(shifted(&self.edits[..before_start], key.start)?..shifted(&self.edits[..before_end], key.end)?)
    }

    /// Whether the hyphens of `quote` agree with ours, given that its key stands at `at` in ours.
    pub fn joints_agree(&self, at: usize, quote: &Normalized) -> bool {
        let first = self.joints.partition_point(|&(position, _)| position <= at);
        let last = self.joints.partition_point(|&(position, _)| position < at + quote.key.len());
        let ours = &self.joints[first..last];
        let answered = |joints: &[(usize, Joint)], position: usize, joint: Joint| {
            let other = joints.binary_search_by_key(&position, |&(position, _)| position).map(|found| joints[found].1);
            joint == Joint::Wrap || other == Ok(joint) || other == Ok(Joint::Wrap)
        };
        ours.iter().all(|&(position, joint)| answered(&quote.joints, position - at, joint))
            && quote.joints.iter().all(|&(position, joint)| answered(ours, position + at, joint))
    }
}

/// The joint that `rest`, which starts with `mark`, opens with, and its length.
fn joint_at(previous: char, mark: char, rest: &str) -> Option<(Joint, usize)> {
    // Unicode calls some accents alphabetic.
    let is_letter = |c| is_spaced_letter(c) && !is_extender(c);
    if (plain_form(mark) != '-' && mark != SOFT_HYPHEN) || !is_letter(previous) {
        return None;
    }
    let after = rest[mark.len_utf8()..].trim_start_matches(is_blank);
    let length = rest.len() - after.len();
    let gap = &rest[mark.len_utf8()..length];
    let joint = match mark {
        _ if !after.starts_with(is_letter) => return None,
        _ if (is_hyphen(mark) || mark == SOFT_HYPHEN) && gap.contains(is_line_break) => Joint::Wrap,
        SOFT_HYPHEN => return None,
        _ if gap.contains(char::is_whitespace) => Joint::HyphenAndSpace,
        _ => Joint::Hyphen,
    };
    Some((joint, length))
}

/// Folds one character with its accents. NFD makes the same texts equal as NFC does.
fn push_cluster(key: &mut String, cluster: &str) {
    if let [byte] = cluster.as_bytes() {
        return key.push(char::from(*byte));
    }
    if cluster.chars().all(|c| matches!(c, '\u{4E00}'..='\u{9FFF}')) {
        return key.push_str(cluster);
    }
    for c in cluster.nfd() {
        match ligature_letters(c) {
            Some(letters) => key.push_str(letters),
            None => key.push(plain_form(c)),
        }
    }
}
