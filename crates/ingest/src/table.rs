//! A table as text: a line for each row, so that a row can be quoted.

use crate::expansion::ExpansionBudget;

/// HTML's own limit on `colspan`.
const WIDEST_CELL: usize = 1000;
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

/// Builds the rows of a table whose cells state how many columns and rows they take.
#[derive(Default)]
pub struct Grid {
    rows: Vec<Vec<String>>,
    /// For each column, how many rows the table has when the cell from above ends.
    merged_until: Vec<usize>,
}

impl Grid {
    pub fn begin_row(&mut self, expansion: &mut ExpansionBudget) {
        self.repeat_merged(expansion);
        self.rows.push(Vec::new());
    }

    pub fn add_cell(&mut self, text: String, columns: usize, rows: usize, expansion: &mut ExpansionBudget) {
        if self.rows.is_empty() {
            self.rows.push(Vec::new());
        }
        self.repeat_merged(expansion);
        let (columns, last) = (columns.clamp(1, WIDEST_CELL), self.rows.len() - 1);
        expansion.add_cells(columns - 1);
        let start = self.rows[last].len();
        self.rows[last].push(text);
        self.rows[last].resize(start + columns, String::new());
        self.merged_until.resize(self.merged_until.len().max(start + columns), 0);
        self.merged_until[start..start + columns].fill(last.saturating_add(rows.max(1)));
    }

    pub fn render(mut self, expansion: &mut ExpansionBudget) -> String {
        self.repeat_merged(expansion);
        render(&self.rows)
    }

    /// Gives the last row the cells that reach into it from above, up to its next free column. A row stands alone as
    /// a quote only if it has them.
    fn repeat_merged(&mut self, expansion: &mut ExpansionBudget) {
        let count = self.rows.len();
        let [.., above, row] = self.rows.as_mut_slice() else { return };
        while self.merged_until.get(row.len()).is_some_and(|&until| until >= count) {
            expansion.add_cells(1);
            row.push(expansion.copy(above.get(row.len()).map_or("", String::as_str)));
        }
    }
}
