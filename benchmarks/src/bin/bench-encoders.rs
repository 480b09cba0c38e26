//! Times an embedder and a cross-encoder on given texts. `scripts/bench_encoders.py` runs it beside PyTorch.

use std::time::Instant;

use anyhow::{Context, ensure};
use clap::Parser;
use ear_model::{CrossEncoder, Embedder};
use serde_json::{Value, json};

/// As in the server.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Reads `{"query": ..., "passages": [...]}` from standard input, and prints the best times and the results as JSON
#[derive(Parser)]
struct Options {
    #[arg(long)]
    embedder: String,
    #[arg(long)]
    picker: String,
    #[arg(long, default_value_t = 3)]
    rounds: usize,
}

/// The least seconds of so many rounds, and the last result.
fn timed<T, E>(rounds: usize, mut work: impl FnMut() -> Result<T, E>) -> Result<(f64, T), E> {
    let mut once = || {
        let start = Instant::now();
        work().map(|result| (start.elapsed().as_secs_f64(), result))
    };
    (1..rounds).try_fold(once()?, |(best, _), _| once().map(|(seconds, result)| (seconds.min(best), result)))
}

fn main() -> anyhow::Result<()> {
    let Options { embedder, picker, rounds } = Options::parse();
    let texts: Value = serde_json::from_reader(std::io::stdin()).context("standard input")?;
    let query = texts["query"].as_str().context("`query` must be a text")?;
    let passages: Vec<&str> = texts["passages"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    ensure!(!passages.is_empty(), "`passages` must be a list of texts");

    let (loading_embedder, embedder) = timed(1, || Embedder::load(&embedder))?;
    let (loading_picker, picker) = timed(1, || CrossEncoder::load(&picker, None))?;
    let (embedding, vectors) = timed(rounds, || embedder.embed_passages(&passages))?;
    let (asking, vector) = timed(rounds, || embedder.embed_query(query))?;
    let (picking, scores) = timed(rounds, || picker.scores(query, &passages))?;
    let report = json!({
        "loading": {"embedder": loading_embedder, "picker": loading_picker},
        "seconds": {"passages": embedding, "query": asking, "pairs": picking},
        "results": {"passages": vectors, "query": [vector], "pairs": scores},
    });
    println!("{report}");
    Ok(())
}
