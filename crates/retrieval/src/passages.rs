//! Joins a document's pieces into passages, each with what it stands under.

use std::ops::Range;

use ear_core::cells::{cells, is_figure};

use crate::pieces::{Gap, Piece, Role, pieces};

/// A short paragraph of English, or 160 Chinese characters.
const MOST_BYTES: usize = 480;
/// A shorter passage goes on into the next paragraph, and past a doubtful heading.
const LEAST_BYTES: usize = 160;
/// Of a run of headings, such as "Article 5" and "Payment".
const HEADINGS_BYTES: usize = 120;
/// Of a caption, or a table's header.
const CONTEXT_BYTES: usize = 240;
/// Where no heading comes for this long, the next ones were missed, and the last would mislead.
const HEADING_REACH: usize = 8000;
const CLAUSE_REACH: usize = 4000;
const HEADER_ROWS: usize = 3;

/// What a passage cannot be understood without. A range is empty where there is no such thing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Context {
    pub heading: Range<usize>,
    pub clause_heading: Range<usize>,
    /// The text just above a table, which is where its unit is given.
    pub caption: Range<usize>,
    pub header_rows: Range<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Passage {
    pub range: Range<usize>,
    /// That of its first piece that is no heading, so a part may lie within the passage.
    pub context: Context,
}

impl Passage {
    /// The parts of its context that stand before it, in order, and last its own range. None overlaps another.
    pub fn parts(&self) -> Vec<Range<usize>> {
        let Context { heading, clause_heading, caption, header_rows } = self.context.clone();
        let mut parts = vec![heading, clause_heading, caption, header_rows];
        parts.sort_unstable_by_key(|part| part.start);
        let mut covered = 0;
        for part in &mut parts {
            *part = part.start.max(covered)..part.end.min(self.range.start);
            covered = covered.max(part.end);
        }
        parts.retain(|part| !part.is_empty());
        parts.push(self.range.clone());
        parts
    }

    /// The caption and the header of the table at `position`, since one may begin or end within the passage.
    /// `sentences` are those that the passage touches.
    pub fn table_at(
        &self,
        text: &str,
        sentences: impl Iterator<Item = Range<usize>>,
        position: usize,
    ) -> [Range<usize>; 2] {
        let own: Vec<_> = sentences.map(|own| own.start.max(self.range.start)..own.end.min(self.range.end)).collect();
        let pieces = pieces(text, &own, MOST_BYTES);
        let mut context = Context { heading: 0..0, clause_heading: 0..0, ..self.context.clone() };
        for index in (1..pieces.len()).take_while(|&index| pieces[index].range.start <= position) {
            context.advance(text, &pieces, index);
        }
        [context.caption, context.header_rows]
    }
}

pub fn passages(text: &str, sentences: &[Range<usize>]) -> Vec<Passage> {
    let pieces = pieces(text, sentences, MOST_BYTES);
    let (mut passages, mut context) = (Vec::<Passage>::new(), Context::default());
    // Whether the last passage has more than headings so far.
    let mut has_body = false;
    for (index, piece) in pieces.iter().enumerate() {
        let was_in_table = !context.header_rows.is_empty();
        context.advance(text, &pieces, index);
        let is_in_table = !context.header_rows.is_empty();
        let is_heading = matches!(piece.role, Role::Heading | Role::ClauseHeading) && !is_in_table;
        let goes_on = |last: &Passage| {
            let is_sure_heading = is_heading && piece.gap == Gap::Paragraph;
            let is_break = is_heading || piece.gap == Gap::Paragraph || is_in_table != was_in_table;
            let may_end = has_body && (is_sure_heading || (is_break && last.range.len() >= LEAST_BYTES));
            // Headings alone would be no passage, so they may overfill one.
            let room = if has_body { MOST_BYTES } else { MOST_BYTES + HEADINGS_BYTES };
            piece.range.end - last.range.start <= room && !may_end
        };
        match passages.last_mut() {
            Some(last) if goes_on(last) => last.range.end = piece.range.end,
            _ => {
                passages.push(Passage { range: piece.range.clone(), context: Context::default() });
                has_body = false;
            }
        }
        if let Some(last) = passages.last_mut().filter(|_| !has_body) {
            last.context = context.clone();
        }
        has_body |= !is_heading;
    }
    passages
}

