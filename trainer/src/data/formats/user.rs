//! Users' own records: a question, a document, an answer and perhaps evidence.

use anyhow::{Context, bail, ensure};
use ear_core::{Span, Verifier, sentences};
use serde_json::Value;

use super::fields::{scalar, title};
use super::sample;
use crate::data::field_names::{Field, FieldNames, value_named};
use crate::data::files::DocumentFiles;
use crate::sample::{Sample, SampleDocument};

/// A wrapper's list may well be called `questions`.
pub fn has_question(record: &Value, names: &FieldNames) -> bool {
    names.get(record, Field::Question).is_some_and(|question| !question.is_array())
}

pub fn id(record: &Value, names: &FieldNames) -> Option<String> {
    names.get(record, Field::Id).and_then(title)
}

pub fn read(record: &Value, names: &FieldNames, files: &mut DocumentFiles) -> anyhow::Result<Sample> {
    let required = |field| {
        let present = || record.as_object().into_iter().flat_map(|fields| fields.keys()).collect::<Vec<_>>();
        let missing = || format!("it has no {}, only {:?}; --column takes other names", names.name(field), present());
        names.get(record, field).with_context(missing)
    };
    let question = scalar(required(Field::Question)?).context("its question is not text")?;
    let (mut documents, is_titled) =
        match file_names(names.get(record, Field::Document), names.get(record, Field::File)) {
            Some(names) => (names.iter().map(|name| files.read(name)).collect::<Result<Vec<_>, _>>()?, false),
            None => {
                let listed = items(required(Field::Document)?);
                let documents = listed.iter().map(|value| passage(value, files)).collect::<Result<_, _>>()?;
                (documents, listed.iter().any(|value| value_named(value, "title").and_then(title).is_some()))
            }
        };
    if let ([only], false) = (documents.as_mut_slice(), is_titled) {
        only.title = names.get(record, Field::Title).and_then(title).or(only.title.take());
    }
    let answers = strings(required(Field::Answer)?).context("its answer is neither text nor a list of texts")?;
    let quotes = names.get(record, Field::Evidence).map_or(Some(Vec::new()), strings);
    let quotes = quotes.context("its evidence is neither text nor a list of texts")?;
    ensure!(quotes.is_empty() || !answers.is_empty(), "it has evidence, but its answer is empty");

    let mut sample = sample(question, documents, answers);
    sample.reasoning = names.get(record, Field::Reasoning).and_then(title);
    sample.evidence = locate(&sample, &quotes)?;
    // Several quotes may be hops; the sentences of one are not.
    sample.any_evidence_suffices = sample.evidence.len() == 1;
    Ok(sample)
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Beside a text, a file's name only says where that came from.
fn file_names(text: Option<&Value>, file: Option<&Value>) -> Option<Vec<String>> {
    let has_text = text.is_some_and(|text| scalar(text).is_none_or(|text| !text.trim().is_empty()));
    strings(file?).filter(|names| !has_text && !names.is_empty())
}

fn passage(value: &Value, files: &mut DocumentFiles) -> anyhow::Result<SampleDocument> {
    let text = value_named(value, "text");
    let passage = if let Some([name]) = file_names(text, value_named(value, "file")).as_deref() {
        files.read(name)?
    } else {
        let text = scalar(text.unwrap_or(value));
        let text = text.context("its document is neither text nor an object with a text")?.trim().to_owned();
        if files.is_name(&text) {
            files.read(&text)?
        } else {
            ensure!(
                !is_reference(&text),
                "its document {text:?} is an id or an address; give the text, or a file's name"
            );
            SampleDocument { title: None, text: text.into() }
        }
    };
    Ok(SampleDocument { title: value_named(value, "title").and_then(title).or(passage.title), ..passage })
}

/// One word that no prose has, such as a server's `doc_...`, a number or a URL.
fn is_reference(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_graphic()) && text.contains(|c: char| c.is_ascii_digit() || "_/\\".contains(c))
}

/// The texts that are not blank: of a text, a list, a cell that spells a JSON list, or objects with a `text`.
fn strings(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::Array(items) => Some(items.iter().map(strings).collect::<Option<Vec<_>>>()?.concat()),
        Value::Object(_) => strings(value_named(value, "text")?),
        Value::String(cell) if let Ok(listed) = serde_json::from_str::<Vec<String>>(cell) => strings(&listed.into()),
        _ => Some(title(value).into_iter().collect()),
    }
}

fn locate(sample: &Sample, quotes: &[String]) -> anyhow::Result<Vec<Span>> {
    if quotes.is_empty() {
        return Ok(Vec::new());
    }
    let sources = sample.sources();
    let verifier = Verifier::new(&sources);
    let find = |quote: &str| verifier.verify(quote, None).span;
    let mut spans = Vec::new();
    for quote in quotes {
        // One cell may hold several quotes from different places.
        let lines = quote.split(['\n', '|']).flat_map(|line| sentences(line).into_iter().map(|range| &line[range]));
        let found = find(quote).map(|span| vec![span]).or_else(|| lines.map(find).collect());
        let Some(found) = found.filter(|found| !found.is_empty()) else {
            bail!("its evidence {:?} is not in its document", &quote[..quote.floor_char_boundary(120)]);
        };
        spans.extend(found);
    }
    Ok(spans)
}
