//! Runs Tesseract, which is given nothing but pixels.

use std::io::{self, Read, Write};
use std::process::Command;
use std::sync::mpsc;

use image::GrayImage;

use super::{Recognition, Recognizer};
use crate::child::apart;
use crate::page::is_wide;
use crate::watcher::{check_cancelled, wait_for};
use crate::{Error, ErrorKind, Limits, Options, Progress, Watcher};

pub const OCR_LANGUAGES: &str = "eng+chi_sim";
const INSTALLING: &str = "on Debian or Ubuntu, run `sudo apt-get install tesseract-ocr tesseract-ocr-chi-sim`";

pub struct Tesseract<'a> {
    languages: Vec<&'a str>,
    /// Whether the last page was nearly all Chinese.
    is_chinese: bool,
    limits: Limits,
    pub watcher: &'a mut dyn Watcher,
}

/// Fails, with what to do about it, unless OCR can read all of `options`' languages.
pub fn check_ocr(options: &Options) -> Result<(), Error> {
    let blank = GrayImage::from_pixel(16, 16, [255].into());
    let progress = Progress { pages_done: 0, pages_total: 1 };
    let Recognition { missing_language, .. } = Tesseract::new(options, &mut ()).recognize(&blank, progress)?;
    missing_language.map_or(Ok(()), |cause| Err(ErrorKind::Unsupported.because(cause)))
}

impl<'a> Tesseract<'a> {
    pub fn new(options: &'a Options, watcher: &'a mut dyn Watcher) -> Self {
        let languages = options.ocr_languages.iter().flat_map(|all| all.split('+')).collect();
        Self { languages, is_chinese: false, limits: options.limits, watcher }
    }

    fn chosen(&self) -> String {
        let chinese: Vec<&str> =
            self.languages.iter().copied().filter(|name| self.is_chinese && name.starts_with("chi_")).collect();
        (if chinese.is_empty() { &self.languages } else { &chinese }).join("+")
    }

    fn run(&self, picture: &GrayImage) -> Result<Recognition, Error> {
        let unavailable = |cause: String| ErrorKind::Unsupported.because(format!("OCR {cause}; {INSTALLING}"));
        let mut command = Command::new("tesseract");
        command.args(["stdin", "stdout", "-l", &self.chosen(), "--psm", "3", "-c", "tessedit_create_tsv=1"]);
        // Its threads only wait for each other.
        let started = apart(&mut command, &["PATH", "TESSDATA_PREFIX"]).env("OMP_THREAD_LIMIT", "1").spawn();
        let mut child =
            started.map_err(|error| unavailable(format!("needs Tesseract, which cannot be run ({error})")))?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(mut input), Some(output), Some(log)) = pipes else { unreachable!("all three are piped") };
        let (table, log) = std::thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            scope.spawn(move || {
                writeln!(input, "P5 {} {} 255", picture.width(), picture.height())
                    .and_then(|()| input.write_all(picture))
            });
            scope.spawn(move || sender.send(text_of(output)));
            let log = scope.spawn(move || text_of(log));
            let table = wait_for(&receiver, &self.limits, self.watcher).inspect_err(|_| _ = child.kill());
            (table, log.join().unwrap_or_default())
        });
        let (status, table) = (child.wait(), table?.unwrap_or_default());
        let lacks = |language: &&&str| log.contains(&format!("Failed loading language '{language}'"));
        let lacking =
            self.languages.iter().find(lacks).map(|language| unavailable(format!("lacks the language {language}")));
        match status {
            Ok(status) if status.success() => {
                Ok(Recognition { table, missing_language: lacking.map(|error| error.detail) })
            }
            _ => Err(lacking.unwrap_or_else(|| {
                unavailable(format!("failed ({})", log.lines().last().unwrap_or("no cause given")))
            })),
        }
    }
}

impl Recognizer for Tesseract<'_> {
    fn recognize(&mut self, picture: &GrayImage, progress: Progress) -> Result<Recognition, Error> {
        if self.languages.is_empty() {
            return Err(ErrorKind::Unsupported.because("OCR is turned off"));
        }
        self.watcher.on_progress(progress);
        check_cancelled(self.watcher)?;
        let found = self.run(picture)?;
        // With another language beside it, Chinese is read worse and slower. The next page is likely as this one.
        let letters = || found.table.lines().skip(1).flat_map(str::chars).filter(|c| c.is_alphabetic());
        let is_chinese = letters().filter(|&c| is_wide(c)).count() * 3 > letters().count() * 2;
        let was = self.chosen();
        self.is_chinese = is_chinese;
        if self.chosen() == was || letters().next().is_none() { Ok(found) } else { self.run(picture) }
    }
}

fn text_of(mut pipe: impl Read) -> String {
    let mut bytes = Vec::new();
    _ = io::copy(&mut pipe, &mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}
