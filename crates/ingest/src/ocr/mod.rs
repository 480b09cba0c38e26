//! Reads the words of scanned pages.

mod ink;
mod tesseract;
mod words;

use image::GrayImage;
use image::imageops::{rotate90, rotate180, rotate270};
use serde::{Deserialize, Serialize};

pub use tesseract::{OCR_LANGUAGES, Tesseract, check_ocr};
pub use words::Scan;

use crate::context::ParseContext;
use crate::pages::listed;
use crate::{Error, ErrorKind, Progress};

/// Means over a page's characters, in per cent. Below the first, the page may be lying on its side.
const TURNED_BELOW: f32 = 60.0;
const DOUBTFUL_BELOW: f32 = 75.0;
/// A page with a greater share of its ink outside all words gets a warning.
const UNREAD_INK: f32 = 0.3;

pub trait Recognizer {
    /// `Unsupported` says that OCR cannot be had.
    fn recognize(&mut self, picture: &GrayImage, progress: Progress) -> Result<Recognition, Error>;
}

#[derive(Serialize, Deserialize)]
pub struct Recognition {
    /// Tesseract's TSV.
    table: String,
    /// Which, and what to do about it.
    missing_language: Option<String>,
}

/// The pages of one file that need OCR.
#[derive(Default)]
pub struct Scanner {
    total: usize,
    done: usize,
    read: Vec<usize>,
    doubtful: Vec<usize>,
    partial: Vec<usize>,
    /// Characters.
    struck: usize,
    /// Why OCR cannot be had.
    pub unavailable: Option<String>,
}

impl Scanner {
    pub fn new(total: usize, context: &mut ParseContext) -> Result<Self, Error> {
        context.ocr_pages += total;
        let (count, limit) = (context.ocr_pages, context.options.limits.ocr_pages);
        let is_off = context.options.ocr_languages.is_none();
        if count > limit && !is_off {
            return Err(ErrorKind::TooLarge.because(format!("{count} pages need OCR, and the limit is {limit}")));
        }
        Ok(Self { total, unavailable: is_off.then(|| "OCR is turned off".into()), ..Self::default() })
    }

    /// None if OCR cannot be had, in which case nothing is drawn.
    pub fn scan(
        &mut self,
        draw: impl FnOnce() -> Result<GrayImage, Error>,
        context: &mut ParseContext,
    ) -> Result<Option<Scan>, Error> {
        if self.unavailable.is_some() {
            return Ok(None);
        }
        let (picture, progress) = (draw()?, Progress { pages_done: self.done, pages_total: self.total });
        self.done += 1;
        let mut attempt = |mut picture: GrayImage, quarter_turns| {
            let rules = ink::erase_rules(&mut picture);
            let Recognition { table, missing_language } = context.recognizer.recognize(&picture, progress)?;
            missing_language.into_iter().for_each(|cause| context.warn(format!("{cause}.")));
            Ok::<_, Error>(Scan::new(&table, &picture, rules, quarter_turns))
        };
        let mut best = match attempt(picture.clone(), 0) {
            Err(Error { kind: ErrorKind::Unsupported, detail }) => {
                self.unavailable = Some(detail);
                return Ok(None);
            }
            scan => scan?,
        };
        for (quarter_turns, turn) in [(1, rotate90 as fn(&GrayImage) -> GrayImage), (3, rotate270), (2, rotate180)] {
            if best.is_empty() || best.confidence() >= TURNED_BELOW && best.is_level() {
                break;
            }
            let turned = attempt(turn(&picture), quarter_turns)?;
            if turned.is_level() && turned.confidence() > best.confidence() + if best.is_level() { 10.0 } else { -10.0 }
            {
                best = turned;
            }
        }
        Ok(Some(best))
    }

    /// Notes that the text of page `number` is that of `scan`.
    pub fn accept(&mut self, number: usize, scan: &Scan) {
        if !scan.is_empty() {
            self.read.push(number);
            self.doubtful.extend(scan.is_doubtful().then_some(number));
        }
        self.partial.extend((scan.unread_share > UNREAD_INK).then_some(number));
        self.struck += scan.struck();
    }

    pub fn report(&self, context: &mut ParseContext) {
        if !self.read.is_empty() {
            context.warn(format!("The text of {} was read by OCR, which can misread.", listed(&self.read)));
        }
        if !self.partial.is_empty() {
            context.warn(format!(
                "Much of what is on {} is nothing that OCR could read, as with pictures.",
                listed(&self.partial)
            ));
        }
        context.omitted.struck += self.struck;
        if !self.doubtful.is_empty() {
            let pages = listed(&self.doubtful);
            context.warn(format!("OCR is unsure of {pages}, as with a poor scan, handwriting or another language."));
        }
    }
}
