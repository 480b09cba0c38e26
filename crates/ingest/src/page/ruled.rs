//! Tables with rules: a span for each row, with its wrapped cells whole and its merged cells repeated.

use super::glyph::Glyph;
use super::grid::{Grid, grids};
use super::rows::{Row, add_line, rows};
use super::spans::{Span, spans};
use super::{Frame, Rect, bidi, is_figure, is_wide};
use crate::marks::MarkedText;

/// A cell of more lines frames a page or a column.
const MOST_LINES: usize = 30;
/// In points. An empty column that is narrower only keeps two others apart.
const NARROWEST_CELL: f32 = 16.0;

/// A line of one cell.
#[derive(Clone)]
struct CellLine {
    text: MarkedText,
    baseline: f32,
    size: f32,
    /// Whether it leaves its cell no room for more.
    is_full: bool,
}

type CellLines = Vec<CellLine>;

/// Takes the glyphs that are in tables out of `glyphs`.
pub fn take_tables(glyphs: &mut Vec<&Glyph>, rules: &[Rect], frame: Frame) -> Vec<Span> {
    let mut taken = Vec::new();
    for grid in grids(rules) {
        let (mut inside, mut outside) = (vec![vec![Vec::new(); grid.xs.len() - 1]; grid.ys.len() - 1], Vec::new());
        // A heading may lie over a rule that its ground covers, and a rule parts no word.
        let touch = |a: &&Glyph, b: &&Glyph| {
            a.baseline == b.baseline && (b.left - a.right).abs() < 0.08 * a.size && !a.is_blank() && !b.is_blank()
        };
        for word in glyphs.chunk_by(touch) {
            match grid.cell_at(word[0].area().union(word[word.len() - 1].area()).centre()) {
                Some((row, column)) => inside[row][column].extend(word),
                None => outside.extend(word),
            }
        }
        let index = inside.iter().flatten().flatten().map(|glyph: &&Glyph| glyph.index as usize).min().unwrap_or(0);
        if let Some(table) = cells_of(&grid, inside, frame).and_then(|cells| table_of(&grid, cells)) {
            let (left, right) = (grid.xs[0], grid.xs[grid.xs.len() - 1]);
            taken.extend(table.into_iter().map(|row| Span { left, right, index, is_table_row: true, ..row }));
            *glyphs = outside;
        }
    }
    taken
}

/// A cell that takes several columns is in the first. None if the rules do not part all of the columns.
fn cells_of(grid: &Grid, inside: Vec<Vec<Vec<&Glyph>>>, frame: Frame) -> Option<Vec<Vec<CellLines>>> {
    let (mut cells, mut with_columns, mut all) = (Vec::new(), 0, 0);
    for (row, mut glyphs) in inside.into_iter().enumerate() {
        let (mut own, mut end) = (vec![CellLines::new(); glyphs.len()], glyphs.len());
        for column in (0..glyphs.len()).rev().filter(|&column| !grid.is_open_left(row, column)) {
            let mut merged = glyphs.drain(column..).reduce(|left, right| [left, right].concat()).unwrap_or_default();
            merged.sort_by_key(|glyph| glyph.index);
            let room = grid.xs[end] - grid.xs[column];
            for line in rows(spans(&merged, frame)) {
                let mut parts = line.cells();
                let mut text = std::mem::take(&mut parts[0].text);
                parts[1..].iter().for_each(|part| text.join(" ", &part.text));
                with_columns += usize::from(parts.iter().skip(1).any(|part| is_figure(&part.text.text)));
                all += 1;
                let is_full = parts[parts.len() - 1].right - parts[0].left > room - 2.0 * Row::size(&line);
                own[column].push(CellLine { text, baseline: line.baseline(), size: line.size(), is_full });
            }
            end = column;
        }
        cells.push(own);
    }
    (with_columns * 5 <= all).then_some(cells)
}

fn table_of(grid: &Grid, mut cells: Vec<Vec<CellLines>>) -> Option<Vec<Span>> {
    // One that is empty here may not be so on the page before.
    let has_room = |column: usize| {
        grid.xs[column + 1] - grid.xs[column] > NARROWEST_CELL
            && (0..cells.len()).all(|row| !grid.is_open_left(row, column))
    };
    let is_used: Vec<bool> = (0..grid.xs.len() - 1)
        .map(|column| has_room(column) || cells.iter().any(|row| !row[column].is_empty()))
        .collect();
    let filled = |row: &Vec<CellLines>| row.iter().filter(|cell| !cell.is_empty()).count();
    // A chart has a grid too, with a few labels in it.
    if cells.iter().filter(|row| filled(row) > 1).count() * 3
        < cells.iter().filter(|row| filled(row) > 0).count().max(1)
    {
        return None;
    }
    let repeated: Vec<Vec<Option<MarkedText>>> =
        (0..is_used.len()).map(|column| take_merged(grid, &mut cells, column)).collect();
    let is_from_right =
        bidi::is_mostly_right_to_left(cells.iter().flatten().flatten().map(|line| line.text.text.as_str()));
    let mut table = Vec::new();
    for (at, row) in cells.into_iter().enumerate() {
        for part in unstacked(row) {
            if part.iter().any(|cell| cell.len() > MOST_LINES) {
                return None;
            }
            let Some(first) = part.iter().flatten().min_by(|a, b| a.baseline.total_cmp(&b.baseline)) else { continue };
            let mut columns: Vec<usize> = (0..part.len()).filter(|&column| is_used[column]).collect();
            if is_from_right {
                columns.reverse();
            }
            let mut text = MarkedText::default();
            for &column in &columns {
                let cell = repeated[column][at].clone().unwrap_or_else(|| unwrapped(&part[column]));
                text.append(if column == columns[0] { "" } else { "\t" }, &cell);
            }
            text.text.truncate(text.text.trim_end_matches('\t').len());
            table.push(Span { text, baseline: first.baseline, size: first.size, ..Span::default() });
        }
    }
    Some(table)
}

