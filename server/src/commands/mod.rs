//! What each command does with its flags.

pub mod admin;
pub mod ask;
mod loading;
mod logging;
pub mod serve;
