//! A record as samples. Its fields tell its format.

mod contracts;
mod fields;
mod long;
mod multihop;
pub mod native;
mod paired;
mod squad;
mod user;

use anyhow::{anyhow, ensure};
use serde_json::Value;

use super::field_names::FieldNames;
use super::files::DocumentFiles;
use super::text::{find_words, whole_sentences};
use crate::sample::{Sample, SampleDocument};
pub use fields::scalar;
pub use paired::{PairedDocuments, QUESTIONS, documents_file, names_its_document};

#[derive(Clone, Copy)]
pub enum Format<'a> {
    Published,
    /// A user's own record, where an empty answer or a field that is not read may be an oversight.
    User(&'a Value),
}

/// Takes each question's id, if it has one, and its sample, whose own id is not yet set.
type Sink<'a> = dyn FnMut(Option<String>, anyhow::Result<Sample>, Format) + 'a;

pub fn each_sample(record: &Value, names: &FieldNames, files: &mut DocumentFiles, sink: &mut Sink) {
    let has = |name| record.get(name).is_some();
    if !record.is_object() {
        return sink(None, Err(anyhow!("it is not an object")), Format::User(record));
    }
    if has(native::VERSION_FIELD) {
        return sink(record["id"].as_str().map(String::from), native::read(record), Format::Published);
    }
    let read = if has("question_decomposition") || record["paragraphs"][0].get("paragraph_text").is_some() {
        multihop::musique
    } else if has("supporting_facts") && has("context") {
        multihop::hotpot
    } else if has("choice_A") && has("context") {
        long::longbench_v2
    } else if has("all_classes") && has("input") {
        long::longbench
    } else if has("canary") || has("golds") {
        long::sealqa
    } else if has("context")
        && (record["answers"].get("answer_start").is_some() || has("is_impossible") && has("answers"))
    {
        squad::row
    } else if has("qas") {
        return squad::paragraph(record, sink);
    } else if has("documents") && record["labels"].is_object() {
        return contracts::each_sample(record, sink);
    } else if let Some(inner) = wrapped(record, names) {
        return inner.iter().for_each(|record| each_sample(record, names, files, sink));
    } else {
        let sample = user::read(record, names, files).and_then(finish);
        return sink(user::id(record, names), sample, Format::User(record));
    };
    sink(fields::id(record), read(record).and_then(finish), Format::Published);
}

/// The records inside one that only wraps them, as SQuAD's file does its articles, and those their paragraphs.
fn wrapped<'a>(record: &'a Value, names: &FieldNames) -> Option<&'a Vec<Value>> {
    let mut lists = record.as_object()?.values().filter_map(Value::as_array);
    lists.find(|list| list.iter().any(Value::is_object)).filter(|_| !user::has_question(record, names))
}

fn sample(question: String, documents: Vec<SampleDocument>, answers: Vec<String>) -> Sample {
    Sample { question, documents, answers, ..Sample::default() }
}

fn untitled(text: String) -> Vec<SampleDocument> {
    vec![SampleDocument { title: None, text: text.into() }]
}

/// What every format's samples go through.
fn finish(mut sample: Sample) -> anyhow::Result<Sample> {
    sample.question = sample.question.trim().to_owned();
    ensure!(!sample.question.is_empty(), "its question is empty");
    ensure!(sample.documents.iter().any(|passage| !passage.text.trim().is_empty()), "its document is empty");
    sample.evidence = whole_sentences(&sample.documents, &sample.evidence);

    let listed = spelling(&sample).into_iter().chain(std::mem::take(&mut sample.answers));
    for answer in listed.map(|answer| answer.trim().to_owned()) {
        if !answer.is_empty() && !sample.answers.contains(&answer) {
            sample.answers.push(answer);
        }
    }
    Ok(sample)
}

/// The first answer as the evidence spells it, where only letter case differs: a model learns to copy.
fn spelling(sample: &Sample) -> Option<String> {
    let (answer, sources) = (sample.answers.first()?.trim(), sample.sources());
    let mut quotes = sample.evidence.iter().rev().map(|span| span.text(&sources));
    if ["yes", "no"].contains(&answer.to_lowercase().as_str()) || quotes.clone().any(|quote| quote.contains(answer)) {
        return None;
    }
    quotes.find_map(|quote| Some(quote[find_words(quote, answer)?].to_owned()))
}
