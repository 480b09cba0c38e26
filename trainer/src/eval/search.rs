//! `eval --search`: how often the search alone finds the gold evidence.

use std::num::NonZeroUsize;

use ear_core::{Document, Span};
use ear_retrieval::Retriever;
use serde::Serialize;

use super::grading::Scores;
use crate::indexing::Indexer;
use crate::sample::{Sample, meet};

/// How much of a ranking counts, unless the user says otherwise.
pub const CHARACTERS: NonZeroUsize = NonZeroUsize::new(2400).unwrap();
/// Passages are asked for as if they had this many characters. More are asked for if they prove shorter.
const SHORT_PASSAGE: usize = 100;

pub struct SearchEvaluator<'a> {
    pub retriever: &'a Retriever,
    pub indexer: Indexer,
    pub characters: usize,
}

/// A line of `--replies`.
#[derive(Serialize)]
pub struct GradedRanking {
    data: String,
    id: String,
    question: String,
    /// Best first.
    passages: Vec<Passage>,
    pub warnings: Vec<String>,
    pub scores: Scores,
}

/// Offsets are bytes.
#[derive(Serialize)]
struct Passage {
    document: usize,
    start: usize,
    end: usize,
    score: f32,
    is_gold: bool,
    text: String,
}

impl SearchEvaluator<'_> {
    pub fn search(&self, data: &str, sample: &Sample) -> anyhow::Result<GradedRanking> {
        let (documents, gold) = (sample.sources(), sample.gold_spans());
        let corpus = self.retriever.corpus(&documents, &self.indexer.indexes(self.retriever, &sample.documents)?);
        let mut limit = self.characters.div_ceil(SHORT_PASSAGE);
        let (ranking, spans) = loop {
            let ranking = corpus.search(&documents, &sample.question, limit)?;
            let spans: Vec<_> = ranking.passages.iter().map(|passage| passage.span).collect();
            let characters: usize = spans.iter().map(|span| span.text(&documents).chars().count()).sum();
            if spans.len() < limit || characters >= self.characters {
                break (ranking, spans);
            }
            limit = limit.saturating_mul(8);
        };

        let is_gold = |&span: &Span| gold.iter().any(|&gold| meet(span, gold));
        let percent = |flag: bool| Some(100.0 * f64::from(flag));
        let scores = Scores(vec![
            (
                "found_within_characters",
                percent(first_characters(&spans, &documents, self.characters).any(|own| is_gold(&own))),
            ),
            ("found_in_best_passage", percent(spans.first().is_some_and(is_gold))),
        ]);
        let passage = |(span, score): (Span, f32)| {
            let (Span { document, start, end }, text) = (span, span.text(&documents).to_owned());
            Passage { document, start, end, score, is_gold: is_gold(&span), text }
        };
        Ok(GradedRanking {
            data: data.to_owned(),
            id: sample.id.clone(),
            question: sample.question.clone(),
            passages: ranking.passages.iter().map(|own| passage((own.span, own.score))).collect(),
            warnings: ranking.warnings,
            scores,
        })
    }
}

/// `spans` up to `characters` together, with the last one cut there.
fn first_characters(spans: &[Span], documents: &[Document], mut characters: usize) -> impl Iterator<Item = Span> {
    spans.iter().map_while(move |&span| {
        let (count, bytes) = span
            .text(documents)
            .chars()
            .take(characters)
            .fold((0, 0), |(count, bytes), c| (count + 1, bytes + c.len_utf8()));
        characters -= count;
        (count > 0).then_some(Span { end: span.start + bytes, ..span })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_passage_is_cut_at_the_limit_in_characters() {
        let documents = [Document { title: None, text: "押金九百。Rent is due. Pets." }];
        let spans = [(15, 27), (0, 15), (28, 33)].map(|(start, end)| Span { document: 0, start, end });
        let read =
            |limit| first_characters(&spans, &documents, limit).map(|span| span.text(&documents)).collect::<Vec<_>>();
        assert_eq!(read(12), ["Rent is due."]);
        assert_eq!(read(14), ["Rent is due.", "押金"]);
        assert_eq!(read(99), ["Rent is due.", "押金九百。", "Pets."]);
    }
}
