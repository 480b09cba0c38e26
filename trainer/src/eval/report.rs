//! The figures of a run, over all questions and for each file, as JSON or as a table.

use serde_json::{Value, json};

use super::{Options, Reply, Task};
use crate::data::Loaded;
use crate::scoring::interval;

struct Figure {
    name: &'static str,
    /// How many questions it is over.
    count: usize,
    mean: f64,
    interval: [f64; 2],
}

pub fn print(options: &Options, model: &str, files: &[Loaded], tasks: &[Task], replies: &[Reply]) {
    let all: Vec<&Reply> = replies.iter().collect();
    let of_file =
        |file| tasks.iter().zip(replies).filter(|(task, _)| task.file == file).map(|(_, reply)| reply).collect();
    let parts: Vec<Vec<&Reply>> = (0..files.len()).map(of_file).collect();
    warn("left unjudged, with their first evidence set", replies.iter().flat_map(|reply| &reply.judge_failure));
    warn("left out of the judged figures", replies.iter().flat_map(|reply| &reply.outcome_judge_failure));

    if options.json {
        let entry = |((name, file), part): ((&String, &Loaded), &Vec<&Reply>)| {
            summary(json!({"data": name, "skipped": file.skipped}), part)
        };
        let entries: Vec<Value> = options.data.iter().zip(files).zip(&parts).map(entry).collect();
        let skipped: usize = files.iter().map(|file| file.skipped).sum();
        let mut report = summary(json!({"model": model, "skipped": skipped}), &all);
        report["files"] = entries.into();
        return println!("{report}");
    }
    println!("{model}");
    options.data.iter().zip(&parts).for_each(|(name, part)| print_table(name, part));
    if parts.len() > 1 {
        print_table("all files", &all);
    }
}

fn warn<'a>(what: &str, mut failures: impl Iterator<Item = &'a String>) {
    if let Some(first) = failures.next() {
        eprintln!("warning: questions {what}: {}; for the first, {first}", 1 + failures.count());
    }
}

fn figures(replies: &[&Reply]) -> Vec<Figure> {
    let names = replies.first().into_iter().flat_map(|reply| &reply.scores.0).map(|&(name, _)| name);
    let figure = |(index, name): (usize, _)| {
        let values: Vec<f64> = replies.iter().filter_map(|reply| reply.scores.0[index].1).collect();
        let count = values.len();
        Figure { name, count, mean: values.iter().sum::<f64>() / count as f64, interval: interval(&values) }
    };
    names.enumerate().map(figure).collect()
}

/// Adds the figures to `report`. One that no question has is null.
fn summary(mut report: Value, replies: &[&Reply]) -> Value {
    report["count"] = replies.len().into();
    let figures = figures(replies);
    for Figure { name, count, mean, .. } in &figures {
        report[name] = (*count > 0).then_some(*mean).into();
    }
    for Figure { name, count, interval, .. } in figures {
        report["intervals"][name] = json!((count > 0).then_some(interval));
        report["counts"][name] = count.into();
    }
    report["judge_failures"] = replies.iter().flat_map(|reply| &reply.judge_failure).count().into();
    report["outcome_judge_failures"] = replies.iter().flat_map(|reply| &reply.outcome_judge_failure).count().into();
    report
}

fn print_table(title: &str, replies: &[&Reply]) {
    println!("\n{title}: {} questions", replies.len());
    for Figure { name, count, mean, interval: [low, high] } in figures(replies) {
        if count > 0 {
            println!("{:<24} {mean:>6.1} (95%: {low:.1} to {high:.1}; over {count})", name.replace('_', " "));
        }
    }
}
