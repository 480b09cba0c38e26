//! Times the quote index, the mask and the verifier on 128K tokens and on ten times as many.

mod ours;
mod peers;
mod texts;

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Context;
use clap::Parser;
use ear_benchmarks::short;
use ear_core::{Document, QuoteUnit, Tokenizer};
use ear_model::ModelTokenizer;
use peak_alloc::PeakAlloc;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const TOKENS: usize = 131_072;
const RUNS: usize = 5;

/// Times the quote index, the mask and the verifier, and prints a Markdown table
#[derive(Parser)]
struct Options {
    /// A folder with a model's tokenizer; it needs no weights
    vocabulary: PathBuf,
    /// UTF-8 files to measure besides the generated texts
    texts: Vec<PathBuf>,
}

/// In the order of the table's rows.
const MEASURES: [&str; 7] = [
    "span index, ms",
    "span index, peak MB",
    "span mask, ms a token",
    "100 quotes verified, ms",
    "sentence index, ms",
    "sentence index, peak MB",
    "sentence mask, ms a token",
];

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let tokenizer = ModelTokenizer::read(&options.vocabulary)?;
    let mut sources = texts::generated(tokenizer.vocabulary());
    for file in &options.texts {
        let text = std::fs::read_to_string(file).with_context(|| file.display().to_string())?;
        anyhow::ensure!(!text.trim().is_empty(), "{} is empty", file.display());
        sources.push(texts::Source::prose(&file.file_stem().unwrap_or_default().to_string_lossy(), text));
    }
    let guidance = peers::Guidance::new(tokenizer.vocabulary())?;

    println!("| Text | Measure | 128K tokens | Peer | Peer / ours | Growth at 10x |\n|---|---|--:|--:|--:|--:|");
    for source in sources {
        let [text, tenfold] = [TOKENS, 10 * TOKENS].map(|tokens| source.of_length(&tokenizer, tokens));
        let (small, large) = (measure(&tokenizer, &text), measure(&tokenizer, &tenfold));
        let peers = measure_peers(&guidance, &tokenizer, &text).with_context(|| source.name.clone())?;
        for (row, name) in MEASURES.iter().enumerate() {
            let ours = small[row];
            let peer = peers.get(row).map_or(" |".into(), |peer| format!("{} | {}", short(*peer), short(peer / ours)));
            println!("| {} | {name} | {} | {peer} | {:.1} |", source.name, short(ours), large[row] / ours);
        }
    }
    Ok(())
}

fn measure(tokenizer: &ModelTokenizer, text: &str) -> [f64; MEASURES.len()] {
    let documents = [Document { title: None, text }];
    let quotes = texts::quotes(text);
    let [span, sentence] = [QuoteUnit::Span, QuoteUnit::Sentence].map(|unit| {
        let build = || ours::index(tokenizer, &documents, unit);
        let (index, megabytes) = with_peak_megabytes(build);
        [median(|| milliseconds(build)), megabytes, median(|| ours::mask_milliseconds(tokenizer, &index, &quotes))]
    });
    let claims = texts::claims(&quotes);
    let verifying = median(|| milliseconds(|| ours::verify(&documents, &claims)));
    [span[0], span[1], span[2], verifying, sentence[0], sentence[1], sentence[2]]
}

fn measure_peers(guidance: &peers::Guidance, tokenizer: &ModelTokenizer, text: &str) -> anyhow::Result<[f64; 4]> {
    let quotes = texts::quotes(text);
    let (matcher, megabytes) = with_peak_megabytes(|| guidance.index(text));
    let claims = texts::claims(&quotes);
    Ok([
        median(|| milliseconds(|| guidance.index(text))),
        megabytes,
        peers::mask_milliseconds(tokenizer, matcher?, &quotes)?,
        median(|| milliseconds(|| peers::count_exact(text, &claims))),
    ])
}

fn milliseconds<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    let _kept = black_box(work());
    started.elapsed().as_secs_f64() * 1e3
}

fn median(run: impl FnMut() -> f64) -> f64 {
    ear_benchmarks::median(std::iter::repeat_with(run).take(RUNS))
}

fn with_peak_megabytes<T>(work: impl FnOnce() -> T) -> (T, f64) {
    HEAP.reset_peak_usage();
    let before = HEAP.current_usage();
    let result = work();
    (result, HEAP.peak_usage().saturating_sub(before) as f64 / 1e6)
}