/// For each row, the text of the cell that it shares with other rows in `column`.
fn take_merged(grid: &Grid, cells: &mut [Vec<CellLines>], column: usize) -> Vec<Option<MarkedText>> {
    let (mut repeated, mut end) = (vec![None; cells.len()], cells.len());
    for start in (0..cells.len()).rev().filter(|&row| !grid.is_open_above(row, column)) {
        let rows = &mut cells[start..std::mem::replace(&mut end, start)];
        let is_level = |row: &Vec<CellLines>, line: &CellLine| {
            let others = row.iter().enumerate().filter(|(other, _)| *other != column).flat_map(|(_, cell)| cell);
            others.into_iter().any(|other| (other.baseline - line.baseline).abs() < 0.2 * line.size)
        };
        // Where only other columns have rules between the rows, each row still has a line of its own.
        let own_lines = rows.iter().filter(|row| row[column].iter().any(|line| is_level(row, line))).count();
        let has_neighbours = rows.iter().flatten().flatten().count() > rows.iter().map(|row| row[column].len()).sum();
        if rows.len() > 1 && has_neighbours && (own_lines < 2 || own_lines * 2 <= rows.len()) {
            let lines: CellLines = rows.iter_mut().flat_map(|row| std::mem::take(&mut row[column])).collect();
            repeated[start..start + rows.len()].fill(Some(unwrapped(&lines)));
        }
    }
    repeated
}

/// The rows that one row of the grid holds: several, where the table has no rules between them.
fn unstacked(row: Vec<CellLines>) -> Vec<Vec<CellLines>> {
    let tall: Vec<&CellLines> = row.iter().filter(|cell| cell.len() > 1).collect();
    let has_figures =
        |cell: &&CellLines| cell.iter().filter(|line| is_figure(&line.text.text)).count() > 1 && !is_one_number(cell);
    // Each line of the first cell begins a row, if the other cells begin anew beside it.
    let begins =
        |line: &CellLine| !line.text.text.starts_with(|c: char| c.is_lowercase() || is_wide(c) && line.is_full);
    let starts: Vec<f32> =
        tall.iter().take(1).flat_map(|cell| cell.iter()).map(|line| line.baseline - 0.5 * line.size).collect();
    let is_list = |cell: &&CellLines| {
        let begins_at =
            |start: &f32| cell.iter().any(|line| (0.0..line.size).contains(&(line.baseline - start)) && begins(line));
        // The other cells may be empty in some rows.
        let fewest = if std::ptr::eq(*cell, tall[0]) { starts.len() } else { starts.len() / 2 + 1 };
        starts.len() > 2 && starts.iter().filter(|start| begins_at(start)).count() >= fewest
    };
    let is_listed = tall.iter().all(is_list);
    if tall.len() < 2 || !tall.iter().any(has_figures) && !is_listed {
        return vec![row];
    }
    let columns = row.len();
    let mut lines: Vec<_> = row
        .into_iter()
        .enumerate()
        .flat_map(|(column, cell)| cell.into_iter().map(move |line| (column, line)))
        .collect();
    lines.sort_by(|a, b| a.1.baseline.total_cmp(&b.1.baseline));
    let part = |level: &[(usize, CellLine)]| {
        let mut cells = vec![CellLines::new(); columns];
        level.iter().for_each(|(column, line)| cells[*column].push(line.clone()));
        cells
    };
    let item = |line: &CellLine| starts.partition_point(|&start| start < line.baseline);
    let is_same_row = |(_, a): &(usize, CellLine), (_, b): &(usize, CellLine)| {
        if is_listed { item(a) == item(b) } else { b.baseline - a.baseline < 0.5 * b.size }
    };
    lines.chunk_by(is_same_row).map(part).collect()
}

/// A narrow column breaks even a long amount.
fn is_one_number(lines: &[CellLine]) -> bool {
    if !lines.split_last().is_some_and(|(_, before)| !before.is_empty() && before.iter().all(|line| line.is_full)) {
        return false;
    }
    let text: String = lines.iter().map(|line| line.text.text.as_str()).collect();
    let (whole, decimals) = text.split_once('.').unwrap_or((&text, ""));
    let is_grouped = whole.split(',').skip(1).all(|group| group.trim_end_matches(['%', ')']).len() == 3);
    is_figure(&text) && whole.contains(',') && is_grouped && !decimals.contains(['.', ','])
}

fn unwrapped(lines: &[CellLine]) -> MarkedText {
    let (mut text, is_number) = (MarkedText::default(), is_one_number(lines));
    for line in lines {
        if is_number { text.append("", &line.text) } else { add_line(&mut text, &line.text) }
    }
    text
}
