//! Routes and wire types, ours and the vendors'. A route parses, calls a service, and renders.

mod access;
mod answers;
mod body;
mod check;
mod compatible;
mod connections;
mod documents;
mod errors;
mod extract;
mod health;
mod observe;
mod openapi;
mod origins;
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
