//! The words that Tesseract found, as the spans of a page.

use super::DOUBTFUL_BELOW;
use crate::marks::{MarkedText, Origin, Spot};
use crate::page::{Rect, Span, is_wide, median};

/// In ems: words further apart are in different cells or columns.
const WIDEST_SPACE: f32 = 1.5;

struct Word {
    /// Its block, paragraph and line.
    line: [u32; 3],
    area: Rect,
    confidence: f32,
    text: String,
}

/// In the pixels of the picture as it was turned to be read.
pub struct Scan {
    words: Vec<Word>,
    size: (f32, f32),
    /// Clockwise.
    quarter_turns: u8,
}

impl Scan {
    pub(super) fn new(table: &str, (width, height): (u32, u32), quarter_turns: u8) -> Self {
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
            })
        };
        Self { words: table.lines().filter_map(word).collect(), size: (width as f32, height as f32), quarter_turns }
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
        let usual = median(self.lines().map(size_of)).unwrap_or(0.0);
        let mut spans: Vec<Span> = Vec::new();
        for line in self.lines() {
            // A size that is told from the ink varies with the letters.
            let size = Some(size_of(line)).filter(|size| (size / usual - 1.0).abs() > 0.35).unwrap_or(usual) * scale;
            let middles = line.iter().map(|word| word.area.centre()).map(|(x, y)| y - slope * (x - self.size.0 / 2.0));
            let (baseline, first) = (median(middles).unwrap_or(0.0) * scale + 0.3 * size, spans.len());
            for word in line {
                let shift = slope * (word.area.top - self.size.1 / 2.0);
                let (left, right) = ((word.area.left + shift) * scale, (word.area.right + shift) * scale);
                let mut text = MarkedText::from(word.text.clone());
                text.mark(
                    0,
                    Spot::Area(self.on_page(word.area).edges()),
                    Origin::Ocr(word.confidence.clamp(0.0, 100.0) as u8),
                );
                match spans[first..].last_mut().filter(|span| left - span.right < WIDEST_SPACE * size) {
                    Some(span) => {
                        let is_joined = span.text.text.ends_with(is_wide) || word.text.starts_with(is_wide);
                        span.text.append(if is_joined { "" } else { " " }, &text);
                        span.right = span.right.max(right);
                    }
                    None => {
                        spans.push(Span { text, left, right, baseline, size, index: spans.len(), ..Span::default() })
                    }
                }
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
