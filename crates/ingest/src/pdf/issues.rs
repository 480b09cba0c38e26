//! What there is to tell of a PDF's pages.

use super::content::Drawing;
use super::font::UNKNOWN;
use crate::context::{ParseContext, ink};
use crate::page::{Frame, Glyph, GlyphText, Visibility, spans};
use crate::pages::listed;
use crate::{Error, ErrorKind};

/// The numbers of the pages that were not read in full, by cause.
#[derive(Default)]
pub struct PageIssues {
    damaged: Vec<usize>,
    gaps: Vec<usize>,
    pub blank: Vec<usize>,
    pub pictures: Vec<usize>,
    /// Scans, without OCR.
    pub unread: Vec<usize>,
    /// Scans that were read from their own layer of text.
    pub layered: Vec<usize>,
    watermarked: Vec<usize>,
    watermark: String,
}

impl PageIssues {
    /// Drops the glyphs of a page whose fonts do not say which characters they draw, and returns whether it did.
    pub fn inspect(&mut self, number: usize, drawing: &mut Drawing) -> bool {
        let is_unknown =
            |glyph: &&Glyph| matches!(&glyph.text, GlyphText::Other(text) if &**text == UNKNOWN) && glyph.is_read();
        let unknown = drawing.glyphs.iter().filter(is_unknown).count();
        let is_unreadable = unknown > 0 && unknown * 2 > drawing.glyphs.iter().filter(|glyph| glyph.is_read()).count();
        if is_unreadable {
            drawing.glyphs.clear();
        }
        self.gaps.extend((unknown > 0 && !is_unreadable).then_some(number));
        self.damaged.extend(drawing.is_damaged.then_some(number));
        is_unreadable
    }

    pub fn count_omissions(&mut self, number: usize, drawing: &Drawing, context: &mut ParseContext) {
        let mut watermark = Vec::new();
        for glyph in &drawing.glyphs {
            match glyph.visibility {
                Visibility::Hidden => context.omitted.hidden += ink(&glyph.text),
                Visibility::Struck => context.omitted.struck += ink(&glyph.text),
                Visibility::Watermark => watermark.push(glyph),
                _ => {}
            }
        }
        if let Some(first) = spans(&watermark, Frame::new(0, drawing.size)).into_iter().next() {
            self.watermarked.push(number);
            self.watermark = first.text.text;
        }
    }

    /// `no_ocr` is why the unread pages are so.
    pub fn report(mut self, no_ocr: &str, context: &mut ParseContext) {
        self.blank.retain(|page| !self.damaged.contains(page));
        let causes = [
            (self.damaged, "The file is damaged on {}, where text may be missing or wrong.".to_owned()),
            (self.unread, format!("What is scanned or only drawn on {{}} was not read: {no_ocr}.")),
            (
                self.layered,
                "The text of {} is what another program's OCR left in the file, and was not checked against the scan."
                    .into(),
            ),
            (self.blank, "There is no text on {}.".into()),
            (self.pictures, "Any words in the pictures on {} were not read.".into()),
            (self.gaps, "Symbols on {} stand for no known character, and are shown as U+FFFD.".into()),
            (self.watermarked, format!("A watermark was left out on {{}}, such as “{:.60}”.", self.watermark)),
        ];
        for (mut pages, warning) in causes.into_iter().filter(|(pages, _)| !pages.is_empty()) {
            pages.sort_unstable();
            context.warn(warning.replacen("{}", &listed(&pages), 1));
        }
    }

    /// For a file with no text at all, if its pages tell why.
    pub fn refusal(&self, no_ocr: &str) -> Option<Error> {
        if !self.damaged.is_empty() {
            return Some(
                ErrorKind::Damaged.because(format!("the PDF is damaged on {}, and has no text", listed(&self.damaged))),
            );
        }
        (!self.unread.is_empty()).then(|| {
            ErrorKind::Unsupported.because(format!("the PDF's text is only in scans or drawings, and {no_ocr}"))
        })
    }
}
