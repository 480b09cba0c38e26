//! `ear-server`: answers questions about long documents, over HTTP or in the terminal.

mod account;
mod admin;
mod answering;
mod api;
mod ask;
mod background;
mod cli;
mod compatible;
mod file;
mod http;
mod limits;
mod logging;
mod metrics;
mod model;
mod owner;
mod problem;
mod queue;
mod retry;
mod serve;
mod source;
mod store;
mod tally;
mod turns;
mod upkeep;

use std::process::ExitCode;

use clap::Parser;

use cli::{Cli, Command};

/// It takes huge pages and keeps freed buffers, both of which the model's speed depends on.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    ear_ingest::run_if_child();
    let cli = Cli::parse();
    let result = match cli.command.unwrap_or(Command::Serve(cli.serve)) {
        Command::Serve(options) => serve::run(options),
        Command::Ask(options) => ask::run(options),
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
