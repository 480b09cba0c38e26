//! One drawn character.

use std::ops::Deref;
use std::rc::Rc;

use super::Rect;
use crate::colour::Rgb;

const ASCII: &str = {
    const BYTES: [u8; 128] = {
        let (mut bytes, mut at) = ([0; 128], 0);
        while at < bytes.len() {
            (bytes[at], at) = (at as u8, at + 1);
        }
        bytes
    };
    match std::str::from_utf8(&BYTES) {
        Ok(text) => text,
        Err(_) => unreachable!(),
    }
};

/// A page has thousands, and most are ASCII, which needs no memory of its own.
#[derive(Clone, PartialEq, Eq)]
pub enum GlyphText {
    Ascii(u8),
    Other(Rc<str>),
}

impl<T: AsRef<str>> From<T> for GlyphText {
    fn from(text: T) -> Self {
        match *text.as_ref().as_bytes() {
            [byte] => Self::Ascii(byte),
            _ => Self::Other(text.as_ref().into()),
        }
    }
}

impl Deref for GlyphText {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Ascii(byte) => &ASCII[usize::from(*byte)..=usize::from(*byte)],
            Self::Other(text) => text,
        }
    }
}

/// In points, in the [`Frame`] of its rotation.
#[derive(Clone)]
pub struct Glyph {
    pub text: GlyphText,
    pub left: f32,
    pub right: f32,
    pub baseline: f32,
    pub size: f32,
    /// Its place in the order of drawing.
    pub index: u32,
    /// How far the page was turned, in steps of 15 degrees.
    pub rotation: i8,
    /// Whether it was filled in on top of the page, so that the order of drawing says nothing of it.
    pub is_added: bool,
    pub visibility: Visibility,
    /// None if it is not known.
    pub colour: Option<Rgb>,
    /// Pale, translucent or only an outline.
    pub is_faint: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    Shown,
    Struck,
    Hidden,
    Watermark,
    /// Hidden, but read all the same, as the words of the scan that it lies on.
    OcrLayer,
    /// A whole word that our OCR read, with its confidence in per cent.
    Recognized(u8),
}

impl Glyph {
    /// One that no font drew, still without a place.
    pub fn new(text: &str, index: usize) -> Self {
        let (text, index, visibility) = (text.into(), index as u32, Visibility::Shown);
        let (left, right, baseline, size) = (0.0, 0.0, 0.0, 0.0);
        Self {
            text,
            left,
            right,
            baseline,
            size,
            index,
            rotation: 0,
            is_added: false,
            visibility,
            colour: None,
            is_faint: false,
        }
    }

    pub fn is_blank(&self) -> bool {
        match &self.text {
            GlyphText::Ascii(byte) => *byte <= b' ',
            GlyphText::Other(text) => text.chars().all(char::is_whitespace),
        }
    }

    /// Whether it draws a character that a reader reads.
    pub fn is_read(&self) -> bool {
        self.visibility == Visibility::Shown && !self.is_blank()
    }

    pub fn area(&self) -> Rect {
        Rect {
            left: self.left,
            top: self.baseline - 0.85 * self.size,
            right: self.right,
            bottom: self.baseline + 0.25 * self.size,
        }
    }
}
