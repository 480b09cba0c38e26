//! Constrained quoting: which tokens continue some place in the documents.

mod index;
mod quoter;

pub(crate) use index::Cursor;
pub use index::{QuoteIndex, QuoteUnit};
pub(crate) use quoter::Quoter;
