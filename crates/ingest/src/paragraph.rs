//! Runs of text as their reader sees them, for every format that has runs.

use crate::context::{Omissions, ink};
use crate::scripts::{self, Script};
use crate::symbols::SymbolFont;

/// In points. Smaller type is there so as not to be read.
pub const SMALLEST_TYPE: f32 = 1.6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Look {
    pub script: Script,
    pub font: SymbolFont,
    pub is_struck: bool,
    pub is_hidden: bool,
}

impl Look {
    pub fn is_read(self) -> bool {
        !self.is_struck && !self.is_hidden
    }
}

#[derive(Default)]
pub struct Paragraph {
    text: String,
    /// A script may come in several runs, so it is written once it ends.
    script: Script,
    script_start: usize,
    /// If the last run was left out: whether it stood between words.
    gap: Option<bool>,
    has_omission: bool,
}

impl Paragraph {
    pub fn write(&mut self, text: &str, look: Look, omitted: &mut Omissions) {
        if !look.is_read() {
            *(if look.is_hidden { &mut omitted.hidden } else { &mut omitted.struck }) += ink(text);
            let is_spaced = !look.is_hidden && (text.starts_with(' ') || text.ends_with(' '));
            self.gap = Some(is_spaced || self.gap == Some(true));
            self.has_omission |= ink(text) > 0;
        } else if !text.is_empty() {
            let text = self.after_gap(text);
            self.set_script(look.script);
            self.text.extend(text.chars().filter(|&c| c != '\0').map(|c| look.font.shown(c)));
        }
    }

    /// Text that has no look of its own.
    pub fn push(&mut self, text: &str) {
        self.write(text, Look::default(), &mut Omissions::default());
    }

    /// As [`Self::push`], with a space after a digit, so that two and a half is not 21/2.
    pub fn push_formula(&mut self, formula: &str) {
        let is_digit = |c: char| c.is_ascii_digit();
        if self.text.ends_with(is_digit) && formula.starts_with(is_digit) {
            self.push(" ");
        }
        self.push(formula);
    }

    pub fn ends_with(&self, characters: &[char]) -> bool {
        self.text.ends_with(characters)
    }

    /// Whether it had text, and all of that was left out.
    pub fn is_omitted(&self) -> bool {
        self.has_omission && self.text.trim().is_empty()
    }

    /// All so far, to change at will.
    pub fn settled(&mut self) -> &mut String {
        self.set_script(Script::Baseline);
        &mut self.text
    }

    pub fn take(&mut self) -> String {
        std::mem::take(std::mem::take(self).settled())
    }

    /// Leaves one space where words were left out.
    fn after_gap<'a>(&mut self, text: &'a str) -> &'a str {
        let is_after_space = self.text.is_empty() || self.text.ends_with(char::is_whitespace);
        match self.gap.take() {
            Some(_) if is_after_space => return text.trim_start_matches(' '),
            Some(true) if text.starts_with(char::is_alphanumeric) => self.text.push(' '),
            _ => {}
        }
        text
    }

    fn set_script(&mut self, script: Script) {
        if script != self.script {
            scripts::apply(&mut self.text, self.script_start, self.script);
            (self.script, self.script_start) = (script, self.text.len());
        }
    }
}
