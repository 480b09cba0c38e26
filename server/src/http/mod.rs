//! Routes and wire types, ours and the vendors'. A route parses, calls a service, and renders.

mod access;
mod answers;
mod batches;
mod body;
mod check;
pub mod checklist;
mod collections;
mod compatible;
mod connections;
mod documents;
mod errors;
mod extract;
mod feedback;
mod health;
pub mod mcp;
mod observe;
mod openapi;
mod origins;
pub mod results;
mod router;
mod search;
mod sources;
mod sse;
mod state;
mod upload;
mod verify;
mod web;
pub mod wire;

pub use connections::serve;
pub use origins::Origins;
pub use router::router;
pub use state::HttpSettings;
