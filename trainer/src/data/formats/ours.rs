//! The JSON Lines that `ear-trainer data` writes.

use anyhow::{Context, ensure};
use ear_core::Place;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::sample::{Passage, Sample};

pub const VERSION_FIELD: &str = "ear_sample";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    ear_sample: u32,
    id: String,
    question: String,
    answers: Vec<String>,
    reasoning: Option<String>,
    evidence: Vec<Quote>,
    documents: Vec<Text>,
}

/// The text is there to be read, and to show when an edit has moved the offsets, which are bytes.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Quote {
    document: usize,
    start: usize,
    end: usize,
    text: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Text {
    title: Option<String>,
    text: String,
}

pub fn line(sample: Sample) -> impl Serialize {
    let Sample { id, question, documents, answers, evidence, reasoning } = sample;
    let quote = |Place { document, start, end }| Quote {
        document,
        start,
        end,
        text: documents[document].text[start..end].to_owned(),
    };
    let evidence = evidence.into_iter().map(quote).collect();
    let documents = documents.into_iter().map(|Passage { title, text }| Text { title, text }).collect();
    Line { ear_sample: VERSION, id, question, answers, reasoning, evidence, documents }
}

pub fn read(record: &Value) -> anyhow::Result<Sample> {
    let version = &record[VERSION_FIELD];
    ensure!(*version == VERSION, "it is a sample of version {version}, and this program reads version {VERSION}");
    let Line { id, question, answers, reasoning, evidence, documents, .. } = serde_path_to_error::deserialize(record)?;
    ensure!(!question.trim().is_empty() && !documents.is_empty(), "it lacks a question or a document");
    let place = |Quote { document, start, end, text }| {
        let found =
            documents.get(document).and_then(|source| source.text.get(start..end)).filter(|&found| found == text);
        let moved = || format!("bytes {start} to {end} of document {document} are not its evidence {text:?}");
        found.map(|_| Place { document, start, end }).with_context(moved)
    };
    let evidence = evidence.into_iter().map(place).collect::<Result<_, _>>()?;
    let documents = documents.into_iter().map(|Text { title, text }| Passage { title, text }).collect();
    Ok(Sample { id, question, documents, answers, evidence, reasoning })
}
