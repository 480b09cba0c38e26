//! The figures of a run, over all questions and for each file, as JSON or as a table.

use serde_json::{Value, json};

use super::grading::Scores;
use super::search::GradedRanking;
use super::{GradedReply, Questions};
use crate::data::Loaded;
use crate::scoring::interval_of_means;

struct Figure {
    name: &'static str,
    /// How many questions it is over.
    count: usize,
    mean: f64,
    interval: [f64; 2],
}

pub fn print(questions: &Questions, model: &str, replies: &[GradedReply]) {
    let Questions { options, files, .. } = questions;
    let (all, parts) = (Vec::from_iter(replies), questions.by_file(replies));
    warn("with warnings", replies.iter().flat_map(|reply| reply.warnings.first()));
    warn("left unjudged, with their first evidence set", replies.iter().flat_map(|reply| &reply.judge_failure));
    warn("left out of the judged figures", replies.iter().flat_map(|reply| &reply.outcome_judge_failure));

    if options.json {
        let entry = |((name, file), part): ((&String, &Loaded), &Vec<&GradedReply>)| {
            reply_summary(json!({"data": name, "skipped": file.skipped}), part)
        };
        let entries: Vec<Value> = options.data.iter().zip(files).zip(&parts).map(entry).collect();
        let skipped: usize = files.iter().map(|file| file.skipped).sum();
        let mut report = reply_summary(json!({"model": model, "skipped": skipped}), &all);
        report["files"] = entries.into();
        return println!("{report}");
    }
    println!("{model}");
    options.data.iter().zip(&parts).for_each(|(name, part)| print_table(name, &[scores_of(part)]));
    if parts.len() > 1 {
        print_table("all files", &[scores_of(&all)]);
    }
}

/// Each file counts the same in the mean, however many questions it has.
pub fn print_search(questions: &Questions, rankings: &[GradedRanking]) {
    let Questions { options, files, .. } = questions;
    let parts: Vec<Vec<&Scores>> =
        questions.by_file(rankings).iter().map(|part| part.iter().map(|ranking| &ranking.scores).collect()).collect();
    warn("with warnings", rankings.iter().flat_map(|ranking| ranking.warnings.first()));

    if options.json {
        let entry = |((name, file), part): ((&String, &Loaded), &[Vec<&Scores>])| {
            summary(json!({"data": name, "skipped": file.skipped}), part)
        };
        let skipped: usize = files.iter().map(|file| file.skipped).sum();
        let mut report = summary(json!({"characters": options.characters, "skipped": skipped}), &parts);
        report["files"] = options.data.iter().zip(files).zip(parts.chunks(1)).map(entry).collect();
        return println!("{report}");
    }
    println!("gold evidence within the best {} characters, and in the best passage", options.characters);
    options.data.iter().zip(parts.chunks(1)).for_each(|(name, part)| print_table(name, part));
    if parts.len() > 1 {
        print_table("mean of the files", &parts);
    }
}

fn warn<'a>(what: &str, mut failures: impl Iterator<Item = &'a String>) {
    if let Some(first) = failures.next() {
        eprintln!("warning: questions {what}: {}; for the first, {first}", 1 + failures.count());
    }
}

fn scores_of<'a>(replies: &[&'a GradedReply]) -> Vec<&'a Scores> {
    replies.iter().map(|reply| &reply.scores).collect()
}

/// Each is the mean of the `parts`' means.
fn figures(parts: &[Vec<&Scores>]) -> Vec<Figure> {
    let names = parts.iter().flatten().take(1).flat_map(|scores| &scores.0).map(|&(name, _)| name);
    let figure = |(index, name): (usize, _)| {
        let values: Vec<Vec<f64>> =
            parts.iter().map(|part| part.iter().filter_map(|own| own.0[index].1).collect()).collect();
        let means = values.iter().map(|own| own.iter().sum::<f64>() / own.len() as f64);
        let (count, mean) = (values.iter().map(Vec::len).sum(), means.sum::<f64>() / parts.len() as f64);
        Figure { name, count, mean, interval: interval_of_means(&values) }
    };
    names.enumerate().map(figure).collect()
}

/// Adds the figures to `report`. One that no question has is null.
fn summary(mut report: Value, parts: &[Vec<&Scores>]) -> Value {
    report["count"] = parts.iter().flatten().count().into();
    let figures = figures(parts);
    for Figure { name, count, mean, .. } in &figures {
        report[name] = (*count > 0).then_some(*mean).into();
    }
    for Figure { name, count, interval, .. } in figures {
        report["intervals"][name] = json!((count > 0).then_some(interval));
        report["counts"][name] = count.into();
    }
    report
}

fn reply_summary(report: Value, replies: &[&GradedReply]) -> Value {
    let mut report = summary(report, &[scores_of(replies)]);
    report["judge_failures"] = replies.iter().flat_map(|reply| &reply.judge_failure).count().into();
    report["outcome_judge_failures"] = replies.iter().flat_map(|reply| &reply.outcome_judge_failure).count().into();
    report
}

fn print_table(title: &str, parts: &[Vec<&Scores>]) {
    println!("\n{title}: {} questions", parts.iter().flatten().count());
    for Figure { name, count, mean, interval: [low, high] } in figures(parts) {
        if count > 0 {
            println!("{:<24} {mean:>6.1} (95%: {low:.1} to {high:.1}; over {count})", name.replace('_', " "));
        }
    }
}
