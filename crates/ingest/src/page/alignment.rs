//! Tables without rules: each cell is put in the column that it stands in, so that an empty one shifts no other.

use super::is_figure;
use super::lines::Line;
use super::rows::Cell;

/// In ems: the most between two rows, and between two lines of one cell.
const WIDEST_STEP: f32 = 4.0;
const WIDEST_LEADING: f32 = 1.5;
/// Lines that make more columns than this, beyond the cells of the fullest, are a figure's labels.
const SPARE_COLUMNS: usize = 2;

/// From the left, each with its left and right edge.
pub type Columns = Vec<(f32, f32)>;

/// `carried` are the columns of a table that ended the page before. Returns those of one that ends this page.
pub fn align_tables(lines: &mut Vec<Line>, mut carried: Columns) -> Columns {
    let (mut done, mut last) = (Vec::with_capacity(lines.len()), Columns::new());
    let mut rest = std::mem::take(lines).into_iter().peekable();
    while let Some(first) = rest.next() {
        if first.cells.len() < 2 || first.is_ruled {
            done.push(first);
            last.clear();
            continue;
        }
        let (mut table, mut lone) = (vec![first], 0);
        while let Some(next) = rest.next_if(|next| lone < 3 && goes_on(&table, next)) {
            lone = if next.cells.len() == 1 { lone + 1 } else { 0 };
            table.push(next);
        }
        let seed = std::mem::take(&mut carried);
        let fits = |line: &Line| line.cells.iter().all(|cell| overlapped(&seed, cell).len() == 1);
        let is_continued = done.len() < 3 && table.iter().filter(|line| line.cells.len() > 1).all(fits);
        last = align(&mut table, if is_continued { seed } else { Columns::new() });
        done.append(&mut table);
    }
    *lines = done;
    last
}

fn goes_on(table: &[Line], next: &Line) -> bool {
    let above = &table[table.len() - 1];
    let is_narrow = next.cells.len() > 1 || next.right() - next.left() < 0.6 * (table[0].right() - table[0].left());
    !next.is_ruled && is_narrow && (0.0..WIDEST_STEP * next.size).contains(&(next.top - above.bottom))
}

fn overlapped(columns: &Columns, cell: &Cell) -> std::ops::Range<usize> {
    let start = columns.partition_point(|column| column.1 <= cell.left);
    start..columns.partition_point(|column| column.0 < cell.right).max(start)
}

fn align(table: &mut Vec<Line>, seed: Columns) -> Columns {
    let (fewest_allowed, columns) = (seed.len(), find_columns(table, seed));
    let most = table.iter().map(|line| line.cells.len()).max().unwrap_or(0).max(fewest_allowed);
    if columns.len() > most + SPARE_COLUMNS || table.len() < 2 && fewest_allowed == 0 {
        return Columns::new();
    }
    let last_row = table.iter().rposition(|line| line.cells.len() > 1).unwrap_or(0);
    let mut aligned: Vec<Line> = Vec::new();
    for (at, mut line) in std::mem::take(table).into_iter().enumerate() {
        let mut places: Vec<usize> = Vec::new();
        for cell in &line.cells {
            places.push(overlapped(&columns, cell).start.max(places.last().map_or(0, |last| last + 1)));
        }
        if let Some(above) = aligned.last_mut().filter(|above| is_wrapped(above, &line, &places)) {
            line.cells.iter().zip(places).for_each(|(cell, place)| above.cells[place].add_line(cell));
            above.bottom = line.bottom;
            continue;
        }
        if line.cells.len() > 1 || at < last_row && is_figure(line.opening()) {
            for (cell, place) in std::mem::take(&mut line.cells).into_iter().zip(places) {
                line.cells.resize_with(place, || Cell { left: cell.left, right: cell.left, ..Cell::default() });
                line.cells.push(cell);
            }
        }
        aligned.push(line);
    }
    *table = aligned;
    columns
}

/// Whether each cell of `line` goes on with a sentence from the row above.
fn is_wrapped(above: &Line, line: &Line, places: &[usize]) -> bool {
    let goes_on = |(cell, &place): (&Cell, &usize)| {
        let begun = above.cells.get(place).map_or("", |cell| cell.text.text.as_str());
        cell.text.text.starts_with(char::is_lowercase) && begun.starts_with(char::is_uppercase) && begun.contains(' ')
    };
    above.cells.len() > 1
        && line.top - above.bottom < WIDEST_LEADING * line.size
        && line.cells.iter().zip(places).all(goes_on)
}

/// The fullest lines lay the columns out. A cell that reaches over several changes none.
fn find_columns(table: &[Line], mut columns: Columns) -> Columns {
    let is_new = columns.is_empty();
    let mut fullest: Vec<&Line> = table.iter().filter(|line| line.cells.len() > 1).collect();
    fullest.sort_by_key(|line| std::cmp::Reverse(line.cells.len()));
    for line in &fullest {
        let mut taken = None;
        for cell in &line.cells {
            let found = overlapped(&columns, cell);
            match found.len() {
                0 => columns.insert(found.start, (cell.left, cell.right)),
                1 if taken != Some(found.start) => {
                    let (left, right) = columns[found.start];
                    columns[found.start] = (left.min(cell.left), right.max(cell.right));
                }
                _ => {}
            }
            taken = Some(found.start);
        }
    }
    // A heading may be set to the left, and its figures to the right.
    let has_heading =
        is_new && !table[0].cells.iter().skip(1).any(|cell| is_figure(&cell.text.text) && cell.text.text.len() != 4);
    for at in (1..columns.len()).rev().filter(|_| is_new) {
        let is_in = |line: &Line, column: usize| {
            line.cells.iter().any(|cell| overlapped(&columns, cell) == (column..column + 1))
        };
        let is_heading =
            |column| has_heading && is_in(&table[0], column) && !table[1..].iter().any(|line| is_in(line, column));
        let is_headless = |column| !is_in(&table[0], column) && table[1..].iter().any(|line| is_in(line, column));
        let is_close = columns[at].0 - columns[at - 1].1 < 1.5 * table[0].size;
        let are_apart = || fullest.iter().any(|line| is_in(line, at - 1) && is_in(line, at));
        if is_heading(at - 1) && is_headless(at)
            || at > 1 && is_headless(at - 1) && is_heading(at)
            || is_close && !are_apart()
        {
            columns[at - 1].1 = columns.remove(at).1;
        }
    }
    columns
}
