//! What each command does with its flags.

pub mod add;
pub mod admin;
pub mod ask;
pub mod batch;
mod folder;
mod instance;
mod loading;
mod logging;
pub mod mcp;
mod remote;
pub mod serve;
mod terminal;
