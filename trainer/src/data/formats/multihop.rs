//! MuSiQue, HotpotQA and 2WikiMultihopQA.

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::{Context, ensure};
use ear_core::{Span, sentences};
use serde_json::{Value, json};

use super::fields::{filled, index, list, scalar, text, texts, title};
use super::sample;
use crate::data::text::{find_words, shared_terms, terms};
use crate::sample::{Sample, SampleDocument};

pub fn musique(record: &Value) -> anyhow::Result<Sample> {
    let paragraphs = list(record, "paragraphs")?;
    let passage = |paragraph: &Value| {
        text(paragraph, "paragraph_text")
            .map(|text| SampleDocument { title: title(&paragraph["title"]), text: text.into() })
    };
    let documents = paragraphs.iter().map(passage).collect::<Result<_, _>>()?;
    let mut sample = sample(text(record, "question")?, documents, Vec::new());
    // Such a record keeps the answer of its twin, but not all of its paragraphs.
    if record["answerable"] == false {
        return Ok(sample);
    }
    sample.answers = [vec![filled(record, "answer")?], texts(record, "answer_aliases").unwrap_or_default()].concat();

    let (mut earlier, mut steps) = (Vec::<String>::new(), Vec::new());
    for hop in list(record, "question_decomposition")?.iter() {
        let (mut question, answer) = (text(hop, "question")?, filled(hop, "answer")?);
        for (number, answer) in earlier.iter().enumerate().rev() {
            question = question.replace(&format!("#{}", number + 1), answer);
        }
        let support = &hop["paragraph_support_idx"];
        let document = paragraphs.iter().position(|paragraph| !support.is_null() && paragraph["idx"] == *support);
        let found = document.and_then(|at| Some((at, best_sentence(&sample.documents[at].text, &question, &answer)?)));
        let (document, Range { start, end }) = found.with_context(|| format!("it has no paragraph {support}"))?;
        sample.evidence.push(Span { document, start, end });
        steps.push(match question.split_once(" >> ") {
            Some((subject, relation)) => fact(subject, relation, &answer),
            None => format!("{}? {}.", question.trim_end_matches(['?', ' ']), answer.trim_end_matches('.')),
        });
        earlier.push(answer);
    }
    sample.reasoning = (!steps.is_empty()).then(|| steps.join(" "));
    Ok(sample)
}

/// MuSiQue marks paragraphs. Of the sentences that hold the hop's answer, this is the one most like its question.
fn best_sentence(text: &str, question: &str, answer: &str) -> Option<Range<usize>> {
    let (of_question, of_answer) = (terms(question), terms(answer));
    sentences(text).into_iter().min_by_key(|range| {
        let sentence = &text[range.clone()];
        let holds = (find_words(sentence, answer).is_some(), sentence.contains(answer));
        Reverse((holds.0, holds.0 || holds.1, shared_terms(&of_answer, sentence), shared_terms(&of_question, sentence)))
    })
}

fn fact(subject: &str, relation: &str, object: &str) -> String {
    format!("{}, {}: {}.", subject.trim(), relation.trim(), object.trim().trim_end_matches('.'))
}

/// 2Wiki has HotpotQA's fields, and triples besides.
pub fn hotpot(record: &Value) -> anyhow::Result<Sample> {
    let (mut documents, mut ranges) = (Vec::new(), Vec::new());
    for [name, parts] in pairs(record, "context", ["sentences", "content"])? {
        let (mut text, mut starts) = (String::new(), Vec::new());
        for part in texts(&json!({"sentences": parts}), "sentences")? {
            if !text.is_empty() && !part.trim().is_empty() {
                text.push(' ');
            }
            starts.push(text.len()..text.len() + part.trim().len());
            text += part.trim();
        }
        documents.push(SampleDocument { title: title(&name), text: text.into() });
        ranges.push(starts);
    }
    let mut evidence = Vec::new();
    for [name, number] in pairs(record, "supporting_facts", ["sent_id"; 2])? {
        let span = |document: usize| {
            let &Range { start, end } = ranges[document].get(index(&number)?)?;
            (documents[document].title == title(&name)).then_some(Span { document, start, end })
        };
        let found = (0..documents.len()).find_map(span);
        evidence.push(found.with_context(|| format!("its context lacks the supporting sentence {number} of {name}"))?);
    }
    let triple =
        |triple: &Value| Some(fact(&scalar(triple.get(0)?)?, &scalar(triple.get(1)?)?, &scalar(triple.get(2)?)?));
    let facts: Vec<String> = list(record, "evidences").unwrap_or_default().iter().filter_map(triple).collect();
    let reasoning = (!facts.is_empty()).then(|| facts.join(" "));
    Ok(Sample { evidence, reasoning, ..sample(text(record, "question")?, documents, vec![filled(record, "answer")?]) })
}

/// A list of a title and something else, which the hub's copies turn into two named columns.
fn pairs(record: &Value, name: &str, second: [&str; 2]) -> anyhow::Result<Vec<[Value; 2]>> {
    let field = &record[name];
    if field.is_object() {
        let (titles, others) = (list(field, "title")?, list(field, second[1]).or_else(|_| list(field, second[0]))?);
        ensure!(titles.len() == others.len(), "the columns of {name} differ in length");
        return Ok(titles.iter().zip(others.iter()).map(|(title, other)| [title.clone(), other.clone()]).collect());
    }
    let pair = |item: &Value| item.as_array()?.clone().try_into().ok();
    list(record, name)?
        .iter()
        .map(pair)
        .collect::<Option<_>>()
        .with_context(|| format!("{name} is not a list of pairs"))
}
