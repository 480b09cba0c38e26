//! Works through questions on several threads, with a progress bar.

use std::collections::HashMap;
use std::io::{IsTerminal, stderr};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use indicatif::{ProgressBar, ProgressStyle};

/// A thread for each question in flight, as the engine batches what arrives together. `keep` gets each reply as soon as
/// it has had all before it. The first error ends it.
pub fn in_parallel<T: Copy + Sync, R: Send>(
    tasks: &[T],
    threads: usize,
    ask: impl Fn(T) -> anyhow::Result<R> + Sync,
    mut keep: impl FnMut(&R) -> anyhow::Result<()>,
) -> anyhow::Result<Vec<R>> {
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
