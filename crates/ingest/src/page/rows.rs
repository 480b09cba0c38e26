//! Spans as the rows that the eye sees. Distances are in ems.

use super::spans::{SPAN_GAP, Span, is_word_gap, script_of};
use super::{bidi, is_figure, is_wide};
use crate::marks::MarkedText;
use crate::scripts::{self, Script};

const CELL_GAP: f32 = 1.5;

/// Never empty; from the left.
pub struct Row(pub Vec<Span>);

/// Text with a wide gap on both sides, in the order of reading.
#[derive(Default)]
pub struct Cell {
    pub text: MarkedText,
    pub left: f32,
    pub right: f32,
}

impl Cell {
    pub fn add_line(&mut self, line: &Self) {
        (self.left, self.right) = (self.left.min(line.left), self.right.max(line.right));
        add_line(&mut self.text, &line.text);
    }
}

/// Undoes a wrap.
pub fn add_line(text: &mut MarkedText, line: &MarkedText) {
    let is_joined = text.text.ends_with(is_wide) && line.text.starts_with(is_wide);
    text.join(if is_joined { "" } else { " " }, line);
}

/// From the top.
pub fn rows(mut spans: Vec<Span>) -> Vec<Row> {
    spans.sort_by(|a, b| a.baseline.total_cmp(&b.baseline));
    let mut rows: Vec<Row> = Vec::new();
    for span in spans {
        let is_beside = |Row(row): &&mut Row| {
            // The row may have begun with a superscript.
            let first = row.iter().take(8).find(|other| other.size > 0.92 * span.size).unwrap_or(&row[0]);
            let reach = if first.size < 0.92 * span.size && first.as_str().len() < 8 { 0.62 } else { 0.5 };
            span.baseline - first.baseline < reach * span.size.min(first.size * 1.6)
                && !(span.is_table_row && first.is_table_row && span.left == first.left)
        };
        match rows.last_mut().filter(is_beside) {
            Some(row) => row.0.push(span),
            None => rows.push(Row(vec![span])),
        }
    }
    for Row(spans) in &mut rows {
        spans.sort_by(|a, b| a.left.total_cmp(&b.left));
        // Drawn twice, for a shadow or an outline.
        spans.dedup_by(|a, b| a.as_str() == b.as_str() && a.left - b.left < 0.15 * a.size);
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

    pub fn is_table_row(&self) -> bool {
        self.0.iter().any(|span| span.is_table_row)
    }

    pub fn text(&self) -> String {
        self.cells().iter().map(|cell| cell.text.text.as_str()).collect::<Vec<_>>().join("\t")
    }

    pub fn cells(&self) -> Vec<Cell> {
        let gap = |a: &Span, b: &Span| (b.left - a.right) / a.size.max(b.size);
        let is_one_cell = |a: &Span, b: &Span| {
            let is_sign = matches!(a.as_str(), "$" | "€" | "£" | "¥" | "￥") && is_figure(b.as_str());
            let are_figures = || is_figure(a.as_str()) && is_figure(b.as_str());
            let is_close = gap(a, b) <= SPAN_GAP || gap(a, b) <= CELL_GAP && !are_figures();
            (is_sign || is_close) && !a.is_table_row && !b.is_table_row
        };
        let cell = |spans: &[Span]| {
            let mut text = spans[0].text.clone();
            for (before, span) in spans.iter().zip(&spans[1..]) {
                let is_apart = gap(before, span) < -0.5 || is_word_gap(&text.text, span.as_str(), gap(before, span));
                let start = text.text.len();
                text.append(if is_apart { " " } else { "" }, &span.text);
                let script = script_of(span.size, before.size, before.baseline - span.baseline);
                if script != Script::Baseline && !is_apart && span.text.marks.len() == 1 {
                    scripts::apply(&mut text.text, start, script);
                    text.marks.last_mut().into_iter().for_each(|mark| mark.end = text.text.len() as u32);
                }
            }
            let right = spans.iter().map(|span| span.right).fold(f32::MIN, f32::max);
            Cell {
                text: if spans[0].is_table_row { text } else { bidi::in_reading_order(text) },
                left: spans[0].left,
                right,
            }
        };
        self.0.chunk_by(is_one_cell).map(cell).collect()
    }

    fn longest(&self) -> &Span {
        self.0.iter().max_by_key(|span| span.as_str().len()).unwrap_or(&self.0[0])
    }
}
