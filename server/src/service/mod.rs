//! What the server does, for routes, for the terminal and for its own background work. It knows no HTTP.

pub mod access;
pub mod account;
mod activity;
mod agenda;
pub mod answering;
pub mod answers;
mod attempt;
pub mod background;
pub mod batches;
mod borrowed_text;
pub mod claims;
pub mod collections;
pub mod compute;
pub mod deletions;
mod disk_space;
pub mod documents;
mod fair_semaphore;
pub mod feedback;
pub mod files;
mod follow_ups;
pub mod health;
mod in_flight_keys;
mod index_cache;
mod indexer;
mod indexes;
mod job_record;
pub mod jobs;
pub mod loaded_document;
pub mod loader;
pub mod metrics;
mod model_slot;
mod owner_counts;
mod planning;
mod queue;
mod quote_checker;
mod rate;
pub mod search;
pub mod selection;
pub mod shutdown;
mod sweep;
pub mod verification;
pub mod wiring;

// The plain values that services take and return.
pub use crate::store::{Filing, Listing, PageRequest, records};
