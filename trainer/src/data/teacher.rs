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
    analysis: String,
    reasoning: String,
    scores: TeacherScores,
}

#[derive(Deserialize)]
struct TeacherScores {
    f1: f64,
    evidence_recall: Option<f64>,
    cut_rate: f64,
}

/// The right replies, by their questions' ids and words.
pub struct Teacher(HashMap<(String, String), (String, String)>);

impl Teacher {
    pub fn read(file: &Path) -> anyhow::Result<Self> {
        let mut right = HashMap::new();
        for reply in serde_json::Deserializer::from_str(&read_text(file)?).into_iter() {
            let TeacherReply { id, question, analysis, reasoning, scores } =
                reply.with_context(|| format!("{} is not a file of `eval --replies`", file.display()))?;
            if scores.f1 >= LEAST_F1 && scores.evidence_recall != Some(0.0) && scores.cut_rate == 0.0 {
                right.insert((id, question), (analysis, reasoning));
            }
        }
        ensure!(!right.is_empty(), "no reply in {} is right", file.display());
        Ok(Self(right))
    }

    /// None unless its reply was right.
    pub fn explain(&self, sample: Sample) -> Option<Sample> {
        let (analysis, reasoning) = self.0.get(&(sample.id.clone(), sample.question.clone()))?.clone();
        Some(sample.explained(analysis, reasoning))
    }
}
