//! A file's bytes in; its text, page map and warnings out. `docs/documents.md` says how each format is read.

mod child;
mod docx;
mod error;
mod expansion;
mod html;
mod numerals;
mod pages;
mod pdf;
#[cfg(target_os = "linux")]
mod sandbox;
mod sniff;
mod table;
mod text;

use serde::{Deserialize, Serialize};

pub use child::{CHILD_ARGUMENT, extract_in_child, run_if_child};
pub use error::{Error, ErrorKind};
pub use pages::PageMap;
pub use text::{Decoded, decode_text};

/// Goes up whenever a file that was read before would give another text or page map.
pub const EXTRACTOR_VERSION: u32 = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Text,
    Html,
    Pdf,
    Docx,
}

impl Format {
    pub const ALL: [Self; 4] = [Self::Text, Self::Html, Self::Pdf, Self::Docx];

    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Html => "html",
            Self::Pdf => "pdf",
            Self::Docx => "docx",
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// Of the text that comes out, as UTF-8.
    pub text_bytes: usize,
    /// Of all that is unpacked to get at the text. Pictures never are.
    pub unpacked_bytes: usize,
    /// This and `seconds` bind only a child process.
    pub memory_bytes: u64,
    pub seconds: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { text_bytes: 256 << 20, unpacked_bytes: 256 << 20, memory_bytes: 2 << 30, seconds: 60 }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Options {
    /// Of a text or HTML file, in place of what is declared or guessed.
    pub encoding: Option<String>,
    /// Of a PDF.
    pub password: Option<String>,
    pub limits: Limits,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Extracted {
    pub text: String,
    pub format: Format,
    /// What a text or HTML file was read as.
    pub encoding: Option<String>,
    pub pages: PageMap,
    /// Whole sentences, on all that was guessed, changed or left out.
    pub warnings: Vec<String>,
}

/// Reads a file in this process. For files from other people there is [`extract_in_child`].
pub fn extract(bytes: &[u8], options: &Options) -> Result<Extracted, Error> {
    let format = sniff::format(bytes)?;
    let mut extracted = match format {
        Format::Text => {
            let Decoded { text, encoding, warnings } = decode_text(bytes, options.encoding.as_deref())?;
            Extracted { text, encoding: Some(encoding.into()), warnings, ..Extracted::default() }
        }
        Format::Html => html::read(bytes, options)?,
        Format::Pdf => pdf::read(bytes, options)?,
        Format::Docx => docx::read(bytes, &options.limits)?,
    };
    options.limits.check_text(extracted.text.len())?;
    if options.password.is_some() && format != Format::Pdf {
        extracted.warnings.push("Only a PDF has a password, so `password` was not used.".into());
    }
    if options.encoding.is_some() && extracted.encoding.is_none() {
        extracted.warnings.push("A PDF or DOCX file states its own encoding, so `encoding` was not used.".into());
    }
    Ok(Extracted { format, ..extracted })
}

impl Limits {
    fn check_text(&self, bytes: usize) -> Result<(), Error> {
        let limit = self.text_bytes;
        if bytes > limit {
            return Err(
                ErrorKind::TooLarge.because(format!("{bytes} bytes of text are more than the limit of {limit}"))
            );
        }
        Ok(())
    }

    fn check_unpacked(&self, bytes: usize) -> Result<(), Error> {
        let limit = self.unpacked_bytes;
        if bytes > limit {
            return Err(
                ErrorKind::TooLarge.because(format!("the file unpacks to more than the limit of {limit} bytes"))
            );
        }
        Ok(())
    }
}
