//! Collects an RTF file's paragraphs and table rows as blocks of text.

use crate::expansion::ExpansionBudget;
use crate::paragraph::Paragraph;
use crate::table;

/// A cell as its row defines it.
#[derive(Clone, Copy, Default)]
pub struct CellShape {
    /// In twips.
    pub right: i32,
    pub is_merged_upward: bool,
}

#[derive(Default)]
pub struct Flow {
    blocks: Vec<String>,
    pub paragraph: Paragraph,
    /// Text boxes and comments wait for the end of their paragraph or table.
    pub asides: Vec<String>,
    pub is_in_table: bool,
    /// Of the open row, and of the cell that is being defined.
    pub shapes: Vec<CellShape>,
    pub next_shape: CellShape,
    cell: Vec<String>,
    cells: Vec<String>,
    rows: Vec<Vec<(CellShape, String)>>,
}

impl Flow {
    pub fn end_paragraph(&mut self, expansion: &mut ExpansionBudget) {
        let text = Some(self.paragraph.take().trim().to_owned()).filter(|text| !text.is_empty());
        if self.is_in_table {
            return self.cell.extend(text);
        }
        self.end_table(expansion);
        self.blocks.extend(text.into_iter().chain(self.asides.drain(..)));
    }

    pub fn end_cell(&mut self) {
        self.cell.push(self.paragraph.take());
        self.cells.push(std::mem::take(&mut self.cell).join("\n\n").trim().to_owned());
    }

    pub fn end_row(&mut self) {
        let last = self.shapes.last().map_or(0, |shape| shape.right);
        let undefined =
            (1..).map(|beyond| CellShape { right: last.saturating_add(1000 * beyond), ..CellShape::default() });
        self.rows.push(self.shapes.iter().copied().chain(undefined).zip(self.cells.drain(..)).collect());
    }

    pub fn finish(mut self, expansion: &mut ExpansionBudget) -> String {
        self.is_in_table = false;
        self.end_paragraph(expansion);
        self.blocks.retain(|block| !block.trim().is_empty());
        self.blocks.join("\n\n")
    }

    /// A cell takes several columns by being as wide as they are, so its column is told by where it starts.
    fn end_table(&mut self, expansion: &mut ExpansionBudget) {
        if !self.cell.is_empty() {
            self.cells.push(std::mem::take(&mut self.cell).join("\n\n"));
        }
        if !self.cells.is_empty() {
            self.end_row();
        }
        let mut edges: Vec<i32> = self.rows.iter().flatten().map(|(shape, _)| shape.right).collect();
        edges.sort_unstable();
        edges.dedup_by(|next, kept| next.abs_diff(*kept) < 50);
        let mut grid: Vec<Vec<String>> = Vec::new();
        for row in self.rows.drain(..) {
            let mut cells = Vec::new();
            for (shape, text) in row {
                let above = grid
                    .last()
                    .and_then(|above| above.get(cells.len()))
                    .filter(|_| shape.is_merged_upward && text.is_empty());
                cells.push(above.map_or(text, |above| expansion.copy(above)));
                let end = edges.partition_point(|&edge| edge <= shape.right).max(cells.len());
                expansion.add_cells(end - cells.len());
                cells.resize(if expansion.check().is_ok() { end } else { cells.len() }, String::new());
            }
            grid.push(cells);
        }
        self.blocks.extend((!grid.is_empty()).then(|| table::render(&grid)));
    }
}
