//! Documents and spans in them.

use std::ops::Range;

/// A text that can be read and quoted.
#[derive(Clone, Copy, Debug)]
pub struct Document<'a> {
    pub title: Option<&'a str>,
    pub text: &'a str,
}

/// A stretch of one document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// Position of the document in its request, from 0.
    pub document: usize,
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn new(document: usize, bytes: Range<usize>) -> Self {
        Self { document, start: bytes.start, end: bytes.end }
    }

    /// Every document from end to end.
    pub fn all_of(documents: &[Document]) -> Vec<Self> {
        let whole = |(index, document): (usize, &Document)| Self::new(index, 0..document.text.len());
        documents.iter().enumerate().map(whole).collect()
    }

    pub fn holds(&self, other: Self) -> bool {
        self.document == other.document && self.start <= other.start && other.end <= self.end
    }

    /// What the two have in common, if anything.
    pub fn within(self, other: Self) -> Option<Self> {
        let (start, end) = (self.start.max(other.start), self.end.min(other.end));
        (self.document == other.document && start < end).then_some(Self { start, end, ..self })
    }

    /// The source's own characters at this place.
    pub fn text<'a>(&self, documents: &[Document<'a>]) -> &'a str {
        &documents[self.document].text[self.start..self.end]
    }
}

/// `text` under its document's title, if that tells it from other documents. A question may name one of them, and the
/// text seldom does.
pub fn under_title(documents: &[Document], document: usize, text: &str) -> String {
    match documents[document].title.filter(|_| documents.len() > 1) {
        Some(title) => format!("{title}\n{text}"),
        None => text.to_owned(),
    }
}
