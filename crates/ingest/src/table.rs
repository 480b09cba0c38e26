//! A table as text: a line for each row, so that a row can be quoted.

/// A longer cell of several paragraphs lays a page out, and holds no datum.
const LONGEST_CELL: usize = 1000;

/// `rows` has a cell for each column of the grid. Columns and rows with nothing in them are left out.
pub fn render(rows: &[Vec<String>]) -> String {
    let mut is_used = vec![false; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        is_used[column] |= !cell.trim().is_empty();
    }
    let line = |row: &Vec<String>| {
        let mut cells: Vec<_> =
            row.iter().zip(&is_used).filter(|(_, used)| **used).map(|(cell, _)| cell.trim()).collect();
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty())? + 1);
        if cells.len() == 1 || cells.iter().any(|cell| cell.len() > LONGEST_CELL && cell.contains('\n')) {
            cells.retain(|cell| !cell.is_empty());
            return Some(cells.join("\n\n"));
        }
        Some(cells.into_iter().map(on_one_line).collect::<Vec<_>>().join(" | ").trim_start().to_owned())
    };
    rows.iter().filter_map(line).collect::<Vec<_>>().join("\n")
}

/// Semicolons part the rows of a table inside the cell.
fn on_one_line(cell: &str) -> String {
    let lines = |paragraph: &str| paragraph.trim().replace('\n', if paragraph.contains(" | ") { "; " } else { " " });
    cell.split("\n\n").map(lines).filter(|paragraph| !paragraph.is_empty()).collect::<Vec<_>>().join(" ")
}
