//! Glyphs as spans of words. Distances are in ems.

use super::bidi::is_right_to_left;
use super::glyph::{Glyph, GlyphText, Visibility};
use super::{Frame, Rect, is_wide};
use crate::marks::{MarkedText, Origin, Spot};
use crate::scripts::{self, Script};

const WORD_GAP: f32 = 0.13;
/// Justified Chinese spreads its characters, and has no spaces.
const WIDE_SCRIPT_GAP: f32 = 0.45;
/// The narrowest gutter between columns.
pub const SPAN_GAP: f32 = 0.8;
/// Chinese has no words to mark, so it is marked in runs of this many bytes, and to each punctuation mark.
const LONGEST_WIDE_MARK: usize = 18;
/// TeX draws an accent and its letter as two glyphs, one over the other.
const ACCENTS: [(&str, char); 12] = [
    ("`", '\u{300}'),
    ("´", '\u{301}'),
    ("ˆ", '\u{302}'),
    ("˜", '\u{303}'),
    ("¯", '\u{304}'),
    ("˘", '\u{306}'),
    ("˙", '\u{307}'),
    ("˚", '\u{30A}'),
    ("˝", '\u{30B}'),
    ("¨", '\u{308}'),
    ("ˇ", '\u{30C}'),
    ("¸", '\u{327}'),
];

/// Glyphs that were drawn one after another, close together on a line.
#[derive(Default)]
pub struct Span {
    pub text: MarkedText,
    pub left: f32,
    pub right: f32,
    pub baseline: f32,
    pub size: f32,
    /// Its place in the order of drawing.
    pub index: usize,
    pub is_added: bool,
    /// A whole row of a table with rules, with its tabs, and in the order of reading.
    pub is_table_row: bool,
}

impl Span {
    pub fn as_str(&self) -> &str {
        &self.text.text
    }

    pub fn width(&self) -> f32 {
        self.right - self.left
    }
}

pub fn spans(glyphs: &[&Glyph], frame: Frame) -> Vec<Span> {
    let (mut spans, mut open) = (Vec::new(), None::<SpanBuilder>);
    let mut space: Option<&Glyph> = None;
    for &glyph in glyphs {
        if space.is_none() && open.as_mut().is_some_and(|builder| builder.extend_word(glyph)) {
            continue;
        }
        if glyph.is_blank() {
            space = Some(glyph)
                .filter(|glyph| matches!(glyph.text, GlyphText::Ascii(_)) || !glyph.text.is_empty())
                .or(space);
            continue;
        }
        // Some spaces are drawn and then taken back.
        let is_spaced = space.take().is_some_and(|space| glyph.left - space.left > 0.05 * glyph.size);
        match open.as_mut().filter(|builder| builder.is_near(glyph)) {
            Some(builder) => builder.add(glyph, is_spaced),
            None => spans.extend(open.replace(SpanBuilder::new(glyph, frame)).and_then(SpanBuilder::finish)),
        }
    }
    spans.extend(open.and_then(SpanBuilder::finish));
    spans
}

struct SpanBuilder<'a> {
    span: Span,
    frame: Frame,
    last: &'a Glyph,
    /// Where the last word starts, and its area so far.
    word: Option<(usize, Rect)>,
    origin: Origin,
    script: (usize, Script),
    /// Whether a space came among struck-out glyphs.
    owes_space: bool,
}

impl<'a> SpanBuilder<'a> {
    fn new(glyph: &'a Glyph, frame: Frame) -> Self {
        let Glyph { left, right, baseline, size, is_added, .. } = *glyph;
        // This room spares growing it by small steps.
        let text = String::with_capacity(64).into();
        let span =
            Span { text, left, right, baseline, size, index: glyph.index as usize, is_added, is_table_row: false };
        let mut builder = Self {
            span,
            frame,
            last: glyph,
            word: None,
            origin: Origin::Typed,
            script: (0, Script::Baseline),
            owes_space: false,
        };
        builder.add(glyph, false);
        builder
    }

    /// The quick way for most glyphs: an ASCII one straight after another, in the same type.
    fn extend_word(&mut self, glyph: &'a Glyph) -> bool {
        let (&GlyphText::Ascii(byte @ b'!'..), GlyphText::Ascii(_), Some((_, area))) =
            (&glyph.text, &self.last.text, &mut self.word)
        else {
            return false;
        };
        let is_alike =
            (glyph.size, glyph.baseline, glyph.visibility) == (self.span.size, self.span.baseline, Visibility::Shown);
        let is_next =
            (glyph.left - self.last.right).abs() < 0.06 * glyph.size && self.last.visibility == Visibility::Shown;
        if is_alike && is_next && self.script.1 == Script::Baseline {
            self.span.text.text.push(byte.into());
            (area.right, self.span.right, self.last) = (glyph.right, self.span.right.max(glyph.right), glyph);
            return true;
        }
        false
    }

