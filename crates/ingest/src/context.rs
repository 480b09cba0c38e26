//! What the readers of all formats share while they read one file: its limits, OCR, and what there is to tell.

use std::fmt::Display;

use crate::expansion::ExpansionBudget;
use crate::ocr::Recognizer;
use crate::{Decoded, Error, ErrorKind, Extracted, Format, Options};

/// Of files within files.
const DEEPEST_FILE: usize = 8;
const COMMENT_OPENING: &str = "[Comment";
pub const TRACKED_CHANGES: &str = "The file has tracked changes, which were read as if accepted.";
pub const UNREAD_PICTURES: &str = "Pictures were not read.";

pub struct ParseContext<'a> {
    pub options: &'a Options,
    pub recognizer: &'a mut dyn Recognizer,
    pub expansion: ExpansionBudget,
    /// Bytes so far.
    pub unpacked: usize,
    pub ocr_pages: usize,
    pub omitted: Omissions,
    warnings: Vec<String>,
    depth: usize,
}

/// Characters that were left out, white space aside.
#[derive(Clone, Copy, Default)]
pub struct Omissions {
    pub struck: usize,
    pub hidden: usize,
}

pub fn ink(text: &str) -> usize {
    text.chars().filter(|c| !c.is_whitespace()).count()
}

/// A paragraph that says whose remark it is. It must start a line.
pub fn comment(author: Option<&str>, text: &str) -> Option<String> {
    comment_on("", author, text)
}

pub fn comment_on(place: &str, author: Option<&str>, text: &str) -> Option<String> {
    let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let after = |word, text: &str| if ink(text) == 0 { String::new() } else { format!(" {word} {}", one_line(text)) };
    let (on, by) = (after("on", place), after("by", author.unwrap_or_default()));
    (ink(text) > 0).then(|| format!("{COMMENT_OPENING}{on}{by}: {}]", one_line(text)))
}

impl<'a> ParseContext<'a> {
    pub fn new(options: &'a Options, recognizer: &'a mut dyn Recognizer) -> Self {
        let (expansion, omitted) = (ExpansionBudget::new(options.limits), Omissions::default());
        Self { options, recognizer, expansion, unpacked: 0, ocr_pages: 0, omitted, warnings: Vec::new(), depth: 0 }
    }

    /// Each is told once.
    pub fn warn(&mut self, warning: impl AsRef<str>) {
        if !self.warnings.iter().any(|told| told == warning.as_ref()) {
            self.warnings.push(warning.as_ref().to_owned());
        }
    }

    pub fn decoded(&mut self, Decoded { text, encoding, warnings }: Decoded) -> Extracted {
        warnings.iter().for_each(|warning| self.warn(warning));
        Extracted { text, encoding: Some(encoding.into()), ..Extracted::default() }
    }

    pub fn count_unpacked(&mut self, bytes: usize) -> Result<(), Error> {
        self.unpacked = self.unpacked.saturating_add(bytes);
        self.options.limits.check_unpacked(self.unpacked)
    }

    /// Reads a file within this one. One that cannot be read gives a warning, and no text.
    pub fn nested(&mut self, name: impl Display, bytes: &[u8]) -> Result<Extracted, Error> {
        if self.depth == DEEPEST_FILE {
            return Err(ErrorKind::TooLarge.because(format!("files are nested more than {DEEPEST_FILE} deep")));
        }
        let around = (std::mem::take(&mut self.warnings), std::mem::take(&mut self.omitted));
        self.depth += 1;
        let read = crate::read(bytes, self);
        self.depth -= 1;
        (self.warnings, self.omitted) = around;
        match read {
            Ok(extracted) => {
                extracted.warnings.iter().for_each(|warning| self.warn(format!("In {name}: {warning}")));
                Ok(extracted)
            }
            Err(Error { kind: ErrorKind::Unsupported | ErrorKind::Damaged | ErrorKind::Password, detail }) => {
                self.warn(format!("Nothing of {name} was read: {detail}."));
                Ok(Extracted::default())
            }
            Err(error) => Err(error),
        }
    }

    pub fn finish(&mut self, mut extracted: Extracted) -> Result<Extracted, Error> {
        let Extracted { text, format, layout, .. } = &mut extracted;
        self.expansion.check()?;
        self.options.limits.check_text(text.len())?;
        let Omissions { struck, hidden } = self.omitted;
        let counted = |count| format!("{count} character{}", if count == 1 { "" } else { "s" });
        if struck > 0 {
            self.warn(format!("Text that is struck out was left out, {} in all.", counted(struck)));
        }
        if hidden > 0 {
            self.warn(format!("Text that is hidden from the reader was left out, {} in all.", counted(hidden)));
        }
        if text.contains('\u{FFFD}') && !self.warnings.iter().any(|warning| warning.contains("U+FFFD")) {
            self.warn("A symbol that stands for no known character is shown as U+FFFD.");
        }
        if *format != Format::Text {
            if text.trim().is_empty() {
                let told = self.warnings.iter().map(|warning| format!(". {}", warning.trim_end_matches('.')));
                let detail =
                    format!("the {} file has no text{}", format.name().to_uppercase(), told.collect::<String>());
                return Err(ErrorKind::Unsupported.because(detail));
            }
            let starts = text.match_indices(COMMENT_OPENING).map(|(at, _)| at);
            let line = |start: usize| start..text[start..].find('\n').map_or(text.len(), |length| start + length);
            layout.comments = starts.filter(|&at| at == 0 || text[..at].ends_with('\n')).map(line).collect();
        }
        Ok(Extracted { warnings: std::mem::take(&mut self.warnings), ..extracted })
    }
}
