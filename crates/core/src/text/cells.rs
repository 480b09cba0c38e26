//! The cells of a table's row, which bars, tabs or wide gaps part.

/// Without the empty ones.
pub fn cells(row: &str) -> impl Iterator<Item = &str> {
    row.split(['|', '\t']).flat_map(|part| part.split("  ")).map(str::trim).filter(|cell| !cell.is_empty())
}

pub fn is_figure(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit()) && !cell.contains(char::is_alphabetic)
}

/// Whether a line is a label and then figures alone. Justified prose has wide gaps too, but has words between them.
pub fn is_row_of_figures(line: &str) -> bool {
    let after_label = || cells(line).skip(1);
    after_label().any(is_figure) && !after_label().any(|cell| cell.contains(char::is_alphabetic))
}
