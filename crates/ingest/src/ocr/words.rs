//! The words that Tesseract found, as the spans of a page.

use image::GrayImage;

use super::DOUBTFUL_BELOW;
use super::ink::{ink_in, is_through};
use crate::context::ink;
use crate::marks::Spot;
use crate::page::{Frame, Glyph, Rect, Span, Visibility, is_wide, median, spans_and_tables};

/// A confidence, in per cent.
const UNSURE_MARK: f32 = 70.0;

struct Word {
    /// Its block, paragraph and line.
    line: [u32; 3],
    area: Rect,
    confidence: f32,
    text: String,
    is_struck: bool,
}

/// In the pixels of the picture as it was turned to be read.
pub struct Scan {
    words: Vec<Word>,
    rules: Vec<Rect>,
    size: (f32, f32),
    /// Clockwise.
    quarter_turns: u8,
    /// Of the ink.
    pub(super) unread_share: f32,
}

impl Scan {
    /// `rules` were erased from `picture`.
    pub(super) fn new(table: &str, picture: &GrayImage, rules: Vec<Rect>, quarter_turns: u8) -> Self {
        let word = |row: &str| {
            let (numbers, text) = row.rsplit_once('\t')?;
            let numbers: Vec<f32> = numbers.split('\t').map(|number| number.parse().ok()).collect::<Option<_>>()?;
            let [_, _, block, paragraph, line, _, left, top, width, height, confidence] = numbers[..] else {
                return None;
            };
            let area = Rect { left, top, right: left + width, bottom: top + height };
            // A table's rules come out as bars.
            let text = Some(text.trim()).filter(|text| !text.chars().all(|c| c == '|' || c == '_'))?;
            Some(Word {
                line: [block, paragraph, line].map(|number| number as u32),
                area,
                confidence,
                text: text.into(),
                is_struck: false,
            })
        };
        let mut words: Vec<Word> = table.lines().filter_map(word).collect();
        let size = (picture.width() as f32, picture.height() as f32);
        let all_ink = ink_in(picture, Rect::around([(0.0, 0.0), size]));
        let unread_share =
            (all_ink - words.iter().map(|word| ink_in(picture, word.area)).sum::<f32>()) / all_ink.max(1.0);
        // What is left of a rule reads as a dash or a tilde.
        words.retain(|word| {
            rules.is_empty() || word.confidence > UNSURE_MARK || word.text.contains(char::is_alphanumeric)
        });
        for word in words.iter_mut().filter(|word| word.text.contains(char::is_alphanumeric)) {
            word.is_struck = rules.iter().any(|&rule| is_through(picture, rule, word.area));
        }
        Self { words, rules, size, quarter_turns, unread_share }
    }

