//! Rules about plain text: words, sentences, typographic folds and offsets.

mod abbreviations;
mod boundary;
pub mod cells;
pub mod chars;
mod lines;
pub(crate) mod normalize;
mod offsets;
mod radicals;
mod sentences;

use std::ops::Range;

pub use boundary::is_boundary;
pub use chars::is_blank;
pub use normalize::plain_form;
pub use offsets::{Offset, OffsetMap};
pub(crate) use sentences::MAX_SENTENCE_BYTES;
pub use sentences::sentences;

/// `range` without the blanks at either end; empty if it holds nothing else.
pub(crate) fn trim(text: &str, range: Range<usize>) -> Range<usize> {
    let end = range.start + text[range.clone()].trim_end_matches(is_blank).len();
    end - text[range.start..end].trim_start_matches(is_blank).len()..end
}
