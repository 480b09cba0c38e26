//! Asks two models, or two searches, the same questions, as the server would, and says what the second gains.

use ear_pipeline::{Answerer, AnswererSetup, Question};
use ear_retrieval::Retriever;
use serde::Serialize;

use super::asking::Evaluator;
use super::grading::Scores;
use super::search::{CHARACTERS, SearchEvaluator};
use crate::indexing::Indexer;
use crate::parallel::in_parallel;
use crate::sample::Sample;
use crate::scoring::interval_of_means;

const SEARCH_FIGURES: [&str; 2] = ["found_within_characters", "found_in_best_passage"];
const FIGURES: [&str; 5] = ["f1", "exact_match", "evidence_recall", "evidence_precision", "abstention_unanswerable"];

/// Over the questions that have the figure with both models.
#[derive(Serialize)]
pub struct Gain {
    figure: &'static str,
    questions: usize,
    before: f64,
    after: f64,
    /// Of the paired difference, at 95%.
    interval: [f64; 2],
}

/// One model is loaded at a time.
pub fn compare(samples: &[Sample], [before, after]: [&AnswererSetup; 2]) -> anyhow::Result<Vec<Gain>> {
    Ok(gains(&FIGURES, &scores(samples, before)?, &scores(samples, after)?))
}

/// On the samples that have evidence.
pub fn compare_searches(samples: &[Sample], retrievers: [&Retriever; 2]) -> anyhow::Result<Vec<Gain>> {
    let [before, after] = retrievers.map(|retriever| {
        let evaluator = SearchEvaluator { retriever, indexer: Indexer::default(), characters: CHARACTERS.get() };
        let marked = samples.iter().filter(|sample| !sample.evidence.is_empty());
        marked.map(|sample| Ok(evaluator.search("", sample)?.scores)).collect::<anyhow::Result<Vec<_>>>()
    });
    Ok(gains(&SEARCH_FIGURES, &before?, &after?))
}

/// Whether the figures, taken together, fell.
pub fn is_loss(gains: &[Gain]) -> bool {
    gains.iter().map(|gain| gain.after - gain.before).sum::<f64>() < 0.0
}

pub fn table(gains: &[Gain]) -> String {
    let row = |Gain { figure, questions, before, after, interval: [low, high] }: &Gain| {
        let gain = format!("{:+.1} [{low:.1}, {high:.1}]", after - before);
        format!("| {} | {questions} | {before:.1} | {after:.1} | {gain} |\n", figure.replace('_', " "))
    };
    let rows: String = gains.iter().map(row).collect();
    format!("| Held out | Questions | Before | After | Gain, with its 95% interval |\n|---|---|---|---|---|\n{rows}")
}

fn scores(samples: &[Sample], setup: &AnswererSetup) -> anyhow::Result<Vec<Scores>> {
    let answerer = &Answerer::load(setup)?;
    let evaluator = Evaluator { answerer, indexer: Indexer::default(), outcome_judge: None };
    let ask = |sample: &Sample| Ok(evaluator.ask("", sample, &Question::new(&sample.question))?.scores);
    in_parallel(&Vec::from_iter(samples), answerer.engine.info().concurrency, ask, |_| Ok(()))
}

pub fn gains(figures: &[&'static str], before: &[Scores], after: &[Scores]) -> Vec<Gain> {
    let gain = |figure: &'static str| {
        let value = |scores: &Scores| scores.0.iter().find(|(name, _)| *name == figure)?.1;
        let pairs = before.iter().zip(after).filter_map(|(before, after)| Some([value(before)?, value(after)?]));
        let pairs: Vec<[f64; 2]> = pairs.collect();
        let [before, after] = [0, 1].map(|side| pairs.iter().map(|pair| pair[side]).sum::<f64>() / pairs.len() as f64);
        let interval = interval_of_means(&[Vec::from_iter(pairs.iter().map(|[before, after]| after - before))]);
        (!pairs.is_empty()).then_some(Gain { figure, questions: pairs.len(), before, after, interval })
    };
    figures.iter().copied().filter_map(gain).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gain_is_paired_and_over_the_questions_that_both_models_have() {
        let of = |values: [Option<f64>; 3]| values.map(|value| Scores(vec![("f1", value)]));
        let found = gains(&FIGURES, &of([Some(0.0), Some(80.0), None]), &of([Some(10.0), Some(90.0), Some(100.0)]));
        assert!(table(&found).ends_with("|\n| f1 | 2 | 40.0 | 50.0 | +10.0 [10.0, 10.0] |\n"), "{}", table(&found));
    }
}
