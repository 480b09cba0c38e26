//! Takes the analysis and the reasoning from a capable model's replies that were right, to teach them to a small one.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, ensure};
use serde::Deserialize;

use super::read_text;
use crate::sample::Sample;

/// An answer in other words is still right from here up.
const LEAST_F1: f64 = 50.0;

/// Of a line of `eval --replies`.
#[derive(Deserialize)]
struct TeacherReply {
    id: String,
    question: String,
    gold: Vec<String>,
    analysis: String,
    reasoning: String,
    answer: String,
    scores: TeacherScores,
}

#[derive(Deserialize)]
struct TeacherScores {
    f1: f64,
    evidence_recall: Option<f64>,
    cut_rate: f64,
}

impl TeacherReply {
    fn is_right(&self) -> bool {
        let TeacherScores { f1, evidence_recall, cut_rate } = self.scores;
        // F1 gives "9 million" half the credit for "18 million".
        let known: Vec<_> = self.gold.iter().chain([&self.question]).flat_map(|text| digit_runs(text)).collect();
        let has_other_number = digit_runs(&self.answer).any(|digits| !known.contains(&digits));
        f1 >= LEAST_F1 && !has_other_number && evidence_recall != Some(0.0) && cut_rate == 0.0
    }
}

/// Without the commas between thousands.
fn digit_runs(text: &str) -> impl Iterator<Item = String> {
    let runs = text.split(|c: char| !c.is_ascii_digit() && c != ',').map(|run| run.replace(',', ""));
    runs.filter(|digits| !digits.is_empty())
}

/// The right replies, by their questions' ids and words.
pub struct Teacher(HashMap<(String, String), (String, String)>);

impl Teacher {
    pub fn read(file: &Path) -> anyhow::Result<Self> {
        let mut right = HashMap::new();
        for reply in serde_json::Deserializer::from_str(&read_text(file)?).into_iter() {
            let reply: TeacherReply =
                reply.with_context(|| format!("{} is not a file of `eval --replies`", file.display()))?;
            if reply.is_right() {
                right.insert((reply.id, reply.question), (reply.analysis, reply.reasoning));
            }
        }
        ensure!(!right.is_empty(), "no reply in {} is right", file.display());
        Ok(Self(right))
    }

    /// None unless its reply was right.
    pub fn explain(&self, sample: Sample) -> Option<Sample> {
        let (analysis, reasoning) = self.0.get(&(sample.id.clone(), sample.question.clone()))?;
        Some(sample.explained(analysis, reasoning))
    }
}
