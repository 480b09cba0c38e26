//! Samples: read from files and from the hub, generated, and padded to a length.

pub mod command;
mod field_names;
mod files;
mod formats;
mod load;
mod pool;
mod sets;
mod synthetic;
mod teacher;
#[cfg(test)]
mod tests;
mod text;

pub use field_names::FieldNames;
pub use files::{read_text, text_of};
pub use formats::{documents_file, scalar};
pub use load::{Loaded, read, read_in};
pub use pool::{Pool, estimate_tokens, joined};
pub use synthetic::{cloze, records, tables};
pub use text::whole_sentences;
