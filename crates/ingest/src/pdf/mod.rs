//! A PDF's text, page by page: glyphs, then spans, then rows, then the order to read them in.

mod codes;
mod content;
mod font;
mod margins;
mod order;
mod rows;
mod streams;

use std::panic::{AssertUnwindSafe, catch_unwind};

use hayro_syntax::object::Dict;
use hayro_syntax::{DecryptionError, LoadPdfError, Pdf};

use crate::pages::listed;
use crate::{Error, ErrorKind, Extracted, Options, PageMap};
use content::{Interpreter, PageGlyphs};
use rows::PageText;

/// A scanner's stamp or a caption: not what a page-sized picture says.
const FEW_GLYPHS: usize = 100;

pub fn read(bytes: &[u8], options: &Options) -> Result<Extracted, Error> {
    let pdf = open(bytes, options.password.as_deref())?;
    let mut interpreter = Interpreter::new(&options.limits);
    let (mut page_texts, mut issues) = (Vec::new(), PageIssues::default());
    for (number, page) in (1..).zip(pdf.pages().iter()) {
        let drawn = catch_unwind(AssertUnwindSafe(|| interpreter.page(page)));
        let mut drawn = drawn.unwrap_or_else(|_| PageGlyphs { is_damaged: true, ..PageGlyphs::default() });
        options.limits.check_unpacked(interpreter.unpacker.total)?;
        issues.inspect(number, &mut drawn);
        page_texts.push(PageText::new(&drawn.glyphs, page.render_dimensions().1));
    }
    if page_texts.iter().all(PageText::is_empty) {
        return Err(issues.refusal());
    }

    let mut warnings = issues.warnings();
    warnings.extend(margins::remove_running_lines(&mut page_texts));
    let (mut text, mut starts) = (String::new(), Vec::new());
    for page_text in page_texts {
        let page = order::text_of(page_text);
        if !text.is_empty() && !page.is_empty() {
            // A blank line would end the sentence that runs on to this page.
            text += if text.ends_with(order::SENTENCE_ENDS) && !page.starts_with(char::is_lowercase) {
                "\n\n"
            } else {
                "\n"
            };
        }
        starts.push(text.len());
        text += &page;
    }
    if text.contains(|c| matches!(c, '\u{5D0}'..='\u{6FF}' | '\u{FB1D}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}')) {
        warnings.push("Right-to-left text is given as it is drawn, from the left, so it may be reversed.".into());
    }
    Ok(Extracted { text, pages: PageMap(starts), warnings, ..Extracted::default() })
}

fn open(bytes: &[u8], password: Option<&str>) -> Result<Pdf, Error> {
    let damaged = |cause: &str| ErrorKind::Damaged.because(format!("the PDF is {cause}"));
    // The parser would recover what it can of a cut file, and say nothing of the rest.
    let end = bytes.iter().rposition(|&byte| byte != 0 && !byte.is_ascii_whitespace()).map_or(0, |at| at + 1);
    if !bytes[end.saturating_sub(1024)..end].windows(5).any(|window| window == b"%%EOF") {
        return Err(damaged(&format!("cut: its {} bytes do not end with %%EOF", bytes.len())));
    }
    let attempt = |password| Pdf::new_with_password(bytes.to_vec(), password);
    let opened =
        attempt(password.unwrap_or_default()).or_else(|error| password.and_then(|_| attempt("").ok()).ok_or(error));
    let pdf = opened.map_err(|error| match error {
        LoadPdfError::Decryption(DecryptionError::PasswordProtected) => ErrorKind::Password.because(match password {
            Some(_) => "the `password` does not open the PDF",
            None => "the PDF is locked; give its `password`",
        }),
        LoadPdfError::Decryption(cause) => {
            ErrorKind::Unsupported.because(format!("the PDF cannot be decrypted: {cause}"))
        }
        LoadPdfError::Invalid => damaged("damaged: its pages cannot be found"),
    })?;

    // A page that is lost altogether would shift the numbers of all that follow.
    let first = pdf.pages().first().ok_or_else(|| damaged("damaged: it has no pages"))?;
    let root = std::iter::successors(Some(first.raw().clone()), |node| node.get::<Dict>("Parent")).take(100).last();
    match (root.and_then(|root| root.get::<usize>("Count")), pdf.pages().len()) {
        (Some(stated), found) if found < stated => {
            Err(damaged(&format!("damaged: it has {found} of its {stated} pages")))
        }
        _ => Ok(pdf),
    }
}

/// The numbers of the pages that were not read in full, by cause.
#[derive(Default)]
struct PageIssues {
    damaged: Vec<usize>,
    unreadable: Vec<usize>,
    blank: Vec<usize>,
    pictures: Vec<usize>,
    gaps: Vec<usize>,
}

impl PageIssues {
    fn inspect(&mut self, number: usize, drawn: &mut PageGlyphs) {
        let shown = drawn.glyphs.iter().filter(|glyph| !glyph.text.trim().is_empty()).count();
        let unknown = drawn.glyphs.iter().filter(|glyph| &*glyph.text == font::UNKNOWN).count();
        if unknown * 2 > shown {
            drawn.glyphs.clear();
            self.unreadable.push(number);
        } else if unknown > 0 {
            self.gaps.push(number);
        }
        if drawn.is_damaged {
            self.damaged.push(number);
        } else if shown == 0 {
            self.blank.push(number);
        } else if shown < FEW_GLYPHS && drawn.pictured > 0.5 {
            self.pictures.push(number);
        }
    }

    fn warnings(&self) -> Vec<String> {
        let causes = [
            (&self.damaged, "The file is damaged on {}, where text may be missing or wrong."),
            (
                &self.unreadable,
                "The fonts on {} do not say which characters they draw, so nothing there was read; run OCR.",
            ),
            (&self.blank, "There is no text on {}; a scan needs OCR."),
            (&self.pictures, "There is little text and a large picture on {}; a scan needs OCR."),
            (&self.gaps, "Symbols on {} stand for no known character, and are shown as U+FFFD."),
        ];
        let causes = causes.into_iter().filter(|(pages, _)| !pages.is_empty());
        causes.map(|(pages, warning)| warning.replace("{}", &listed(pages))).collect()
    }

    fn refusal(&self) -> Error {
        if !self.damaged.is_empty() {
            return ErrorKind::Damaged
                .because(format!("the PDF is damaged on {}, and has no text", listed(&self.damaged)));
        }
        let cause = match self.unreadable.is_empty() {
            true => "the PDF has no text on any page, as when it is a scan",
            false => "the PDF's fonts do not say which characters they draw",
        };
        ErrorKind::Unsupported.because(format!("{cause}; run OCR on it (ocrmypdf does), and send the result"))
    }
}
