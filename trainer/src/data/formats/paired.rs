//! `SET.questions.jsonl`, whose records name their documents by id, beside `SET.documents.jsonl`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use ear_core::Span;
use serde_json::Value;

use super::fields::{self, filled, text, texts, title};
use super::{Format, Sink, finish, sample};
use crate::data::files::{self, DocumentFiles};
use crate::sample::{Sample, SampleDocument};

pub const QUESTIONS: &str = "questions.jsonl";
const DOCUMENTS: &str = "documents.jsonl";

pub struct PairedDocuments {
    file: PathBuf,
    by_id: HashMap<String, SampleDocument>,
    /// Bad records, each of which was named on standard error.
    pub skipped: usize,
}

/// The file of documents that belongs to `questions` by its name, whether or not it is there.
pub fn documents_file(questions: &Path) -> Option<PathBuf> {
    let set = questions.file_name()?.to_str()?.strip_suffix(QUESTIONS).filter(|set| set.ends_with('.'))?;
    Some(questions.with_file_name(format!("{set}{DOCUMENTS}")))
}

/// Whether a record's `document` is an id, which must not be taken for the text when the file of documents is missing.
pub fn names_its_document(record: &Value, files: &DocumentFiles) -> bool {
    let is_id = |id: &str| id.is_ascii() && !id.contains(char::is_whitespace) && !files.is_name(id);
    record["answers"].is_array() && fields::scalar(&record["document"]).is_some_and(|id| !id.is_empty() && is_id(&id))
}

impl PairedDocuments {
    pub fn read(file: PathBuf) -> anyhow::Result<Self> {
        let (mut by_id, mut skipped) = (HashMap::new(), 0);
        let read = files::each_record(&file, None, &Default::default(), &mut |record| {
            let id = record.value.as_ref().ok().and_then(fields::id);
            let added = record.value.and_then(|value| {
                let id = id.clone().context("it has no id")?;
                ensure!(!by_id.contains_key(&id), "an earlier document has the same id");
                by_id
                    .insert(id, SampleDocument { title: title(&value["title"]), text: filled(&value, "text")?.into() });
                Ok(())
            });
            if let Err(error) = added {
                skipped += 1;
                let location = record.location.describe(id.as_deref());
                eprintln!("warning: {}, {location}: {error:#}; skipped", file.display());
            }
        });
        read.with_context(|| file.display().to_string())?;
        ensure!(!by_id.is_empty(), "{} has no usable document (bad ones: {skipped})", file.display());
        Ok(Self { file, by_id, skipped })
    }

    pub fn each_sample(&self, record: &Value, sink: &mut Sink) {
        sink(fields::id(record), self.question(record).and_then(finish), Format::Published);
    }

    fn question(&self, record: &Value) -> anyhow::Result<Sample> {
        let id = filled(record, "document")?;
        let Some(document) = self.by_id.get(&id) else {
            bail!("its document {:?} is not in {}", start_of(&id), self.file.display());
        };
        let answers = texts(record, "answers")?;
        let parts = if record["evidence"].is_null() { Vec::new() } else { texts(record, "evidence")? };
        let places_of = |part: &str| {
            let span = |(start, _)| Span { document: 0, start, end: start + part.len() };
            let places: Vec<_> = document.text.match_indices(part).map(span).collect();
            ensure!(!places.is_empty(), "its evidence {:?} is not in its document", start_of(part));
            Ok(places)
        };
        let parts = parts.iter().filter(|part| !part.trim().is_empty());
        let evidence_places = parts.map(|part| places_of(part)).collect::<anyhow::Result<Vec<_>>>()?;
        let has_answer = answers.iter().any(|answer| !answer.trim().is_empty());
        ensure!(evidence_places.is_empty() || has_answer, "it has evidence, but no answer");
        Ok(Sample {
            evidence: evidence_places.iter().map(|places| places[0]).collect(),
            evidence_places,
            // A calculation needs all its operands.
            any_evidence_suffices: record["kind"] != "compute",
            ..sample(text(record, "question")?, vec![document.clone()], answers)
        })
    }
}

fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(120)]
}
