//! `ear-trainer`: trains and measures models.

mod adapt;
mod advantages;
mod data;
mod environment;
mod eval;
mod indexing;
mod parallel;
mod perplexity;
mod picker;
mod questions;
mod ranks;
mod recipe;
mod run;
mod sample;
mod scoring;
mod training;
mod trajectory;

use std::process::ExitCode;

use clap::Parser;

/// As in the server.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(version, about)]
enum Command {
    /// Trains a model by a recipe
    Run(run::Options),
    /// Writes a run's policy and judge as PEFT adapters, or as full weights
    Export(run::export::Options),
    /// Turns question sets into samples for training, at a chosen length
    Data(data::command::Options),
    /// Has a model write questions with answers and evidence on a folder's documents, as samples for training
    Questions(Box<questions::Options>),
    /// Trains the built-in picker and the small model's adapter on a folder's documents, with no labels
    Adapt(Box<adapt::Options>),
    /// Answers question sets as the server would, and scores the answers and their evidence
    Eval(Box<eval::Options>),
    /// Exact match and F1 of a file of predictions
    Score(scoring::command::Options),
    /// How well a model predicts a text, with no chat template
    Perplexity(perplexity::Options),
    /// GRPO's, PlanPO's or BEACON's advantage for each turn of groups of rollouts, as JSON Lines
    Advantages(advantages::command::Options),
}

fn main() -> ExitCode {
    ear_ingest::run_if_child();
    let result = match Command::parse() {
        Command::Run(options) => match picker::table_of(&options.recipe) {
            Some(table) => picker::run(&options, table),
            None => run::run(&options),
        },
        Command::Export(options) => run::export::run(&options),
        Command::Data(options) => data::command::run(&options),
        Command::Questions(options) => questions::run(&options),
        Command::Adapt(options) => adapt::run(&options),
        Command::Eval(options) => eval::run(&options),
        Command::Score(options) => scoring::command::run(&options),
        Command::Perplexity(options) => perplexity::run(&options),
        Command::Advantages(options) => advantages::command::run(&options),
    };
    result.inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