impl Context {
    /// Becomes the context of the piece at `index`, from that of the one before.
    fn advance(&mut self, text: &str, pieces: &[Piece], index: usize) {
        let (piece, last) = (&pieces[index], index.checked_sub(1).map(|last| &pieces[last]));
        let is_row = |piece: Option<&Piece>| piece.is_some_and(|piece| piece.role == Role::Row);
        // Such as "Operating expenses:", between two rows.
        let is_label = piece.range.len() <= LEAST_BYTES && is_row(pieces.get(index + 1));
        if !self.header_rows.is_empty() && (piece.role == Role::Row || (is_label && piece.gap < Gap::Paragraph)) {
            let starts_another =
                piece.gap == Gap::Paragraph && piece.role == Role::Row && !has_data(&text[piece.range.clone()]);
            if starts_another {
                self.header_rows = header_rows(text, &pieces[index..]);
            }
            return;
        }
        (self.caption, self.header_rows) = Default::default();
        for (heading, reach) in [(&mut self.heading, HEADING_REACH), (&mut self.clause_heading, CLAUSE_REACH)] {
            if piece.range.start - heading.end > reach {
                *heading = 0..0;
            }
        }
        match piece.role {
            Role::Row => {
                self.caption = caption(&pieces[..index]);
                self.header_rows = header_rows(text, &pieces[index..]);
            }
            Role::Heading if last.is_some_and(|last| last.role == Role::Heading) => {
                // A long run is a list of short lines, and its first ones name it.
                if piece.range.end - self.heading.start <= HEADINGS_BYTES {
                    self.heading.end = piece.range.end;
                }
            }
            Role::Heading => (self.heading, self.clause_heading) = (piece.range.clone(), 0..0),
            Role::ClauseHeading => self.clause_heading = piece.range.clone(),
            // The next numbered clause, which has no heading of its own.
            Role::Prose if piece.gap > Gap::Space && text.as_bytes()[piece.range.start].is_ascii_digit() => {
                self.clause_heading = 0..0;
            }
            Role::Prose => {}
        }
    }
}

/// The last piece or two before a table, as far as they are short.
fn caption(before: &[Piece]) -> Range<usize> {
    let end = before.last().map_or(0, |last| last.range.end);
    let fits = |piece: &&Piece| piece.role != Role::Row && end - piece.range.start <= CONTEXT_BYTES;
    before.iter().rev().take(2).take_while(fits).last().map_or(0..0, |first| first.range.start..end)
}

/// A table's first row, and those after it that come before the first figures.
fn header_rows(text: &str, table: &[Piece]) -> Range<usize> {
    let first = table[0].range.clone();
    let is_header = |row: &&Piece| !has_data(&text[row.range.clone()]) && row.range.end - first.start <= CONTEXT_BYTES;
    let count = table.iter().take(HEADER_ROWS).take_while(|row| row.role == Role::Row).take_while(is_header).count();
    // In a table of words alone nothing shows where the header ends.
    let has_figures =
        table.iter().take(HEADER_ROWS + 2).any(|row| row.role == Role::Row && has_data(&text[row.range.clone()]));
    if count > 1 && has_figures { first.start..table[count - 1].range.end } else { first }
}

/// Whether a cell is a figure other than a year.
pub fn has_data(row: &str) -> bool {
    let is_year = |cell: &str| cell.parse().is_ok_and(|year: u16| (1900..2200).contains(&year));
    cells(row).any(|cell| is_figure(cell) && !is_year(cell))
}
