//! `ear-server`: answers questions about long documents, over HTTP or in the terminal.
//!
//! Imports go one way: `commands` and `cli`, then `http`, `service` and `store`, and last the three files that all
//! of them share.

mod cli;
mod commands;
mod error;
mod http;
mod limits;
mod owner;
mod service;
mod store;

use std::process::ExitCode;

use clap::Parser;

use cli::{Cli, Command};
use commands::{add, admin, ask, batch, mcp, serve};

/// It takes huge pages and keeps freed buffers, both of which the model's speed depends on.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    ear_ingest::run_if_child();
    let cli = Cli::parse();
    let result = match cli.command.unwrap_or(Command::Serve(cli.serve)) {
        Command::Serve(options) => serve::run(options),
        Command::Ask(options) => ask::run(options),
        Command::Add(options) => add::run(options),
        Command::Batch(options) => batch::run(options),
        Command::Mcp(options) => mcp::run(options),
        Command::Keys(options) => admin::keys(options),
        Command::Backup(options) => admin::backup(options),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
