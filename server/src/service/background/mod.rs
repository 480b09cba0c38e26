//! The loops that run beside the routes. Each decides when to call a service.

pub mod indexing;
pub mod job_worker;
pub mod upkeep;
