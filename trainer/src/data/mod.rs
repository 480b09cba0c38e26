//! Samples: read from files and from the hub, generated, and padded to a length.

pub mod command;
mod files;
mod formats;
mod made;
mod pool;
mod reading;
mod sets;
#[cfg(test)]
mod tests;
mod text;

pub use files::read_text;
pub use formats::scalar;
pub use made::{cloze, records, tables};
pub use pool::{Pool, joined};
pub use reading::{Loaded, read, read_in};
