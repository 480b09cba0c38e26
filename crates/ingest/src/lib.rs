//! A file's bytes in; its text, pages, layout and warnings out. `docs/documents.md` says how each format is read.

mod child;
mod colour;
mod context;
mod error;
mod expansion;
mod folder;
mod format;
mod html;
mod layout;
mod mail;
mod marks;
mod math;
mod numerals;
mod ocr;
mod office;
mod page;
mod pages;
mod paragraph;
mod pdf;
mod picture;
mod rtf;
#[cfg(target_os = "linux")]
mod sandbox;
mod scripts;
mod symbols;
mod table;
mod text;
mod watcher;
mod xml;

use serde::{Deserialize, Serialize};

pub use child::{CHILD_ARGUMENT, extract_in_child, render_in_child, run_if_child};
pub use error::{Error, ErrorKind};
pub use folder::{ListedFile, files_in};
pub use format::Format;
pub use layout::{Layout, Ocr, PageBox, Placement};
pub use ocr::{OCR_LANGUAGES, check_ocr};
pub use pages::PageMap;
pub use text::{Decoded, decode_text};
pub use watcher::{Progress, Watcher};

use context::ParseContext;

/// Goes up whenever a file that was read before would give another text or page map.
pub const EXTRACTOR_VERSION: u32 = 3;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// Of the text that comes out, as UTF-8.
    pub text_bytes: usize,
    /// Of all that is unpacked to get at the text.
    pub unpacked_bytes: usize,
    /// The pages and pictures of one file that are read by OCR.
    pub ocr_pages: usize,
    /// This binds only a child process.
    pub memory_bytes: u64,
    /// For a child process, and again for each page that is read by OCR.
    pub seconds: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { text_bytes: 256 << 20, unpacked_bytes: 256 << 20, ocr_pages: 1000, memory_bytes: 2 << 30, seconds: 60 }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Options {
    /// Of a text, an HTML file or a mail, in place of what is declared or guessed.
    pub encoding: Option<String>,
    /// Of a PDF.
    pub password: Option<String>,
    /// Tesseract's names, joined by `+`. None turns OCR off.
    pub ocr_languages: Option<String>,
    pub limits: Limits,
}

impl Default for Options {
    fn default() -> Self {
        Self { encoding: None, password: None, ocr_languages: Some(OCR_LANGUAGES.into()), limits: Limits::default() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Extracted {
    /// This and the layout pass between processes as bytes, which is quicker than JSON.
    #[serde(skip)]
    pub text: String,
    #[serde(skip)]
    pub layout: Layout,
    pub format: Format,
    /// What a text, an HTML file or a mail was read as.
    pub encoding: Option<String>,
    pub pages: PageMap,
    /// Whole sentences, on all that was guessed, changed or left out.
    pub warnings: Vec<String>,
}

/// Reads a file in this process. For files from other people there is [`extract_in_child`].
pub fn extract(bytes: &[u8], options: &Options) -> Result<Extracted, Error> {
    extract_with(bytes, options, &mut ocr::Tesseract::new(options, &mut ()))
}

fn extract_with(bytes: &[u8], options: &Options, recognizer: &mut dyn ocr::Recognizer) -> Result<Extracted, Error> {
    let mut extracted = read(bytes, &mut ParseContext::new(options, recognizer))?;
    if options.password.is_some() && !matches!(extracted.format, Format::Pdf | Format::Eml) {
        extracted.warnings.push("Only a PDF has a password, so `password` was not used.".into());
    }
    if options.encoding.is_some() && extracted.encoding.is_none() {
        extracted.warnings.push("This format states its own encoding, so `encoding` was not used.".into());
    }
    Ok(extracted)
}

/// A whole file, or one inside another.
fn read(bytes: &[u8], context: &mut ParseContext) -> Result<Extracted, Error> {
    let format = Format::of(bytes)?;
    let extracted = match format {
        Format::Text => context.decoded(decode_text(bytes, context.options.encoding.as_deref())?),
        Format::Html => html::read(bytes, None, &[], context)?,
        Format::Pdf => pdf::read(bytes, context)?,
        Format::Image => picture::read(bytes, context)?,
        Format::Rtf => rtf::read(bytes, context)?,
        Format::Eml | Format::Mhtml => mail::read(bytes, format, context)?,
        Format::Xls => office::read_xls(bytes, context)?,
        _ => office::read_package(bytes, format, context)?,
    };
    context.finish(Extracted { format, ..extracted })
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

    fn timed_out(&self) -> Error {
        ErrorKind::TooLarge.because(format!("reading the file takes more than the limit of {} seconds", self.seconds))
    }
}
