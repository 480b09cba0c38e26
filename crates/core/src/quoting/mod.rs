//! Constrained quoting: which tokens continue some place in the documents, or which sentence some words mean.

mod finder;
mod index;
mod quoter;

pub use finder::SentenceFinder;
pub(crate) use finder::is_repeat;
pub(crate) use index::Cursor;
pub use index::{QuoteIndex, QuoteUnit};
pub(crate) use quoter::Quoter;