    fn is_near(&self, glyph: &Glyph) -> bool {
        let (size, lift) = (self.span.size.max(glyph.size), self.span.baseline - glyph.baseline);
        let reach =
            if script_of(glyph.size.min(self.span.size), size, lift.abs()) == Script::Raised { 0.65 } else { 0.5 };
        let goes_back =
            glyph.left < self.last.left && glyph.right > glyph.left && glyph.text.starts_with(is_right_to_left);
        let follows = glyph.left > self.last.left - 0.5 * size && glyph.left - self.last.right < SPAN_GAP * size;
        follows && lift.abs() < reach * size && !goes_back
    }

    fn add(&mut self, glyph: &'a Glyph, is_spaced: bool) {
        let last = std::mem::replace(&mut self.last, glyph);
        let (size, gap) = (self.span.size.max(glyph.size), glyph.left - last.right);
        let text = &mut self.span.text.text;
        let is_over =
            !text.is_empty() && gap < -0.7 * (last.right - last.left).min(glyph.right - glyph.left).max(0.1 * size);
        let accent = |glyph: &Glyph| ACCENTS.iter().find(|(alone, _)| *alone == &*glyph.text);
        self.span.right = self.span.right.max(glyph.right);
        self.owes_space |= is_spaced || is_word_gap(text, &glyph.text, gap / size);
        if glyph.visibility == Visibility::Struck {
            return;
        }
        if is_over {
            let start = self.word.map_or(text.len(), |(start, _)| start).max(self.script.0);
            if let Some((alone, mark)) = accent(last).filter(|(alone, _)| text[start..].ends_with(alone)) {
                text.truncate(text.len() - alone.len());
                return *text += &format!("{}{mark}", glyph.text.replace('ı', "i"));
            } else if let Some((_, mark)) = accent(glyph) {
                return text.push(*mark);
            } else if glyph.text == last.text && (glyph.baseline - last.baseline).abs() < 0.2 * size {
                // Drawn twice, to look bold.
                return;
            }
        }
        let lift = self.span.baseline - glyph.baseline;
        if glyph.size > self.span.size {
            // What came first was a note's number, or the like.
            if self.span.text.marks.is_empty() && script_of(self.span.size, glyph.size, -lift) == Script::Raised {
                self.script = (0, Script::Raised);
            }
            (self.span.size, self.span.baseline) = (glyph.size, glyph.baseline);
        }
        let script = script_of(glyph.size, self.span.size, self.span.baseline - glyph.baseline);
        self.write(glyph, script, last);
    }

    fn write(&mut self, glyph: &Glyph, script: Script, last: &Glyph) {
        let is_spaced = std::mem::take(&mut self.owes_space) && !self.span.text.is_empty();
        // Unicode's tables are slow, and most of these are Han.
        let is_letter = |c: char| matches!(c, '\u{4E00}'..='\u{9FFF}') || c.is_alphanumeric();
        let is_long =
            |(start, _)| self.span.text.text.len() - start >= LONGEST_WIDE_MARK || !last.text.ends_with(is_letter);
        if is_spaced || script == Script::Baseline && last.text.ends_with(is_wide) && self.word.is_some_and(is_long) {
            self.end_word();
            self.span.text.text.extend(is_spaced.then_some(' '));
        }
        if script != self.script.1 {
            self.set_script(script);
        }
        self.origin = match (glyph.visibility, self.origin) {
            (Visibility::Recognized(own), Origin::Ocr(before)) => Origin::Ocr(own.min(before)),
            (Visibility::Recognized(own), _) => Origin::Ocr(own),
            (Visibility::OcrLayer, _) => Origin::OcrLayer,
            (_, origin) => origin,
        };
        let text = &mut self.span.text.text;
        self.word =
            Some(self.word.map_or((text.len(), glyph.area()), |(start, area)| (start, area.union(glyph.area()))));
        if glyph.text.starts_with(is_right_to_left) {
            // A ligature's letters are turned round with the rest of the line.
            text.extend(glyph.text.chars().rev());
        } else {
            *text += &glyph.text;
        }
    }

    fn set_script(&mut self, script: Script) {
        let text = &mut self.span.text.text;
        scripts::apply(text, self.script.0, self.script.1);
        self.script = (text.len(), script);
    }

    fn end_word(&mut self) {
        self.set_script(Script::Baseline);
        let origin = std::mem::replace(&mut self.origin, Origin::Typed);
        if let Some((start, area)) = self.word.take() {
            self.span.text.mark(start, Spot::Area(self.frame.fractions(area).edges()), origin);
        }
    }

    fn finish(mut self) -> Option<Span> {
        self.end_word();
        Some(self.span).filter(|span| !span.text.is_empty())
    }
}

/// Of type of `size` that stands `lift` above the baseline of type of `base_size`.
pub fn script_of(size: f32, base_size: f32, lift: f32) -> Script {
    let (ratio, lift) = (size / base_size, lift / base_size);
    match ratio < 0.92 {
        _ if ratio < 0.4 => Script::Baseline,
        true if lift > 0.18 => Script::Raised,
        true if lift < -0.08 => Script::Lowered,
        false if lift > 0.28 => Script::Raised,
        _ => Script::Baseline,
    }
}

pub fn is_word_gap(before: &str, after: &str, gap: f32) -> bool {
    gap > WORD_GAP && (gap > WIDE_SCRIPT_GAP || !before.ends_with(is_wide) || !after.starts_with(is_wide))
}
