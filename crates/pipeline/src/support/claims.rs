//! Checks anyone's claim, and finds its evidence.

use ear_core::{Document, Span, sentences};
use ear_retrieval::Corpus;

use super::grounding::{has_figures_of, has_names_of};
use super::{Checker, NEAREST, chance, premise, surroundings};
use crate::PipelineError;

const PASSAGES: usize = 4;
/// A claim is tried against so many of their best sentences together.
const SENTENCES: [usize; 3] = [1, 3, 8];
/// A logistic regression, fitted as `docs/measurements.md` says.
const BIAS: f32 = 0.21;
const PER_ENTAILMENT: f32 = 0.17;

#[derive(Clone, Debug)]
pub struct CheckedClaim {
    pub support: f32,
    /// What supports it, or else the nearest sentences.
    pub evidence: Vec<Span>,
    /// For users, about the search.
    pub warnings: Vec<String>,
}

impl CheckedClaim {
    pub fn is_supported(&self) -> bool {
        self.support >= 0.5
    }
}

impl Checker {
    /// Each of its sentences must be supported.
    pub fn check_claim(
        &self,
        corpus: &Corpus,
        documents: &[Document],
        claim: &str,
    ) -> Result<CheckedClaim, PipelineError> {
        let ranking = corpus.search(documents, claim, PASSAGES)?;
        let best = corpus.rank_sentences(documents, claim, &ranking.passages)?;
        let best: Vec<Span> = best.iter().map(|sentence| sentence.span).collect();
        let mut checked = CheckedClaim { support: 0.0, evidence: Vec::new(), warnings: ranking.warnings };
        let mut counts = SENTENCES.map(|count| count.min(best.len())).to_vec();
        counts.dedup();
        let in_order = |count: usize| {
            let mut set = best[..count].to_vec();
            set.sort_unstable_by_key(|sentence| (sentence.document, sentence.start));
            (premise(corpus, documents, &set), set)
        };
        let sets: Vec<_> = counts.into_iter().filter(|&count| count > 0).map(in_order).collect();
        let mut supports = Vec::new();
        for part in sentences(claim).into_iter().map(|sentence| &claim[sentence]) {
            let pairs: Vec<_> = sets.iter().map(|(premise, _)| [premise.as_str(), part]).collect();
            let weigh = |(entailment, (premise, set)): (f32, &(String, Vec<Span>))| {
                let has_figures = has_figures_of(part, premise);
                let has_names = has_names_of(part, &surroundings(corpus, documents, set));
                tracing::debug!(entailment, sentences = set.len(), has_figures, has_names, "claim weighed");
                if has_figures && has_names { chance(BIAS + PER_ENTAILMENT * entailment) } else { 0.0 }
            };
            let own: Vec<f32> = self.model.log_odds(&pairs)?.into_iter().zip(&sets).map(weigh).collect();
            supports.push(own.iter().copied().fold(0.0, f32::max));
            // The fewest sentences that do.
            let enough = own.iter().zip(&sets).find(|(support, _)| **support >= 0.5);
            checked.evidence.extend(enough.into_iter().flat_map(|(_, (_, set))| set));
        }
        checked.support = supports.into_iter().reduce(f32::min).unwrap_or(0.0);
        checked.evidence.sort_unstable_by_key(|sentence| (sentence.document, sentence.start));
        checked.evidence.dedup();
        if !checked.is_supported() {
            checked.evidence = best.into_iter().take(NEAREST).collect();
        }
        Ok(checked)
    }
}
