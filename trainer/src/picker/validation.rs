//! How well word search's best passages are ranked, on documents that were not trained on.

use std::collections::BTreeMap;

use ear_model::TrainingCrossEncoder;
use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::questions::QuestionSet;
use super::recipe::Validation;

/// By the set's name.
pub type Rankings = BTreeMap<String, Ranking>;

/// Means over the questions. One whose evidence word search does not find counts as missed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Ranking {
    pub questions: usize,
    pub top_1: f64,
    pub top_3: f64,
    pub reciprocal_rank: f64,
}

/// Without a `model`, in word search's own order.
pub fn rank(
    sets: &[QuestionSet],
    settings: Validation,
    model: Option<&TrainingCrossEncoder>,
) -> anyhow::Result<Rankings> {
    let mut rankings = Rankings::new();
    for QuestionSet { name, held_out: set, .. } in sets {
        let mut questions: Vec<_> = set.all.iter().collect();
        Rng::with_seed(0).shuffle(&mut questions);
        questions.truncate(settings.questions);
        let mut places = Vec::new();
        for question in &questions {
            let found = set.search(question, settings.candidates)?;
            let mut order: Vec<usize> = (0..found.len()).collect();
            if let Some(model) = model {
                let texts: Vec<String> = found.iter().map(|&passage| set.passage_text(question, passage)).collect();
                let logits = model.scores(&question.text, &texts.iter().map(String::as_str).collect::<Vec<_>>())?;
                order.sort_by(|&a, &b| logits[b].total_cmp(&logits[a]));
            }
            places.extend(order.iter().position(|&at| question.is_gold(set.span(found[at]))));
        }
        if !questions.is_empty() {
            let mean = |sum: f64| (sum / questions.len() as f64 * 1e3).round() / 1e3;
            let [top_1, top_3] = [1, 3].map(|most| mean(places.iter().filter(|&&place| place < most).count() as f64));
            let reciprocal_rank = mean(places.iter().map(|&place| 1.0 / (place + 1) as f64).fold(0.0, |a, b| a + b));
            rankings.insert(name.clone(), Ranking { questions: questions.len(), top_1, top_3, reciprocal_rank });
        }
    }
    Ok(rankings)
}

pub fn table(columns: [&Rankings; 3]) -> String {
    let mut table = String::from("| Held out | Questions | Words | Before | After |\n|---|---|---|---|---|\n");
    for (name, ranking) in columns[0] {
        let cell = |own: &Ranking| format!("{:.2} / {:.2}", own.top_1, own.reciprocal_rank);
        let cells = columns.map(|column| column.get(name).map(cell).unwrap_or_default());
        table += &format!("| {name} | {} | {} |\n", ranking.questions, cells.join(" | "));
    }
    table + "Each cell is the share with evidence first, and the mean reciprocal rank."
}
