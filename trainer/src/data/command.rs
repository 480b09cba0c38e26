//! `ear-trainer data`: question sets and generated questions, as samples of a chosen length.

use std::collections::HashSet;
use std::io::{BufWriter, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use ear_model::{ModelFiles, ModelTokenizer};
use fastrand::Rng;
use indicatif::ProgressIterator;

use super::formats::native;
use super::teacher::Teacher;
use super::{FieldNames, Pool, documents_file, estimate_tokens, read, tables};
use crate::sample::Sample;

#[derive(Args)]
pub struct Options {
    /// Files of questions, or sets' names such as musique or squad2:validation
    #[arg(value_name = "FILE", required_unless_present = "tables")]
    sources: Vec<String>,
    #[command(flatten)]
    names: FieldNames,
    /// Where the samples go, as JSON Lines
    #[arg(long, env = "EAR_OUT", value_name = "FILE")]
    out: PathBuf,
    /// Pads or trims each sample's documents to a length in this range, such as 32K..128K
    #[arg(long, env = "EAR_CONTEXT_TOKENS", value_name = "MIN..MAX", value_parser = token_range)]
    context_tokens: Option<RangeInclusive<usize>>,
    /// A capable model's `eval --replies`. Keeps the questions that it got right, with its analysis and reasoning
    #[arg(long, env = "EAR_TEACHER_REPLIES", value_name = "FILE")]
    teacher_replies: Option<PathBuf>,
    /// Adds this many generated questions over tables and prose
    #[arg(long, env = "EAR_TABLES", value_name = "N")]
    tables: Option<usize>,
    /// Writes at most this many samples, drawn at random; the others still lend their passages
    #[arg(long, env = "EAR_LIMIT", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// The hub name or folder of the model whose tokens are counted [default: an estimate]
    #[arg(long, env = "EAR_MODEL")]
    model: Option<String>,
    /// The same seed and input give the same file
    #[arg(long, env = "EAR_SEED", default_value_t = 0)]
    seed: u64,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let (out, mut random) = (options.out.display(), Rng::with_seed(options.seed));
    let (mut samples, skipped) = read_all(options)?;
    samples.extend(tables(options.tables.unwrap_or(0), &mut random));
    ensure!(!samples.is_empty(), "there is nothing to write: name a file, or ask for more than 0 tables");
    let pool =
        options.context_tokens.clone().map(|range| pool(&samples, options).map(|pool| (pool, range))).transpose()?;
    if let Some(limit) = options.limit {
        random.shuffle(&mut samples);
        samples.truncate(limit as usize);
    }

    let (count, unanswerable) = (samples.len(), samples.iter().filter(|sample| !sample.is_answerable()).count());
    let with_evidence = samples.iter().filter(|sample| !sample.evidence.is_empty()).count();
    let mut lengths = Vec::new();
    let fitted = samples.into_iter().progress().map(|sample| {
        let Some((pool, range)) = &pool else { return Ok(sample) };
        let fitted = fit(pool, &sample, range, &mut random).context("add files, or lower --context-tokens")?;
        lengths.push(pool.tokens(&fitted));
        Ok(fitted)
    });
    write(&options.out, fitted).with_context(|| format!("cannot write {out}"))?;

    println!("samples: {count}; with evidence: {with_evidence}; unanswerable: {unanswerable}; skipped: {skipped}");
    if let (Some((_, range)), Some(least), Some(most)) = (&pool, lengths.iter().min(), lengths.iter().max()) {
        let how = options.model.as_ref().map_or("estimated".into(), |model| format!("of {model}"));
        println!("tokens ({how}): {least} to {most}, mean {}", lengths.iter().sum::<usize>() / count);
        let over = lengths.iter().filter(|&length| length > range.end()).count();
        if over > 0 {
            eprintln!("warning: samples whose gold passages alone exceed {} tokens, kept whole: {over}", range.end());
        }
    }
    Ok(())
}

fn read_all(options: &Options) -> anyhow::Result<(Vec<Sample>, usize)> {
    let (mut samples, mut skipped) = (Vec::<Sample>::new(), 0);
    let out = options.out.canonicalize().ok();
    let teacher = options.teacher_replies.as_deref().map(Teacher::read).transpose()?;
    for (number, source) in options.sources.iter().enumerate() {
        let files = [Some(source.into()), documents_file(Path::new(source)), options.teacher_replies.clone()];
        for file in files.into_iter().flatten() {
            let is_out = out.is_some() && file.canonicalize().ok() == out;
            ensure!(!is_out, "--out would overwrite {}, which is being read", file.display());
        }
        let mut loaded = read(source, &options.names)?;
        if let Some(teacher) = &teacher {
            loaded.samples = loaded.samples.into_iter().filter_map(|sample| teacher.explain(sample)).collect();
            ensure!(!loaded.samples.is_empty(), "no question of {source} has a right reply in --teacher-replies");
        }
        // Files without ids each count from 1, and XQuAD's languages share theirs.
        let taken: HashSet<&String> = samples.iter().map(|sample| &sample.id).collect();
        for sample in loaded.samples.iter_mut().filter(|sample| taken.contains(&sample.id)) {
            sample.id = format!("{}:{}", number + 1, sample.id);
        }
        samples.extend(loaded.samples);
        skipped += loaded.skipped;
    }
    Ok((samples, skipped))
}

fn pool(samples: &[Sample], options: &Options) -> anyhow::Result<Pool> {
    let Some(model) = &options.model else { return Ok(Pool::new(samples, &estimate_tokens)) };
    let tokenizer = ModelFiles::folder_without_weights(model).and_then(|folder| ModelTokenizer::read(&folder));
    let tokenizer = tokenizer.with_context(|| format!("cannot load the model {model}"))?;
    Ok(Pool::new(samples, &|text| tokenizer.count(text)))
}

fn fit(pool: &Pool, sample: &Sample, range: &RangeInclusive<usize>, random: &mut Rng) -> anyhow::Result<Sample> {
    let mut tokens = random.usize(range.clone());
    loop {
        // Whole passages fall a little short of the aim, and so perhaps of the range.
        let fitted = pool.try_fit(sample, tokens, random)?;
        let lacking = range.start().saturating_sub(pool.tokens(&fitted));
        if lacking == 0 || tokens == *range.end() {
            return Ok(fitted);
        }
        tokens += (range.end() - tokens).div_ceil(2);
    }
}

/// The file gets its name only once it is whole.
pub fn write(path: &Path, samples: impl Iterator<Item = anyhow::Result<Sample>>) -> anyhow::Result<()> {
    // Renaming would put a file in the place of a device or a pipe.
    ensure!(path.is_file() || !path.exists(), "it is not a regular file");
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let partial = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    let mut writer = BufWriter::new(partial.as_file());
    for sample in samples {
        serde_json::to_writer(&mut writer, &native::line(sample?))?;
        writeln!(writer)?;
    }
    writer.flush()?;
    drop(writer);
    partial.as_file().sync_all()?;
    partial.persist(path)?;
    Ok(())
}

/// `MIN..MAX`, or one number for both. K is 1,024.
fn token_range(text: &str) -> Result<RangeInclusive<usize>, String> {
    let number = |text: &str| {
        let (digits, unit) = text.trim().strip_suffix(['k', 'K']).map_or((text.trim(), 1), |digits| (digits, 1024));
        digits.parse::<usize>().ok()?.checked_mul(unit)
    };
    let (least, most) = text.split_once("..").unwrap_or((text, text));
    match (number(least), number(most)) {
        (Some(least), Some(most)) if least <= most && most > 0 => Ok(least..=most),
        _ => Err("expected MIN..MAX with MIN at most MAX, such as 2000..8000 or 32K..128K".into()),
    }
}
