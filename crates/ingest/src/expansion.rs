//! Counts what a file makes by repeating itself. Merged cells in nested tables multiply, so a file of a kilobyte could
//! fill the memory long before there is a text to measure.

use crate::{Error, ErrorKind, Limits};

pub struct ExpansionBudget {
    limits: Limits,
    text_bytes: usize,
    cells: usize,
}

impl ExpansionBudget {
    pub fn new(limits: Limits) -> Self {
        Self { limits, text_bytes: 0, cells: 0 }
    }

    /// Empty once the limit is passed, which [`Self::check`] then reports.
    pub fn copy(&mut self, text: &str) -> String {
        self.text_bytes = self.text_bytes.saturating_add(text.len());
        if self.text_bytes > self.limits.text_bytes { String::new() } else { text.to_owned() }
    }

    /// Counts cells of a grid that the file does not spell out.
    pub fn add_cells(&mut self, count: usize) {
        self.cells = self.cells.saturating_add(count);
    }

    pub fn check(&self) -> Result<(), Error> {
        let limit = self.limits.text_bytes;
        if self.text_bytes > limit {
            return Err(ErrorKind::TooLarge.because(format!(
                "the file's merged cells, notes and clause numbers come to more than the limit of {limit} bytes of text"
            )));
        }
        self.limits.check_unpacked(self.cells.saturating_mul(size_of::<String>()))
    }
}
