//! How good answers and their evidence are.

mod answers;
mod bootstrap;
pub mod command;
mod evidence;

pub use answers::{exact_match, f1};
pub use bootstrap::{interval, interval_of_means};
pub use evidence::{Overlap, overlap};
