//! A PDF's text, page by page: what it draws, less what cannot be seen, and with OCR for what is only a picture.

mod annotations;
mod codes;
mod content;
mod font;
mod graphics;
mod issues;
mod layers;
mod matrix;
mod raster;
mod scans;
mod shapes;
mod streams;
mod strokes;
mod typesetting;
mod visibility;

use std::panic::{AssertUnwindSafe, catch_unwind};

use hayro_syntax::object::Dict;
use hayro_syntax::{DecryptionError, LoadPdfError, Pdf};

pub use raster::render;

use crate::context::ParseContext;
use crate::ocr::Scanner;
use crate::page::{self, PageText, Visibility};
use crate::{Error, ErrorKind, Extracted};
use content::{Drawing, Interpreter};
use issues::PageIssues;
use scans::{NOTABLE_PICTURE, PictureCounts, needs_ocr};

pub fn read(bytes: &[u8], context: &mut ParseContext) -> Result<Extracted, Error> {
    let pdf = open(bytes, context.options.password.as_deref())?;
    let catalog = pdf.xref().get::<Dict>(pdf.xref().root_id()).unwrap_or_else(Dict::empty);
    let mut interpreter =
        Interpreter::new(&catalog, context.options.limits.unpacked_bytes.saturating_sub(context.unpacked));
    let (mut issues, mut counts, mut spare) = (PageIssues::default(), PictureCounts::default(), Vec::new());
    let (mut pages, mut pictured, mut suspects) = (Vec::new(), Vec::new(), Vec::new());
    for (number, page) in (1..).zip(pdf.pages().iter()) {
        let before = interpreter.unpacker.total;
        let drawing = catch_unwind(AssertUnwindSafe(|| interpreter.page(page, std::mem::take(&mut spare))));
        let mut drawing =
            drawing.unwrap_or_else(|_| Drawing { is_damaged: true, size: (1.0, 1.0), ..Drawing::default() });
        context.count_unpacked(interpreter.unpacker.total - before)?;
        visibility::hide_unseen(&mut drawing);
        visibility::mark_watermarks(&mut drawing);
        strokes::apply(&mut drawing);
        let (is_unreadable, pictures) = (issues.inspect(number, &mut drawing), counts.count(&drawing));
        // Whether a picture is this page's own is known only at the end.
        if is_unreadable || needs_ocr(&drawing, &pictures, &counts) {
            suspects.push((number, drawing, is_unreadable));
            pages.push(PageText::of_layers(Vec::new(), 0.0));
        } else {
            issues.count_omissions(number, &drawing, context);
            pages.push(scans::page_text(&mut drawing, None));
            spare = drawing.glyphs;
        }
        pictured.push(pictures);
    }

    let is_scan = |(number, drawing, is_unreadable): &(usize, Drawing, bool)| {
        *is_unreadable || needs_ocr(drawing, &pictured[number - 1], &counts)
    };
    let scanned: Vec<usize> = suspects.iter().filter(|suspect| is_scan(suspect)).map(|(number, ..)| *number).collect();
    let mut scanner = Scanner::new(scanned.len(), context)?;
    for (number, mut drawing, _) in suspects {
        let scan = if scanned.contains(&number) {
            scan(&pdf, number, &mut drawing, (&mut scanner, &mut issues), context)?
        } else {
            None
        };
        issues.count_omissions(number, &drawing, context);
        pages[number - 1] = scans::page_text(&mut drawing, scan);
    }

    let no_ocr = scanner.unavailable.clone().unwrap_or_default();
    if let Some(refusal) = issues.refusal(&no_ocr).filter(|_| pages.iter().all(PageText::is_empty)) {
        return Err(refusal);
    }
    issues.blank =
        (1..=pages.len()).filter(|number| pages[number - 1].is_empty() && !issues.unread.contains(number)).collect();
    issues.pictures = (1..=pages.len())
        .filter(|number| counts.own_share(&pictured[number - 1]) > NOTABLE_PICTURE && !scanned.contains(number))
        .collect();
    issues.report(&no_ocr, context);
    scanner.report(context);
    if catalog.get::<Dict>("Names").is_some_and(|names| names.contains_key("EmbeddedFiles")) {
        context.warn("Files that are attached to the PDF were not read.");
    }
    Ok(page::assemble(pages, context))
}

/// Unseen text on a scan may say anything, so it is used only where our own OCR cannot read the page.
fn scan(
    pdf: &Pdf,
    number: usize,
    drawing: &mut Drawing,
    (scanner, issues): (&mut Scanner, &mut PageIssues),
    context: &mut ParseContext,
) -> Result<Option<(crate::ocr::Scan, f32)>, Error> {
    let scale = raster::scan_scale(drawing.size);
    let mut scan = scanner.scan(|| Ok(raster::grey(&pdf.pages()[number - 1], scale)), context)?;
    scan.iter_mut().for_each(|scan| scans::leave_out_typed(scan, drawing));
    if scan.as_ref().is_none_or(|scan| scan.is_doubtful() && !scan.is_empty()) && scans::use_ocr_layer(drawing) {
        issues.layered.push(number);
        return Ok(None);
    }
    let Some(scan) = scan else {
        issues.unread.push(number);
        return Ok(None);
    };
    scanner.accept(number, &scan);
    if !scan.is_empty() {
        // The layer that was replaced is no omission.
        drawing.glyphs.retain(|glyph| glyph.visibility != Visibility::Hidden);
    }
    Ok(Some((scan, 1.0 / scale)))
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
