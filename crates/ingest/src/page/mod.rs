//! Words with their places on pages, as one text: glyphs, then spans, then rows, then lines in the order of reading.

mod alignment;
mod asides;
mod bidi;
mod columns;
mod geometry;
mod glyph;
mod grid;
mod line_numbers;
mod lines;
mod margins;
mod rows;
mod ruled;
mod spans;

use std::collections::BTreeMap;

pub use geometry::{Frame, Rect};
pub use glyph::{Glyph, GlyphText, Visibility};
pub use spans::{Span, spans};

use crate::context::ParseContext;
use crate::marks::MarkedText;
use crate::scripts::is_raised;
use crate::{Extracted, PageMap};
use lines::Line;
use rows::{Row, rows};

/// A page's text.
pub struct PageText {
    /// The rows of each direction of writing, the commonest first.
    layers: Vec<Vec<Row>>,
    /// Comments, and whatever else must cut no sentence.
    pub asides: Vec<MarkedText>,
    height: f32,
    line_numbers: usize,
}

/// The spans of each direction of writing, by rotation. `rules` are on the page.
pub fn layers_of(glyphs: &[Glyph], rules: &[Rect], page_size: (f32, f32)) -> BTreeMap<i8, Vec<Span>> {
    let mut by_rotation = BTreeMap::<_, Vec<_>>::new();
    for run in glyphs.chunk_by(|a, b| a.rotation == b.rotation) {
        let kept = run.iter().filter(|glyph| !matches!(glyph.visibility, Visibility::Hidden | Visibility::Watermark));
        by_rotation.entry(run[0].rotation).or_insert_with(|| Vec::with_capacity(run.len())).extend(kept);
    }
    let layer = |(rotation, glyphs): (i8, Vec<&Glyph>)| {
        let frame = Frame::new(rotation, page_size);
        let rules: Vec<Rect> =
            rules.iter().filter(|_| rotation % 6 == 0).map(|&rule| frame.rect_from_page(rule)).collect();
        (rotation, spans_and_tables(glyphs, &rules, frame))
    };
    by_rotation.into_iter().map(layer).collect()
}

/// The glyphs and the rules are in `frame`.
pub fn spans_and_tables(mut glyphs: Vec<&Glyph>, rules: &[Rect], frame: Frame) -> Vec<Span> {
    let mut found = ruled::take_tables(&mut glyphs, rules, frame);
    found.extend(spans(&glyphs, frame));
    found
}

impl PageText {
    pub fn of_layers(mut layers: Vec<Vec<Span>>, height: f32) -> Self {
        layers.retain(|layer| !layer.is_empty());
        layers
            .sort_by_cached_key(|layer| std::cmp::Reverse(layer.iter().map(|span| span.as_str().len()).sum::<usize>()));
        let line_numbers = layers.first_mut().map_or(0, line_numbers::remove);
        Self { layers: layers.into_iter().map(rows).collect(), asides: Vec::new(), height, line_numbers }
    }

    pub fn is_empty(&self) -> bool {
        self.layers.is_empty() && self.asides.is_empty()
    }
}

pub fn assemble(mut pages: Vec<PageText>, context: &mut ParseContext) -> Extracted {
    margins::remove_running_lines(&mut pages).into_iter().for_each(|warning| context.warn(warning));
    margins::set_strays_aside(&mut pages);
    let text_size = margins::text_size(&pages).unwrap_or(0.0);
    let line_numbers: usize = pages.iter().map(|page| page.line_numbers).sum();
    if line_numbers > 0 {
        context.warn(format!("Line numbers in the margin were left out, {line_numbers} in all."));
    }
    let (mut text, mut starts, mut carried, count) = (MarkedText::default(), Vec::new(), Vec::new(), pages.len());
    for PageText { layers, mut asides, .. } in pages {
        let mut layers = layers.into_iter().map(lines_of);
        let mut lines = layers.next().unwrap_or_default();
        let notes = asides::take_notes(&mut lines, text_size);
        carried = alignment::align_tables(&mut lines, carried);
        asides.splice(..0, notes.into_iter().chain(layers.map(|turned| lines::joined(&turned))));
        let runs_on = starts.len() + 1 < count
            && lines.last().is_some_and(|last| !last.is_table_row() && !ends_sentence(last.opening()));
        let page = asides::insert(lines::joined(&lines), &asides, runs_on);
        // A blank line would end the sentence that runs on to this page.
        let is_apart = ends_sentence(&text.text) && !page.text.starts_with(char::is_lowercase);
        text.join(if is_apart { "\n\n" } else { "\n" }, &page);
        starts.push(text.text.len() - page.text.len());
    }
    Extracted { pages: PageMap(starts), ..text.into() }
}

fn lines_of(rows: Vec<Row>) -> Vec<Line> {
    let mut lines = Vec::new();
    columns::arrange(rows, &mut lines);
    lines
}

fn ends_sentence(text: &str) -> bool {
    text.trim_end_matches(|c| is_raised(c) || "\"'”’)]）」".contains(c))
        .ends_with(['.', '?', '!', ':', '。', '？', '！', '：'])
}

fn is_figure(text: &str) -> bool {
    text.contains(char::is_numeric) && !text.contains(char::is_alphabetic)
}

/// Whether it belongs to Chinese or Japanese.
pub fn is_wide(c: char) -> bool {
    matches!(c, '\u{2E80}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}' | '\u{FF00}'..='\u{FFEF}' | '\u{20000}'..='\u{3FFFF}')
}

pub fn median(values: impl Iterator<Item = f32>) -> Option<f32> {
    let mut values: Vec<_> = values.collect();
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f32::total_cmp).1)
}
