//! The JSON Lines that `ear-trainer data` writes.

use anyhow::{Context, ensure};
use ear_core::Span;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::sample::{Sample, SampleDocument};

pub const VERSION_FIELD: &str = "ear_sample";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    ear_sample: u32,
    id: String,
    question: String,
    answers: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    analysis: Option<String>,
    reasoning: Option<String>,
    evidence: Vec<Quote>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    evidence_places: Vec<Vec<Quote>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    any_evidence_suffices: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    labelled_by_model: Option<String>,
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
    let Sample {
        id,
        question,
        documents,
        answers,
        evidence,
        evidence_places,
        any_evidence_suffices,
        analysis,
        reasoning,
        labelled_by_model,
    } = sample;
    let quote = |Span { document, start, end }| Quote {
        document,
        start,
        end,
        text: documents[document].text[start..end].to_owned(),
    };
    // Of one sentence at one place, it says nothing.
    let any_evidence_suffices = any_evidence_suffices && (evidence.len() > 1 || !evidence_places.is_empty());
    let quotes = |spans: Vec<Span>| spans.into_iter().map(quote).collect();
    let (evidence, evidence_places) = (quotes(evidence), evidence_places.into_iter().map(quotes).collect());
    let documents = documents.into_iter().map(|own| Text { title: own.title, text: own.text.to_string() }).collect();
    Line {
        ear_sample: VERSION,
        id,
        question,
        answers,
        analysis,
        reasoning,
        evidence,
        evidence_places,
        any_evidence_suffices,
        labelled_by_model,
        documents,
    }
}

pub fn read(record: &Value) -> anyhow::Result<Sample> {
    let version = &record[VERSION_FIELD];
    ensure!(*version == VERSION, "it is a sample of version {version}, and this program reads version {VERSION}");
    let Line {
        id,
        question,
        answers,
        analysis,
        reasoning,
        evidence,
        evidence_places,
        any_evidence_suffices,
        labelled_by_model,
        documents,
        ..
    } = serde_path_to_error::deserialize(record)?;
    ensure!(!question.trim().is_empty() && !documents.is_empty(), "it lacks a question or a document");
    let span = |Quote { document, start, end, text }| {
        let found =
            documents.get(document).and_then(|source| source.text.get(start..end)).filter(|&found| found == text);
        let moved = || format!("bytes {start} to {end} of document {document} are not its evidence {text:?}");
        found.map(|_| Span { document, start, end }).with_context(moved)
    };
    let spans = |quotes: Vec<Quote>| quotes.into_iter().map(span).collect::<anyhow::Result<Vec<_>>>();
    let (evidence, evidence_places) =
        (spans(evidence)?, evidence_places.into_iter().map(spans).collect::<Result<_, _>>()?);
    let documents =
        documents.into_iter().map(|Text { title, text }| SampleDocument { title, text: text.into() }).collect();
    Ok(Sample {
        id,
        question,
        documents,
        answers,
        evidence,
        evidence_places,
        any_evidence_suffices,
        analysis,
        reasoning,
        labelled_by_model,
    })
}
