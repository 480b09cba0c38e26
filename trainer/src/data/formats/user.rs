//! Users' own records: a question, a document, an answer and perhaps evidence, under whatever names.

use anyhow::{Context, bail, ensure};
use ear_core::{Span, Verifier, sentences};
use serde_json::Value;

use super::fields::{scalar, title};
use super::sample;
use crate::data::files::DocumentFiles;
use crate::sample::{Sample, SampleDocument};

// Where a record has several names of one field, the earliest here counts. A final "s" is ignored.
const QUESTION: &[&str] = &["question", "questiontext", "query", "q", "prompt", "input", "问题"];
const DOCUMENT: &[&str] = &[
    "document",
    "documenttext",
    "context",
    "passage",
    "paragraph",
    "doc",
    "text",
    "content",
    "article",
    "source",
    "文档",
];
const FILE: &[&str] = &["documentfile", "documentpath", "file", "filepath", "filename", "path", "文件"];
const ANSWER: &[&str] = &[
    "answer",
    "answertext",
    "goldanswer",
    "correctanswer",
    "expectedanswer",
    "referenceanswer",
    "groundtruth",
    "a",
    "response",
    "output",
    "target",
    "答案",
];
const EVIDENCE: &[&str] =
    &["evidence", "evidencetext", "quote", "supportingsentence", "supportingtext", "support", "citation", "证据"];
const ID: &[&str] = &["id", "questionid", "qid"];

pub fn is_header(cells: &[&str]) -> bool {
    let has = |names: &[&str]| cells.iter().any(|cell| names.contains(&key(cell).as_str()));
    has(QUESTION) && (has(DOCUMENT) || has(FILE)) && has(ANSWER)
}

/// A wrapper's list may well be called `questions`.
pub fn has_question(record: &Value) -> bool {
    field(record, QUESTION).is_some_and(|question| !question.is_array())
}

pub fn id(record: &Value) -> Option<String> {
    field(record, ID).and_then(title)
}

pub fn read(record: &Value, files: &mut DocumentFiles) -> anyhow::Result<Sample> {
    let required = |names: &[&str]| {
        let present = || record.as_object().into_iter().flat_map(|fields| fields.keys()).collect::<Vec<_>>();
        field(record, names).with_context(|| format!("it has no {}, only {:?}", names[0], present()))
    };
    let question = scalar(required(QUESTION)?).context("its question is not text")?;
    let (mut documents, is_titled) = match file_names(record) {
        Some(names) => (names.iter().map(|name| files.read(name)).collect::<Result<Vec<_>, _>>()?, false),
        None => {
            let listed = items(required(DOCUMENT)?);
            let documents = listed.iter().map(|value| passage(value, files)).collect::<Result<_, _>>()?;
            (documents, listed.iter().any(|value| field(value, &["title"]).and_then(title).is_some()))
        }
    };
    if let ([only], false) = (documents.as_mut_slice(), is_titled) {
        only.title = field(record, &["title", "documenttitle"]).and_then(title).or(only.title.take());
    }
    let answers = strings(required(ANSWER)?).context("its answer is neither text nor a list of texts")?;
    let quotes = field(record, EVIDENCE).map_or(Some(Vec::new()), strings);
    let quotes = quotes.context("its evidence is neither text nor a list of texts")?;
    ensure!(quotes.is_empty() || !answers.is_empty(), "it has evidence, but its answer is empty");

    let mut sample = sample(question, documents, answers);
    sample.reasoning = field(record, &["reasoning", "rationale", "explanation"]).and_then(title);
    sample.evidence = locate(&sample, &quotes)?;
    // Several quotes may be hops; the sentences of one are not.
    sample.any_evidence_suffices = sample.evidence.len() == 1;
    Ok(sample)
}

fn key(name: &str) -> String {
    // A header may explain itself: "Evidence (optional)".
    let name = name.split('(').next().unwrap_or_default().to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    name.strip_suffix('s').unwrap_or(&name).to_owned()
}

fn field<'a>(record: &'a Value, names: &[&str]) -> Option<&'a Value> {
    let fields = record.as_object()?;
    names.iter().find_map(|&wanted| fields.iter().find_map(|(name, value)| (key(name) == wanted).then_some(value)))
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Beside a text, a file's name only says where that came from.
fn file_names(value: &Value) -> Option<Vec<String>> {
    let has_text = field(value, DOCUMENT).is_some_and(|text| scalar(text).is_none_or(|text| !text.trim().is_empty()));
    strings(field(value, FILE)?).filter(|names| !has_text && !names.is_empty())
}

fn passage(value: &Value, files: &mut DocumentFiles) -> anyhow::Result<SampleDocument> {
    let passage = if let Some([name]) = file_names(value).as_deref() {
        files.read(name)?
    } else {
        let text = scalar(field(value, DOCUMENT).unwrap_or(value));
        let text = text.context("its document is neither text nor an object with a text")?.trim().to_owned();
        if files.is_name(&text) { files.read(&text)? } else { SampleDocument { title: None, text: text.into() } }
    };
    Ok(SampleDocument { title: field(value, &["title"]).and_then(title).or(passage.title), ..passage })
}

/// The texts that are not blank: of a text, a list, a cell that spells a JSON list, or objects with a `text`.
fn strings(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::Array(items) => Some(items.iter().map(strings).collect::<Option<Vec<_>>>()?.concat()),
        Value::Object(_) => strings(field(value, &["text"])?),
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
