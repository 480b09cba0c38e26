//! Hebrew and Arabic, which a page has from the left and a text has from the right.

use unicode_bidi::{BidiInfo, Level, ParagraphBidiInfo};
use unicode_normalization::UnicodeNormalization;

use crate::marks::{Mark, MarkedText};

pub fn is_right_to_left(c: char) -> bool {
    c >= '\u{590}'
        && matches!(c, '\u{590}'..='\u{8FF}' | '\u{FB1D}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}')
        && !c.is_numeric()
}

pub fn is_mostly_right_to_left<'a>(texts: impl Iterator<Item = &'a str> + Clone) -> bool {
    let characters = || texts.clone().filter(|text| !text.is_ascii()).flat_map(str::chars);
    let count = characters().filter(|&c| is_right_to_left(c)).count();
    count > 0 && count * 2 > texts.clone().flat_map(str::chars).filter(|c| c.is_alphabetic()).count()
}

/// Unicode's reordering of a line undoes itself, but for rare mixtures of numbers and punctuation.
pub fn in_reading_order(line: MarkedText) -> MarkedText {
    if line.text.is_ascii() || !line.text.contains(is_right_to_left) {
        return line;
    }
    let level = if is_mostly_right_to_left([line.text.as_str()].into_iter()) { Level::rtl() } else { Level::ltr() };
    let levels = ParagraphBidiInfo::new(&line.text, Some(level)).reordered_levels_per_char(0..line.text.len());
    let characters: Vec<_> = line.text.char_indices().collect();
    let (mut ordered, mut last_mark) = (MarkedText::default(), None);
    for (at, c) in BidiInfo::reorder_visual(&levels).into_iter().map(|position| characters[position]) {
        let start = ordered.text.len() as u32;
        if c >= '\u{FB1D}' && is_right_to_left(c) {
            // A letter's form at the start, middle or end of a word is still that letter.
            ordered.text.extend([c].into_iter().nfkc());
        } else {
            ordered.text.push(c);
        }
        let end = ordered.text.len() as u32;
        let mark = line.marks.iter().position(|mark| (mark.start..mark.end).contains(&(at as u32)));
        match (mark, ordered.marks.last_mut()) {
            (Some(_), Some(last)) if mark == last_mark => last.end = end,
            (Some(mark), _) => ordered.marks.push(Mark { start, end, ..line.marks[mark] }),
            (None, _) => {}
        }
        last_mark = mark;
    }
    ordered
}
