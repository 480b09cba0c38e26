//! SQuAD 1 and 2, XQuAD and CMRC: nested as their authors publish them, or in the hub's flat rows.

use anyhow::{Context, bail, ensure};
use ear_core::Span;
use serde_json::Value;

use super::fields::{self, byte_offset, index, list, scalar, text, texts};
use super::{Format, Sink, finish, sample, untitled};
use crate::data::text::find_words;
use crate::sample::Sample;

pub fn paragraph(record: &Value, sink: &mut Sink) {
    match list(record, "qas") {
        Ok(questions) => {
            for asked in questions.iter() {
                sink(fields::id(asked), question(record, asked).and_then(finish), Format::Published);
            }
        }
        Err(error) => sink(fields::id(record), Err(error), Format::Published),
    }
}

pub fn row(record: &Value) -> anyhow::Result<Sample> {
    question(record, record)
}

fn question(paragraph: &Value, asked: &Value) -> anyhow::Result<Sample> {
    // The second names are those of CMRC's first release, whose answers are bare and have no offsets.
    let either = |record, name, other| text(record, other).or_else(|_| text(record, name));
    let context = either(paragraph, "context", "context_text")?;
    let given = &asked["answers"];
    let (mut answers, start) = if given.is_object() {
        (texts(given, "text")?, index(&given["answer_start"][0]))
    } else {
        let read = |answer: &Value| scalar(answer).map_or_else(|| text(answer, "text"), Ok);
        (list(asked, "answers")?.iter().map(read).collect::<Result<_, _>>()?, index(&given[0]["answer_start"]))
    };
    match asked["is_impossible"].as_bool() {
        Some(true) => answers.clear(),
        Some(false) => ensure!(!answers.is_empty(), "it has no answer, and is not marked impossible"),
        None => {}
    }

    let mut evidence = Vec::new();
    if let Some(first) = answers.first().cloned() {
        let near = start.and_then(|start| byte_offset(&context, start)).unwrap_or(0);
        let found =
            answers.iter().enumerate().find_map(|(at, answer)| Some((at, locate(&context, answer.trim(), near)?)));
        let Some((at, span)) = found else { bail!("its answer {first:?} is not in its passage") };
        answers[..=at].rotate_right(1);
        evidence.push(span);
    }
    let question = either(asked, "question", "query_text").context("cannot read its question")?;
    Ok(Sample { evidence, ..sample(question, untitled(context), answers) })
}

/// The occurrence nearest to the published offset, which in CMRC is sometimes wrong.
fn locate(context: &str, answer: &str, near: usize) -> Option<Span> {
    let exact = context.match_indices(answer).map(|(at, _)| at..at + answer.len()).filter(|found| !found.is_empty());
    let found = exact.min_by_key(|found| found.start.abs_diff(near)).or_else(|| find_words(context, answer))?;
    Some(Span { document: 0, start: found.start, end: found.end })
}
