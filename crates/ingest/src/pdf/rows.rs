//! Glyphs as spans of words, and spans as the rows that the eye sees. Distances are in ems.

use std::collections::BTreeMap;

use super::content::Glyph;
use crate::numerals;

const WORD_GAP: f32 = 0.13;
/// Justified Chinese spreads its characters, and has no spaces.
const WIDE_SCRIPT_GAP: f32 = 0.45;
/// The narrowest gutter between columns.
const SPAN_GAP: f32 = 0.8;
const CELL_GAP: f32 = 1.5;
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
pub struct Span {
    pub text: String,
    pub left: f32,
    pub right: f32,
    pub baseline: f32,
    pub size: f32,
    /// Its place in the order of drawing.
    pub index: usize,
    pub is_added: bool,
}

/// Never empty; from the left.
pub struct Row(pub Vec<Span>);

/// A page's text.
pub struct PageText {
    /// The rows of each direction of writing, the commonest first.
    pub layers: Vec<Vec<Row>>,
    pub height: f32,
}

impl PageText {
    pub fn new(glyphs: &[Glyph], height: f32) -> Self {
        let mut by_rotation = BTreeMap::<_, Vec<_>>::new();
        glyphs.iter().for_each(|glyph| by_rotation.entry(glyph.rotation).or_default().push(glyph));
        let mut layers: Vec<_> = by_rotation.into_values().collect();
        layers.sort_by_key(|layer| std::cmp::Reverse(layer.len()));
        let layers = layers.iter().map(|layer| rows(spans(layer))).filter(|rows| !rows.is_empty());
        Self { layers: layers.collect(), height }
    }

    pub fn is_empty(&self) -> bool {
        self.layers.is_empty()
    }
}

fn spans(glyphs: &[&Glyph]) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    let (mut last, mut space): (Option<&Glyph>, Option<&Glyph>) = (None, None);
    for &glyph in glyphs {
        if glyph.text.trim().is_empty() {
            space = Some(glyph).filter(|glyph| !glyph.text.is_empty()).or(space);
            continue;
        }
        // Some spaces are drawn and then taken back.
        let is_spaced = space.take().is_some_and(|space| glyph.left - space.left > 0.05 * glyph.size);
        if let (Some(span), Some(last)) = (spans.last_mut(), last.replace(glyph)) {
            let (size, gap, lift) =
                (span.size.max(glyph.size), glyph.left - last.right, span.baseline - glyph.baseline);
            let is_near = lift.abs() < 0.5 * size && glyph.left > last.left - 0.5 * size && gap < SPAN_GAP * size;
            if is_near {
                let is_over = gap < -0.7 * (last.right - last.left).min(glyph.right - glyph.left).max(0.1 * size);
                let accent = |glyph: &Glyph| ACCENTS.iter().find(|(alone, _)| is_over && *alone == &*glyph.text);
                if let Some((alone, mark)) = accent(last).filter(|(alone, _)| span.text.ends_with(alone)) {
                    span.text.truncate(span.text.len() - alone.len());
                    span.text += &format!("{}{mark}", glyph.text.replace('ı', "i"));
                } else if let Some((_, mark)) = accent(glyph) {
                    span.text.push(*mark);
                } else if is_over && glyph.text == last.text {
                    // Drawn twice, to look bold.
                } else if is_spaced || is_word_gap(&span.text, &glyph.text, gap / size) {
                    span.text.extend([" ", &glyph.text]);
                } else if lift > 0.2 * size && glyph.size < 0.9 * size {
                    span.text += &numerals::raised(&span.text, &glyph.text);
                } else {
                    span.text += &glyph.text;
                }
                span.right = span.right.max(glyph.right);
                if glyph.size > span.size {
                    (span.size, span.baseline) = (glyph.size, glyph.baseline);
                }
                continue;
            }
        }
        let Glyph { left, right, baseline, size, is_added, .. } = *glyph;
        spans.push(Span { text: glyph.text.to_string(), left, right, baseline, size, index: spans.len(), is_added });
    }
    spans
}

/// From the top.
pub fn rows(mut spans: Vec<Span>) -> Vec<Row> {
    spans.sort_by(|a, b| a.baseline.total_cmp(&b.baseline));
    let mut rows: Vec<Row> = Vec::new();
    for span in spans {
        match rows.last_mut() {
            Some(row) if span.baseline - row.0[0].baseline < 0.5 * span.size.min(row.0[0].size * 1.5) => {
                row.0.push(span)
            }
            _ => rows.push(Row(vec![span])),
        }
    }
    for Row(spans) in &mut rows {
        spans.sort_by(|a, b| a.left.total_cmp(&b.left));
        // Drawn twice, for a shadow or an outline.
        spans.dedup_by(|a, b| a.text == b.text && a.left - b.left < 0.15 * a.size);
    }
    rows
}

impl Row {
    pub fn baseline(&self) -> f32 {
        self.longest().baseline
    }

    pub fn size(&self) -> f32 {
        self.longest().size
    }

    pub fn text(&self) -> String {
        let mut text = self.0[0].text.clone();
        for pair in self.0.windows(2) {
            let gap = (pair[1].left - pair[0].right) / pair[0].size.max(pair[1].size);
            if gap > CELL_GAP {
                text.push('\t');
            } else if gap < -0.5 || is_word_gap(&text, &pair[1].text, gap) {
                text.push(' ');
            }
            text += &pair[1].text;
        }
        text
    }

    fn longest(&self) -> &Span {
        self.0.iter().max_by_key(|span| span.text.len()).unwrap_or(&self.0[0])
    }
}

pub fn is_word_gap(before: &str, after: &str, gap: f32) -> bool {
    gap > if before.ends_with(is_wide) && after.starts_with(is_wide) { WIDE_SCRIPT_GAP } else { WORD_GAP }
}

/// Whether it belongs to Chinese or Japanese.
pub fn is_wide(c: char) -> bool {
    matches!(c, '\u{2E80}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}' | '\u{FF00}'..='\u{FFEF}' | '\u{20000}'..='\u{3FFFF}')
}

pub fn median(values: impl Iterator<Item = f32>) -> Option<f32> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f32::total_cmp);
    values.get(values.len().saturating_sub(1) / 2).copied()
}
