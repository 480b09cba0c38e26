//! Generated questions, which need no download and no labels.

mod cloze;
mod records;
mod tables;
#[cfg(test)]
mod tests;
mod text_generator;

pub use cloze::cloze;
pub use records::records;
pub use tables::tables;
