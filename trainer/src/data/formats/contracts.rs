//! ContractNLI: each hypothesis about a contract becomes a question for yes or no.

use anyhow::{Context, anyhow, bail};
use ear_core::Span;
use serde_json::Value;

use super::fields::{self, byte_offset, filled, index, list, text};
use super::{Format, Sink, finish, sample, untitled};
use crate::sample::Sample;

pub fn each_sample(record: &Value, sink: &mut Sink) {
    for contract in record["documents"].as_array().into_iter().flatten() {
        let id = fields::id(contract);
        let Some(annotations) = contract["annotation_sets"][0]["annotations"].as_object() else {
            sink(id, Err(anyhow!("the contract has no annotations")), Format::Published);
            continue;
        };
        for (label, annotation) in annotations {
            let sample = question(contract, &record["labels"][label], annotation).and_then(finish);
            sink(id.as_ref().map(|id| format!("{id}_{label}")), sample, Format::Published);
        }
    }
}

fn question(contract: &Value, label: &Value, annotation: &Value) -> anyhow::Result<Sample> {
    let question = format!("Is this true under the contract, yes or no? {}", filled(label, "hypothesis")?);
    let answer = match text(annotation, "choice")?.as_str() {
        "Entailment" => "yes",
        "Contradiction" => "no",
        "NotMentioned" => return Ok(sample(question, untitled(text(contract, "text")?), Vec::new())),
        other => bail!("its choice {other:?} is not Entailment, Contradiction or NotMentioned"),
    };
    let text = text(contract, "text")?;
    let span = |number: &Value| {
        let span = &contract["spans"][index(number)?];
        let [start, end] = [0, 1].map(|side| byte_offset(&text, index(&span[side])?));
        Some(Span { document: 0, start: start?, end: end? }).filter(|span| span.start <= span.end)
    };
    let checked = |number| span(number).with_context(|| format!("its span {number} is not in the contract"));
    let evidence = list(annotation, "spans")?.iter().map(checked).collect::<Result<_, _>>()?;
    Ok(Sample { evidence, any_evidence_suffices: true, ..sample(question, untitled(text), vec![answer.into()]) })
}
