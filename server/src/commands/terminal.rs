//! What commands show on standard error.

use std::io::{self, IsTerminal};

/// Control characters are shown, not sent: a document or a file's name must not be able to drive the terminal.
pub fn harmless(line: &str) -> String {
    let shown = |c: char| if c.is_control() && c != '\t' { c.escape_default().to_string() } else { c.to_string() };
    line.chars().map(shown).collect()
}

/// Progress on one line of the terminal.
pub struct StatusLine;

impl StatusLine {
    pub fn show(&self, status: &str) {
        if io::stderr().is_terminal() {
            eprint!("\r\x1b[K{}", harmless(status));
        }
    }

    /// A line that stays.
    pub fn tell(&self, line: &str) {
        self.show("");
        eprintln!("{}", harmless(line));
    }

    /// For work that takes long: a log gets it as a line.
    pub fn report(&self, status: &str) {
        if io::stderr().is_terminal() { self.show(status) } else { self.tell(status) }
    }
}
