//! `ear-trainer score`: answers made elsewhere, against a question set.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::Args;
use serde_json::{Value, json};

use super::{exact_match, f1, interval};
use crate::data;

/// How many ids a warning names.
const NAMED: usize = 5;

#[derive(Args)]
pub struct Options {
    /// A file of questions, or a set's name such as squad2:validation
    #[arg(long, env = "EAR_DATA", value_name = "FILE")]
    data: String,
    #[command(flatten)]
    names: data::FieldNames,
    /// One JSON object, {"question id": "answer"}; "" means that the documents do not say
    #[arg(long, env = "EAR_PREDICTIONS", value_name = "FILE")]
    predictions: PathBuf,
    /// Print one JSON object
    #[arg(long, env = "EAR_JSON", value_parser = clap::builder::BoolishValueParser::new())]
    json: bool,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let file = options.predictions.display();
    let predictions = read_predictions(&options.predictions).with_context(|| file.to_string())?;
    let data::Loaded { samples, skipped } = data::read(&options.data, &options.names)?;

    let mut seen = HashMap::<&str, usize>::new();
    let (mut exact, mut f1s, mut missing, mut twins) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for sample in &samples {
        let earlier = *seen.entry(&sample.id).and_modify(|times| *times += 1).or_default();
        let prediction = match predictions.get(&sample.id).map(Vec::as_slice) {
            Some([only]) => {
                twins.extend((earlier == 1).then_some(&sample.id));
                Some(only)
            }
            listed => listed.and_then(|answers| answers.get(earlier)),
        };
        missing.extend(prediction.is_none().then_some(&sample.id));
        exact.push(prediction.map_or(0.0, |answer| 100.0 * f64::from(exact_match(answer, &sample.answers))));
        f1s.push(prediction.map_or(0.0, |answer| 100.0 * f1(answer, &sample.answers)));
    }
    let (count, example) = (samples.len(), &samples[0].id);
    ensure!(missing.len() < count, "{file} answers no question of {}, whose first id is {example:?}", options.data);
    let mut unknown = Vec::new();
    for (id, answers) in &predictions {
        let Some(questions) = seen.get(id.as_str()).map(|earlier| earlier + 1) else {
            unknown.push(id);
            continue;
        };
        ensure!(answers.len() <= questions, "{file}: {id:?} has {} answers for {questions} questions", answers.len());
    }
    warn("questions with no prediction, which score 0", &missing);
    warn("predictions for no question, which are left out", &unknown);
    warn("ids of several questions with one prediction, which stands for each (a list gives each its own)", &twins);

    let mean = |values: &[f64]| values.iter().sum::<f64>() / count as f64;
    if options.json {
        let report = json!({
            "count": count, "exact_match": mean(&exact), "f1": mean(&f1s),
            "intervals": {"exact_match": interval(&exact), "f1": interval(&f1s)},
            "missing": missing.len(), "unknown": unknown.len(), "skipped": skipped,
        });
        println!("{report}");
    } else {
        println!("questions    {count}");
        for (name, values) in [("exact match", &exact), ("F1", &f1s)] {
            let [low, high] = interval(values);
            println!("{name:<12} {:.1} (95%: {low:.1} to {high:.1})", mean(values));
        }
    }
    Ok(())
}

/// An id has a list where several questions share it.
fn read_predictions(file: &Path) -> anyhow::Result<BTreeMap<String, Vec<String>>> {
    let json = serde_json::from_str(&data::read_text(file)?).context("not valid JSON")?;
    let Value::Object(mut entries) = json else { bail!(r#"it must be one object: {{"question id": "answer"}}"#) };
    // HotpotQA's own layout puts the answers beside the supporting facts.
    if let Some(Value::Object(answers)) = entries.get("answer") {
        entries = answers.clone();
    }
    let read = |(id, value): (String, Value)| {
        let listed = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let answers = listed.iter().map(data::scalar).collect::<Option<_>>();
        answers.with_context(|| format!("the answer of {id:?} is not text")).map(|answers| (id, answers))
    };
    entries.into_iter().map(read).collect()
}

fn warn(what: &str, ids: &[&String]) {
    if !ids.is_empty() {
        let more = if ids.len() > NAMED { " and more" } else { "" };
        eprintln!("warning: {what}: {}, {:?}{more}", ids.len(), &ids[..ids.len().min(NAMED)]);
    }
}
