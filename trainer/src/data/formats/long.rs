//! LongBench, LongBench v2 and SealQA. None of them marks evidence.

use anyhow::{Context, ensure};
use serde_json::Value;

use super::fields::{filled, list, scalar, text, texts, title};
use super::{sample, untitled};
use crate::sample::{Sample, SampleDocument};

const CHOICES: [&str; 4] = ["A", "B", "C", "D"];

pub fn longbench(record: &Value) -> anyhow::Result<Sample> {
    let mut answers = texts(record, "answers")?;
    ensure!(answers.iter().any(|answer| !answer.trim().is_empty()), "it has no answer");
    // Qasper's way to say that the paper does not tell.
    answers.retain(|answer| record["dataset"] != "qasper" || answer != "Unanswerable");
    Ok(sample(text(record, "input")?, untitled(text(record, "context")?), answers))
}

pub fn longbench_v2(record: &Value) -> anyhow::Result<Sample> {
    let (mut question, letter) = (filled(record, "question")?.trim().to_owned(), filled(record, "answer")?);
    let mut answers = None;
    for choice in CHOICES {
        let text = text(record, &format!("choice_{choice}"))?;
        let line = format!("({choice}) {}", text.trim());
        question += &format!("\n{line}");
        if letter.trim() == choice {
            answers = Some(vec![choice.to_owned(), text, line]);
        }
    }
    let answers = answers.with_context(|| format!("its answer {letter:?} is not A, B, C or D"))?;
    Ok(sample(question + "\nAnswer with the letter.", untitled(text(record, "context")?), answers))
}

pub fn sealqa(record: &Value) -> anyhow::Result<Sample> {
    let pages = |name| {
        let page =
            |page: &Value| Some(SampleDocument { title: title(&page["title"]), text: scalar(&page["text"])?.into() });
        let pages = list(record, name).unwrap_or_default();
        pages.iter().filter_map(page).filter(|page| !page.text.trim().is_empty()).collect::<Vec<_>>()
    };
    let (question, golds) = (text(record, "question")?, pages("golds"));
    ensure!(!golds.is_empty(), "it has no gold documents; of SealQA's files, only LongSeal's comes with them");
    let distractors = ["30_docs", "20_docs", "12_docs"].into_iter().map(pages).find(|pages| !pages.is_empty());
    let mut documents = distractors.unwrap_or_default();
    // At depths that differ between questions, but not between runs.
    let mut random = fastrand::Rng::with_seed(question.bytes().map(u64::from).sum());
    for gold in golds {
        if !documents.contains(&gold) {
            documents.insert(random.usize(..=documents.len()), gold);
        }
    }
    Ok(sample(question, documents, vec![filled(record, "answer")?]))
}