    /// In characters.
    pub(super) fn struck(&self) -> usize {
        self.words.iter().filter(|word| word.is_struck).map(|word| ink(&word.text)).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn is_turned(&self) -> bool {
        self.quarter_turns != 0
    }

    pub fn is_doubtful(&self) -> bool {
        self.confidence() < DOUBTFUL_BELOW
    }

    pub(super) fn confidence(&self) -> f32 {
        let length = |word: &Word| word.text.len() as f32;
        self.words.iter().map(|word| word.confidence * length(word)).sum::<f32>()
            / self.words.iter().map(length).sum::<f32>().max(1.0)
    }

    /// Tesseract also reads lines that run down the page, but their rows would be its columns.
    pub(super) fn is_level(&self) -> bool {
        let extents = self.lines().map(|line| line.iter().fold(line[0].area, |all, word| all.union(word.area)));
        extents.map(|extent| extent.width() - extent.height()).sum::<f32>() >= 0.0
    }

    /// Drops the words in `areas`, which are in fractions of the page.
    pub fn leave_out(&mut self, areas: &[Rect]) {
        let mut words = std::mem::take(&mut self.words);
        words.retain(|word| {
            let own = self.on_page(word.area);
            areas.iter().map(|area| area.intersection(own).area()).sum::<f32>() < 0.4 * own.area()
        });
        self.words = words;
    }

    /// With the height of the page as it is read. `scale` is in points to a pixel.
    pub fn spans(&self, scale: f32) -> (Vec<Span>, f32) {
        let slope_of = |line: &[Word]| {
            let ((left, top), (right, bottom)) = (line[0].area.centre(), line[line.len() - 1].area.centre());
            (right - left > self.size.0 / 4.0).then(|| (bottom - top) / (right - left))
        };
        let slope = median(self.lines().filter_map(slope_of)).unwrap_or(0.0);
        let frame = Frame::turned_by(slope.atan(), (self.size.0 * scale, self.size.1 * scale));
        let in_frame = |(x, y): (f32, f32)| frame.point_from_page((x * scale, y * scale));
        let (usual, mut glyphs) = (median(self.lines().map(size_of)).unwrap_or(0.0), Vec::<Glyph>::new());
        for line in self.lines() {
            // A size that is told from the ink varies with the letters.
            let size = Some(size_of(line)).filter(|size| (size / usual - 1.0).abs() > 0.35).unwrap_or(usual) * scale;
            let baseline = median(line.iter().map(|word| in_frame(word.area.centre()).1)).unwrap_or(0.0) + 0.3 * size;
            let mut before: Option<(&Word, f32)> = None;
            for word in line {
                let (middle, half) = (in_frame(word.area.centre()).0, word.area.width() * scale / 2.0);
                // Words are a space apart, and Chinese is not, whatever their boxes say.
                let left = match before.map(|(last, end)| (last, end, (middle - half - end) / size)) {
                    Some((last, end, ..1.5)) if last.text.ends_with(is_wide) || word.text.starts_with(is_wide) => end,
                    Some((_, end, _)) => (middle - half).max(end + 0.2 * size),
                    None => middle - half,
                };
                let right = (middle + half).max(left + 0.2 * size);
                let visibility = if word.is_struck {
                    Visibility::Struck
                } else {
                    Visibility::Recognized(word.confidence.clamp(0.0, 100.0) as u8)
                };
                glyphs.push(Glyph { left, right, baseline, size, visibility, ..Glyph::new(&word.text, glyphs.len()) });
                before = Some((word, right));
            }
        }
        let rules = self.rules.iter().map(|rule| Rect::around(rule.corners().map(in_frame))).collect::<Vec<_>>();
        let mut spans = spans_and_tables(glyphs.iter().collect(), &rules, frame);
        for mark in spans.iter_mut().flat_map(|span| &mut span.text.marks) {
            if let Spot::Area(edges) = &mut mark.spot {
                *edges =
                    (0..self.quarter_turns).fold(*edges, |[left, top, right, bottom], _| [top, !right, bottom, !left]);
            }
        }
        (spans, self.size.1 * scale)
    }

    fn lines(&self) -> impl Iterator<Item = &[Word]> {
        self.words.chunk_by(|a, b| a.line == b.line)
    }

    /// In fractions of the page as it is shown.
    fn on_page(&self, area: Rect) -> Rect {
        let corners =
            [(area.left, area.top), (area.right, area.bottom)].map(|(x, y)| (x / self.size.0, y / self.size.1));
        Rect::around(corners.map(|corner| (0..self.quarter_turns).fold(corner, |(x, y), _| (y, 1.0 - x))))
    }
}

/// The em of a line, in pixels.
fn size_of(line: &[Word]) -> f32 {
    let em = |word: &Word| {
        let has = |letters: &str| word.text.contains(|c| letters.contains(c));
        let rises = word.text.contains(|c: char| !c.is_lowercase() && c.is_alphanumeric()) || has("bdfhijklt");
        let share = match (rises, has("gjpqy,;()")) {
            _ if word.text.contains(is_wide) => 0.95,
            (true, true) => 0.92,
            (false, false) => 0.52,
            _ => 0.72,
        };
        word.area.height() / share
    };
    median(line.iter().map(em)).unwrap_or(0.0).max(1.0)
}
