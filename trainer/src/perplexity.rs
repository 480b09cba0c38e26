//! `ear-trainer perplexity`, on the transformer that the native engine serves.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use ear_core::{TokenId, Tokenizer};
use ear_model::{
    Adapter, Backend, BackendUser, Differentiable, ModelError, ModelFiles, ModelTokenizer, Precision, Segment,
    Transformer,
};
use indicatif::ProgressBar;
use serde_json::json;

/// Tokens whose logits are held at once.
const CHUNK: usize = 192;

#[derive(Args)]
pub struct Options {
    /// UTF-8 text
    file: PathBuf,
    /// A hub name, a folder or a GGUF file
    #[arg(long, env = "EAR_MODEL")]
    model: String,
    /// The folder of a LoRA adapter in PEFT's format, or `none`
    #[arg(long, env = "EAR_ADAPTER", value_name = "DIR")]
    adapter: Option<PathBuf>,
    /// How weights are kept: f32, bf16, or on a CPU int8 or int4
    #[arg(long, env = "EAR_PRECISION", default_value = "f32")]
    precision: Precision,
    /// How the KV is kept
    #[arg(long, env = "EAR_KV_PRECISION", default_value = "auto", value_parser = ["auto", "int8"])]
    kv_precision: String,
    /// A longer text is scored in windows of this many tokens, each from scratch [default: the model's positions]
    #[arg(long, env = "EAR_MAX_CONTEXT", value_name = "TOKENS", value_parser = clap::value_parser!(u32).range(2..))]
    max_context: Option<u32>,
    /// Print one JSON object
    #[arg(long, env = "EAR_JSON", value_parser = clap::builder::BoolishValueParser::new())]
    json: bool,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let file = options.file.display();
    let text = std::fs::read_to_string(&options.file).with_context(|| file.to_string())?;
    let adapter = options.adapter.as_deref().filter(|&folder| folder != Path::new("none"));
    let adapter = adapter.map(Adapter::open).transpose().context("cannot load the adapter")?;
    let loading = || format!("cannot load the model {}", options.model);
    let checkpoint = ModelFiles::open(&options.model).with_context(loading)?;
    let tokens = ModelTokenizer::of(&checkpoint, adapter.as_ref())?.encode(text.trim_start_matches('\u{FEFF}'));
    ensure!(tokens.len() > 1, "{file} has {} tokens, and the first one is not predicted", tokens.len());

    let positions = checkpoint.config.positions;
    let window = options.max_context.map_or(positions, |tokens| tokens as usize);
    ensure!(window <= positions, "--max-context is {window}, but the model has {positions} positions");
    let scoring = Scoring { checkpoint: &checkpoint, adapter: adapter.as_ref(), tokens: &tokens, window };
    let nll = match options.kv_precision.as_str() {
        "int8" => ear_model::on_backend_with_int8_kv(&checkpoint.config, options.precision, scoring)?,
        _ => ear_model::on_best_backend(&checkpoint.config, options.precision, scoring)?,
    };
    let nll = nll.with_context(loading)??;
    ensure!(nll.is_finite(), "the model's logits are not numbers; its weights are probably damaged");

    let (count, windows, perplexity) = (tokens.len(), (tokens.len() - 1).div_ceil(window), nll.exp());
    if options.json {
        println!("{}", json!({"tokens": count, "nll": nll, "perplexity": perplexity, "windows": windows}));
    } else {
        println!("perplexity {perplexity:.4} ({nll:.5} nats a token); tokens: {count}; windows: {windows}");
    }
    Ok(())
}

struct Scoring<'a> {
    checkpoint: &'a ModelFiles,
    adapter: Option<&'a Adapter>,
    tokens: &'a [TokenId],
    window: usize,
}

impl BackendUser for Scoring<'_> {
    /// The outer error is of loading.
    type Output = Result<Result<f64, ModelError>, ModelError>;

    fn run<B: Differentiable>(self, backend: B) -> Self::Output {
        Ok(mean_nll(&Transformer::load(backend, self.checkpoint, self.adapter)?, self.tokens, self.window))
    }
}

/// The mean over every token but the first.
fn mean_nll<B: Backend>(model: &Transformer<B>, tokens: &[TokenId], window: usize) -> Result<f64, ModelError> {
    let (inputs, targets) = (&tokens[..tokens.len() - 1], &tokens[1..]);
    let (progress, mut total) = (ProgressBar::new(targets.len() as u64), 0.0);
    for (inputs, targets) in inputs.chunks(window).zip(targets.chunks(window)) {
        let mut kv = model.new_kv();
        for (tokens, targets) in inputs.chunks(CHUNK).zip(targets.chunks(CHUNK)) {
            let rows = model.forward(&mut [Segment { tokens, kv: &mut kv, logits: tokens.len() }])?.to_vec2::<f32>()?;
            for (logits, &target) in rows.iter().zip(targets) {
                let unknown =
                    || ModelError::Failed(format!("token {target} is not among the model's {}", logits.len()));
                let top = logits.iter().copied().fold(f32::MIN, f32::max);
                let sum: f64 = logits.iter().map(|logit| f64::from((logit - top).exp())).sum();
                total += sum.ln() + f64::from(top - logits.get(target as usize).ok_or_else(unknown)?);
            }
            progress.inc(tokens.len() as u64);
        }
    }
    progress.finish_and_clear();
    Ok(total / targets.len() as f64)
}
