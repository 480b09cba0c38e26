//! Documents, their indexes, collections, answers, jobs, batches and keys in a database. Every query of users' data
//! names its owner, and is written in the SQL that SQLite and PostgreSQL share.

mod answers;
mod batches;
mod collections;
mod columns;
mod database;
mod deletion;
mod documents;
mod errors;
mod indexes;
mod indexing;
mod jobs;
mod keys;
mod opening;
mod paging;
mod pairs;
pub mod records;
mod reserve;
mod restores;
mod retention;
mod sources;
mod sqlite;
mod sqlite_file;
mod transaction;

pub use batches::NewBatch;
pub use collections::{Filing, Member};
pub use database::Store;
pub use documents::{DocumentRow, NewDocumentRow};
pub use errors::STORE_ERRORS;
pub use indexes::{IndexKind, IndexRow, Terms};
pub use indexing::IndexLease;
pub use jobs::{AttemptOutcome, Lease, NewJob};
pub use keys::Key;
pub use opening::Missing;
pub use paging::{Listing, PageRequest};
pub use pairs::{Advance, OpenPairs, Pair, PairStart};
