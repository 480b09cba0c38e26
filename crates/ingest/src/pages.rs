//! Which page a place in the text is on.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The byte at which each page starts; empty for a document without pages. A page without text
/// starts where the next one does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PageMap(pub Vec<usize>);

impl PageMap {
    pub fn count(&self) -> Option<u32> {
        (!self.0.is_empty()).then_some(self.0.len() as u32)
    }

    /// The first and the last page, from 1, of a range of bytes.
    pub fn pages_of(&self, bytes: Range<usize>) -> Option<(u32, u32)> {
        let page = |at: usize| self.0.partition_point(|&start| start <= at) as u32;
        self.count().map(|_| (page(bytes.start), page(bytes.end.saturating_sub(1).max(bytes.start))))
    }
}

/// Ascending page numbers, as in "pages 2, 5-7".
pub(crate) fn listed(pages: &[usize]) -> String {
    let runs = pages.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    format!("page{} {}", if pages.len() == 1 { "" } else { "s" }, runs.collect::<Vec<_>>().join(", "))
}
