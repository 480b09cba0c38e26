//! `ear-trainer eval`: puts question sets to a model as the server would, and scores its replies.

mod asking;
pub mod comparison;
mod grading;
mod options;
mod outputs;
mod report;
mod search;

use std::borrow::Cow;

use anyhow::{Context, ensure};
use ear_pipeline::{Answerer, RemoteJudge, load_retriever};
use fastrand::Rng;
use serde::Serialize;

pub use grading::Scores;
pub use options::{ModelOptions, Options};

use crate::data::{self, Loaded, Pool};
use crate::indexing::Indexer;
use crate::parallel::in_parallel;
use crate::sample::Sample;
use asking::{Evaluator, GradedReply};
use outputs::Outputs;
use search::SearchEvaluator;

/// A question to ask: the numbers of its file, and of its sample there.
#[derive(Clone, Copy)]
struct Task {
    file: usize,
    sample: usize,
}

/// The questions of a run, and how each is given its documents.
struct Questions<'a> {
    options: &'a Options,
    files: Vec<Loaded>,
    tasks: Vec<Task>,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    options.model.prepare_process()?;
    if options.search {
        run_search(options)
    } else {
        run_answers(options, || Ok(Answerer::load(&options.model.setup())?))
    }
}

/// `load` is called only once the data and the outputs have proved usable.
pub fn run_answers(options: &Options, load: impl FnOnce() -> anyhow::Result<Answerer>) -> anyhow::Result<()> {
    let questions = Questions::read(options)?;
    let mut outputs = Outputs::create(options, &questions.files)?;
    let connect = |url| RemoteJudge::new(url, options.outcome_judge_model.as_deref());
    let judge = options.outcome_judge.as_deref().map(connect).transpose().context("cannot use the outcome judge")?;
    let answerer = load()?;

    let evaluator = Evaluator { answerer: &answerer, indexer: Indexer::default(), outcome_judge: judge.as_ref() };
    let replies = questions.each(
        &|text| answerer.planner.tokenizer.count(text),
        answerer.engine.info().concurrency,
        |name, sample, seed| evaluator.ask(name, sample, &options.question(&sample.question, seed)),
        &mut outputs,
    )?;
    report::print(&questions, &answerer.name, &replies);
    outputs.finish(&replies)
}

fn run_search(options: &Options) -> anyhow::Result<()> {
    ensure!(options.predictions.is_none(), "--search gives no answers for --predictions; --replies keeps its rankings");
    ensure!(options.outcome_judge.is_none(), "--search gives no answers for --outcome-judge");
    let questions = Questions::read(options)?;
    let mut outputs = Outputs::create(options, &questions.files)?;
    let retriever = &load_retriever(options.model.embedder.as_deref(), options.model.picker.as_deref())?;

    let evaluator = SearchEvaluator { retriever, indexer: Indexer::default(), characters: options.characters.get() };
    let search = |name: &str, sample: &Sample, _| evaluator.search(name, sample);
    let rankings = questions.each(&data::estimate_tokens, rayon::current_num_threads(), search, &mut outputs)?;
    report::print_search(&questions, &rankings);
    Ok(())
}

impl<'a> Questions<'a> {
    fn read(options: &'a Options) -> anyhow::Result<Self> {
        let files =
            options.data.iter().map(|name| data::read(name, &options.names)).collect::<anyhow::Result<Vec<_>>>()?;
        let mut tasks = Vec::new();
        for (file, Loaded { samples, .. }) in files.iter().enumerate() {
            let is_asked = |&sample: &usize| !options.search || !samples[sample].evidence.is_empty();
            let asked: Vec<_> = (0..samples.len()).filter(is_asked).collect();
            ensure!(!asked.is_empty(), "{} marks no evidence, which --search needs", options.data[file]);
            let count = asked.len().min(options.limit.map_or(usize::MAX, usize::from));
            tasks.extend((0..count).map(|number| Task { file, sample: asked[number * asked.len() / count] }));
        }
        Ok(Self { options, files, tasks })
    }

    /// `ask` is given a file's name, a sample that is padded and joined as the flags say, and its seed.
    fn each<R: Serialize + Send>(
        &self,
        count: &(dyn Fn(&str) -> usize + Sync),
        threads: usize,
        ask: impl Fn(&str, &Sample, u64) -> anyhow::Result<R> + Sync,
        outputs: &mut Outputs,
    ) -> anyhow::Result<Vec<R>> {
        let Self { options, files, tasks } = self;
        let pool = |file: &Loaded| options.context_tokens.map(|tokens| (Pool::new(&file.samples, count), tokens));
        let pools: Vec<_> = files.iter().map(pool).collect();
        let ask = |task: Task| {
            // A question's draws depend on nothing that other flags change, so runs compare pairwise.
            let mut random = Rng::with_seed(options.seed.rotate_left(32) ^ task.sample as u64);
            let (name, seed) = (&options.data[task.file], random.u64(..));
            let mut sample = Cow::Borrowed(&files[task.file].samples[task.sample]);
            if let Some((pool, tokens)) = &pools[task.file] {
                sample = Cow::Owned(pool.fit(&sample, tokens.get(), &mut random));
            }
            if options.joined {
                sample = Cow::Owned(data::joined(&sample));
            }
            ask(name, &sample, seed).with_context(|| format!("{name}: {}", sample.id))
        };
        in_parallel(tasks, threads, ask, |reply| outputs.add(reply))
    }

    /// `results`, one a task, for each file.
    fn by_file<'r, R>(&self, results: &'r [R]) -> Vec<Vec<&'r R>> {
        let mut parts = vec![Vec::new(); self.files.len()];
        self.tasks.iter().zip(results).for_each(|(task, result)| parts[task.file].push(result));
        parts
    }
}
