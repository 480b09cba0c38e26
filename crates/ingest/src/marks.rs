//! Text that knows where in its file each word or cell is.

/// A stretch of a text, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    pub start: u32,
    pub end: u32,
    pub spot: Spot,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spot {
    Nowhere,
    /// Left, top, right and bottom, in 65,535ths of the page.
    Area([u16; 4]),
    /// From 0.
    Cell {
        row: u32,
        column: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Typed,
    /// Another program's OCR, which lies unseen over a scan.
    OcrLayer,
    /// With the confidence in per cent.
    Ocr(u8),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MarkedText {
    pub text: String,
    /// In the order of the text.
    pub marks: Vec<Mark>,
}

impl MarkedText {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// Marks all from `start` on.
    pub fn mark(&mut self, start: usize, spot: Spot, origin: Origin) {
        if start < self.text.len() {
            self.marks.push(Mark { start: start as u32, end: self.text.len() as u32, spot, origin });
        }
    }

    pub fn append(&mut self, separator: &str, other: &Self) {
        self.text += separator;
        let shift = self.text.len() as u32;
        self.text += &other.text;
        self.marks.extend(other.marks.iter().map(|mark| Mark {
            start: mark.start + shift,
            end: mark.end + shift,
            ..*mark
        }));
    }

    /// Puts `separator` only between two texts.
    pub fn join(&mut self, separator: &str, other: &Self) {
        self.append(if self.is_empty() || other.is_empty() { "" } else { separator }, other);
    }

    /// Takes what follows `at`, less the white space that it starts with.
    pub fn split_off(&mut self, at: usize) -> Self {
        let start = self.text.len() - self.text[at..].trim_start().len();
        let text = self.text[start..].to_owned();
        self.text.truncate(at);
        let (at, start) = (at as u32, start as u32);
        let later = self.marks.iter().filter(|mark| mark.end > start);
        let marks = later
            .map(|mark| Mark { start: mark.start.saturating_sub(start), end: mark.end - start, ..*mark })
            .collect();
        self.marks.retain(|mark| mark.start < at);
        self.marks.last_mut().into_iter().for_each(|mark| mark.end = mark.end.min(at));
        Self { text, marks }
    }
}

impl From<String> for MarkedText {
    fn from(text: String) -> Self {
        Self { text, marks: Vec::new() }
    }
}
