//! From a question and its documents to a verified reply. All of it blocks.

mod checking;
mod events;
mod prepared;
mod run;
mod warnings;

pub use events::{AnswerEvent, Listener, stage_of};
pub use prepared::Prepared;
pub use run::without_documents;
