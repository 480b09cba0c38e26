//! `ear-trainer run` and `export`, on tiny Qwen3 checkpoints.

mod documents;
mod judges;
mod learning;
#[cfg(all(feature = "mpi", target_os = "linux"))]
mod ranks;
mod resuming;
mod support;
#[allow(dead_code, reason = "the server's tests use the rest")]
#[path = "../../../tests/support/tiny.rs"]
mod tiny;
mod turns;
