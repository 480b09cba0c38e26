//! Rows as the lines of a text. A table's row is one line, however many its cells take.

use super::columns::NARROWEST_COLUMN;
use super::rows::{Cell, Row};
use super::spans::Span;
use super::{bidi, ends_sentence, is_figure, median};
use crate::marks::MarkedText;

/// In ems. The lines of one cell are closer than this.
const WIDEST_LEADING: f32 = 1.8;
/// A larger step than this many of the usual ones starts a paragraph.
const PARAGRAPH_STEP: f32 = 1.35;

pub struct Line {
    /// From the left; at least one. An empty one keeps a column's place.
    pub cells: Vec<Cell>,
    /// Its first and its last baseline.
    pub top: f32,
    pub bottom: f32,
    pub size: f32,
    /// Its one cell is a whole row of a table with rules.
    pub is_ruled: bool,
}

impl Line {
    fn new(cells: Vec<Cell>, rows: &[Row]) -> Self {
        let (top, bottom) = (rows[0].baseline(), rows[rows.len() - 1].baseline());
        Self { cells, top, bottom, size: rows[0].size(), is_ruled: rows[0].is_table_row() }
    }

    pub fn is_table_row(&self) -> bool {
        self.is_ruled || self.cells.len() > 1
    }

    pub fn left(&self) -> f32 {
        self.cells[0].left
    }

    pub fn right(&self) -> f32 {
        self.cells[self.cells.len() - 1].right
    }

    pub fn opening(&self) -> &str {
        &self.cells[0].text.text
    }

    /// Whether it is prose that stops in the middle of a sentence.
    pub fn runs_on(&self) -> bool {
        !self.is_table_row()
            && self.right() - self.left() > 1.5 * NARROWEST_COLUMN * self.size
            && !ends_sentence(self.opening())
    }
}

pub fn joined(lines: &[Line]) -> MarkedText {
    let step = |above: &Line, below: &Line| (below.top - above.bottom) / above.size.min(below.size);
    let steps = lines.windows(2).filter(|pair| !pair[0].is_ruled).map(|pair| step(&pair[0], &pair[1]));
    let usual = median(steps.filter(|&step| step > 0.8)).unwrap_or(0.0).min(2.4);
    let is_from_right = bidi::is_mostly_right_to_left(lines.iter().map(Line::opening));
    let mut text = MarkedText::default();
    for (at, line) in lines.iter().enumerate() {
        if let Some(above) = at.checked_sub(1).map(|at| &lines[at]) {
            let is_apart = step(above, line) > usual * PARAGRAPH_STEP && !(above.is_table_row() && line.is_table_row());
            text.text += if is_apart { "\n\n" } else { "\n" };
        }
        for column in 0..line.cells.len() {
            let cell = &line.cells[if is_from_right { line.cells.len() - 1 - column } else { column }];
            text.append(if column == 0 { "" } else { "\t" }, &cell.text);
        }
        text.text.truncate(text.text.trim_end_matches('\t').len());
    }
    text
}

pub fn by_rows(region: &[Row], lines: &mut Vec<Line>) {
    // Drawing that goes up and to the right has finished a cell of several lines, and begins the next.
    let mut drawn: Vec<_> =
        region.iter().enumerate().flat_map(|(at, row)| row.0.iter().map(move |span| (at, span))).collect();
    drawn.retain(|(_, span)| !span.is_added && !span.is_table_row);
    drawn.sort_by_key(|(_, span)| span.index);
    let mut joins_next = vec![false; region.len()];
    let wraps = |at: usize| {
        let ((_, above), (_, below)) = (drawn[at], drawn[at + 1]);
        let step = (below.baseline - above.baseline) / below.size;
        (0.5..WIDEST_LEADING).contains(&step) && below.left < above.right && above.left < below.right
    };
    for (at, pair) in drawn.windows(2).enumerate() {
        let ((from, last), (to, next)) = (pair[0], pair[1]);
        if to < from && next.left >= last.right {
            let earlier = (0..at).rev().take_while(|&at| wraps(at) && drawn[at].1.right <= next.left);
            let later = (at + 2..drawn.len()).take_while(|&at| wraps(at - 1) && drawn[at].1.left >= last.right);
            let (top, bottom) =
                earlier.chain(later).fold((to, from), |(a, b), at| (a.min(drawn[at].0), b.max(drawn[at].0)));
            joins_next[top..bottom].fill(true);
        }
    }
    let mut end = 0;
    for group in joins_next.split_inclusive(|joins| !joins) {
        end += group.len();
        let group = &region[end - group.len()..end];
        match table_row(group) {
            Some(cells) => lines.push(Line::new(cells, group)),
            None => lines.extend(group.chunks(1).map(|row| Line::new(row[0].cells(), row))),
        }
    }
}

/// The rows as one row of a table, if they are cells that stand side by side.
fn table_row(group: &[Row]) -> Option<Vec<Cell>> {
    let mut drawn: Vec<_> = group.iter().filter(|_| group.len() > 1).flat_map(|row| &row.0).collect();
    drawn.sort_by_key(|span| span.index);
    let mut cells: Vec<Vec<&Span>> = Vec::new();
    let (mut edge, mut previous_edge) = (f32::MIN, f32::MIN);
    if drawn.iter().any(|span| span.is_added || span.is_table_row) {
        return None;
    }
    for span in drawn {
        match cells.last_mut().filter(|_| span.left < edge) {
            Some(cell) => {
                let step = (span.baseline - cell.last()?.baseline) / span.size;
                if span.left < previous_edge || !(-0.5..WIDEST_LEADING).contains(&step) {
                    return None;
                }
                cell.push(span);
            }
            None => {
                previous_edge = edge;
                cells.push(vec![span]);
            }
        }
        edge = edge.max(span.right);
    }
    // A table that is drawn column by column looks like one row of tall cells, but its lines do not run on.
    let (fewest, most) = (cells.iter().map(Vec::len).min()?, cells.iter().map(Vec::len).max()?);
    let is_small = |span: &&Span| span.as_str().starts_with(char::is_lowercase);
    let runs_on = |cell: &Vec<&Span>| {
        !is_small(&cell[0]) && cell[1..].iter().filter(|span| is_small(span)).count() * 2 >= cell.len() - 1
    };
    if cells.iter().any(|cell| cell.iter().filter(|span| is_figure(span.as_str())).count() > 1)
        || fewest >= 3 && fewest * 4 > most * 3 && !cells.iter().all(runs_on)
    {
        return None;
    }
    let line =
        |span: &&Span| Cell { text: bidi::in_reading_order(span.text.clone()), left: span.left, right: span.right };
    let cell = |spans: &Vec<&Span>| spans.iter().map(line).reduce(|mut cell, line| (cell.add_line(&line), cell).1);
    cells.iter().map(cell).collect()
}
