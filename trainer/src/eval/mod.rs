//! `ear-trainer eval`: puts question sets to a model as the server would, and scores its replies.

mod asking;
mod grading;
mod options;
mod outputs;
mod report;

use std::collections::HashMap;
use std::io::{IsTerminal, stderr};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use anyhow::Context;
use ear_engine::{Model, RemoteJudge};
use indicatif::{ProgressBar, ProgressStyle};

pub use options::Options;

use crate::data::{self, Loaded, Pool};
use asking::{Examiner, Reply};
use outputs::Outputs;

/// A question to ask: the numbers of its file, and of its sample there.
#[derive(Clone, Copy)]
struct Task {
    file: usize,
    sample: usize,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    // The engine logs which model it took, and why.
    _ = tracing_subscriber::fmt().with_env_filter("off,ear=info").with_writer(stderr).with_ansi(false).try_init();
    let files = options.data.iter().map(|name| data::read(name)).collect::<anyhow::Result<Vec<_>>>()?;
    let tasks = tasks(&files, options.limit.map_or(usize::MAX, usize::from));
    let mut outputs = Outputs::create(options, &files)?;
    let connect = |url| RemoteJudge::new(url, options.outcome_judge_model.as_deref());
    let judge = options.outcome_judge.as_deref().map(connect).transpose().context("cannot use the outcome judge")?;
    let model = Model::load(&options.model.setup())?;

    let pool = |file: &Loaded| Pool::new(&file.samples, &|text| model.tokenizer.count(text));
    let pools: Vec<_> = files.iter().map(|file| options.context_tokens.map(|tokens| (pool(file), tokens))).collect();
    let examiner = Examiner { model: &model, outcome_judge: judge.as_ref() };
    let ask = |task: Task| {
        // A question's draws depend on nothing that other flags change, so runs compare pairwise.
        let mut random = fastrand::Rng::with_seed(options.seed.rotate_left(32) ^ task.sample as u64);
        let sample = &files[task.file].samples[task.sample];
        let question = options.question(&sample.question, random.u64(..));
        let fitted = pools[task.file].as_ref().map(|(pool, tokens)| pool.fit(sample, tokens.get(), &mut random));
        let joined = options.joined.then(|| data::joined(fitted.as_ref().unwrap_or(sample)));
        let (name, asked) = (&options.data[task.file], joined.as_ref().or(fitted.as_ref()).unwrap_or(sample));
        examiner.ask(name, asked, &question).with_context(|| format!("{name}: {}", sample.id))
    };
    let replies = in_parallel(&tasks, model.engine.info().concurrency, ask, |reply| outputs.add(reply))?;

    report::print(options, &model.name, &files, &tasks, &replies);
    outputs.finish(&replies)
}

fn tasks(files: &[Loaded], limit: usize) -> Vec<Task> {
    let spaced = |(file, loaded): (usize, &Loaded)| {
        let all = loaded.samples.len();
        let count = all.min(limit);
        (0..count).map(move |number| Task { file, sample: number * all / count })
    };
    files.iter().enumerate().flat_map(spaced).collect()
}

/// A thread for each question in flight, as the engine batches what arrives together. `keep` gets each reply as soon as
/// it has had all before it. The first error ends it.
fn in_parallel(
    tasks: &[Task],
    threads: usize,
    ask: impl Fn(Task) -> anyhow::Result<Reply> + Sync,
    mut keep: impl FnMut(&Reply) -> anyhow::Result<()>,
) -> anyhow::Result<Vec<Reply>> {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} questions, {eta} left")?;
    let (progress, next) = (ProgressBar::new(tasks.len() as u64).with_style(style), AtomicUsize::new(0));
    let work = |sender: mpsc::Sender<_>| {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(&task) = tasks.get(index) else { return };
            let reply = ask(task).inspect_err(|_| next.store(tasks.len(), Ordering::Relaxed));
            if sender.send((index, reply)).is_err() {
                return;
            }
        }
    };
    let replies = std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        for sender in std::iter::repeat_n(sender, threads) {
            scope.spawn(|| work(sender));
        }
        let (mut replies, mut early) = (Vec::new(), HashMap::new());
        for ((index, reply), done) in receiver.into_iter().zip(1_usize..) {
            early.insert(index, reply);
            while let Some(reply) = early.remove(&replies.len()).transpose()? {
                keep(&reply)?;
                replies.push(reply);
            }
            progress.inc(1);
            // The bar shows only on a terminal.
            if !stderr().is_terminal() && done.is_multiple_of((tasks.len() / 10).max(10)) {
                eprintln!("{done} of {} questions", tasks.len());
            }
        }
        Ok(replies)
    });
    progress.finish_and_clear();
    replies
}
