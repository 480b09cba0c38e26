//! `ear-trainer questions`: model-labelled samples from documents that have no labels.

mod labelling;
mod tasks;
mod writer;

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use ear_pipeline::Answerer;
use fastrand::Rng;

use crate::data::{self, command::write};
use crate::eval::ModelOptions;
use crate::parallel::in_parallel;
use crate::run::interrupt::Interrupt;
use crate::sample::{Sample, SampleDocument};
use labelling::Labeller;
use tasks::Task;

#[derive(Args)]
pub struct Options {
    /// Where the samples go, as JSON Lines. Those of the documents that are held back go beside it, in NAME.test.jsonl
    #[arg(long, env = "EAR_OUT", value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    labelling: Labelling,
}

#[derive(Args)]
pub struct Labelling {
    /// Documents in any format that the server reads, at any depth
    folder: PathBuf,
    /// How many questions are written, each on another passage; those that fail the check are dropped
    #[arg(long, env = "EAR_LIMIT", value_name = "N", default_value = "500")]
    limit: NonZeroUsize,
    /// Chooses the passages, and the documents that are held back
    #[arg(long, env = "EAR_SEED", default_value_t = 0)]
    seed: u64,
    /// What checks each answer against its quotes: a hub name or a folder [default: the server's]
    #[arg(long, env = "EAR_CHECKER", value_name = "MODEL")]
    checker: Option<String>,
    #[command(flatten)]
    pub model: ModelOptions,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    options.labelling.model.prepare_process()?;
    label(&options.labelling, &files_of(&options.out))
}

/// That of the samples to train on, and that of those held back.
pub fn files_of(out: &Path) -> [PathBuf; 2] {
    [out.to_owned(), out.with_extension("test.jsonl")]
}

pub fn label(options: &Labelling, outs: &[PathBuf; 2]) -> anyhow::Result<()> {
    // Hours of work are not overwritten, and a path that cannot be written is found before them.
    for out in outs {
        ensure!(!out.exists(), "{} exists already; name another --out, or delete it", out.display());
        save(out, Vec::new()).and_then(|()| Ok(std::fs::remove_file(out)?))?;
    }
    let mut random = Rng::with_seed(options.seed);
    let sources = tasks::sources(read(&options.folder)?, &mut random);
    let tasks = tasks::choose(&sources, options.limit.get(), &mut random);
    ensure!(!tasks.is_empty(), "no document of {} has a passage to ask about", options.folder.display());

    let mut setup = options.model.setup();
    // The built-in adapter was trained only to answer, and writes no questions.
    setup.adapter.get_or_insert_with(|| "none".into());
    let answerer = Answerer::load(&setup)?.with_checker(options.checker.as_deref())?;
    ensure!(answerer.checker.is_some(), "the questions need a checker; name one with --checker");
    if !answerer.planner.frames.has_examples() {
        eprintln!("warning: {} is small or has an adapter, and may write poor questions", answerer.name);
    }
    let (labeller, interrupt) = (Labeller::new(&answerer)?, Interrupt::listen()?);
    let (mut parts, mut seen) = ([Vec::new(), Vec::new()], HashSet::new());
    let label = |task: Task| match interrupt.has_come() {
        true => Ok(None),
        false => Ok(labeller.label(&sources, task)?.map(|sample| (task.source, sample))),
    };
    let outcome = in_parallel(&tasks, answerer.engine.info().concurrency, label, |labelled| {
        if let Some((source, sample)) = labelled
            && seen.insert((*source, sample.question.to_lowercase()))
        {
            let id = format!("model-labelled-{}", seen.len());
            parts[usize::from(sources[*source].is_held_back)].push(Sample { id, ..sample.clone() });
        }
        Ok(())
    });

    // What was made before a failure or a signal is kept.
    for (out, samples) in outs.iter().zip(parts).filter(|(_, samples)| !samples.is_empty()) {
        let (count, unanswerable) = (samples.len(), samples.iter().filter(|own| !own.is_answerable()).count());
        save(out, samples)?;
        eprintln!("{}: {count} model-labelled questions, {unanswerable} of them unanswerable", out.display());
    }
    outcome?;
    ensure!(!interrupt.has_come(), "interrupted, with {} questions kept", seen.len());
    ensure!(!seen.is_empty(), "none of the {} questions passed the check; try a more capable --model", tasks.len());
    eprintln!("{} of {} were dropped", tasks.len() - seen.len(), tasks.len());
    if !outs[1].exists() {
        eprintln!("warning: nothing is held back for testing; that takes more documents, or a higher --limit");
    }
    Ok(())
}

/// A copy of a document is left out, or it could be both trained and tested on.
fn read(folder: &Path) -> anyhow::Result<Vec<SampleDocument>> {
    let (mut documents, mut texts) = (Vec::new(), HashSet::new());
    for (name, path) in ear_ingest::files_in(folder, &[])? {
        match path.map_err(anyhow::Error::msg).and_then(|path| data::text_of(&path)) {
            Ok(text) if texts.insert(text.clone()) => documents.push(SampleDocument { title: Some(name), text }),
            Ok(_) => eprintln!("left out: {name}: another file has the same text"),
            Err(cause) => eprintln!("not read: {name}: {cause}"),
        }
    }
    Ok(documents)
}

fn save(out: &Path, samples: Vec<Sample>) -> anyhow::Result<()> {
    write(out, samples.into_iter().map(Ok)).with_context(|| format!("cannot write {}", out.display()))
}
