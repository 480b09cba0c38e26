//! `ear-trainer`: measures models.

mod perplexity;
mod sample;

use std::process::ExitCode;

use clap::Parser;

/// As in the server.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(version, about)]
enum Command {
    /// How well a model predicts a text, with no chat template
    Perplexity(perplexity::Options),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Perplexity(options) => perplexity::run(&options),
    };
    result.inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
