//! Checks anyone's claim, and finds its evidence.

use ear_core::{Document, Span, sentences};
use ear_engine::Keep;
use ear_retrieval::Corpus;

use super::grounding::{has_figures_of, has_names_of};
use super::regression::claim_support;
use super::{NEAREST, premise, surroundings};
use crate::{Answerer, CacheScope, Observer, PipelineError};

const PASSAGES: usize = 4;
/// A claim is tried against so many of their best sentences together.
const SENTENCES: [usize; 3] = [1, 3, 8];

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

impl Answerer {
    /// Each of its sentences must be supported.
    pub fn check_claim(
        &self,
        corpus: &Corpus,
        documents: &[Document],
        claim: &str,
        owner: &str,
        observer: &dyn Observer,
    ) -> Result<CheckedClaim, PipelineError> {
        let checker = self.checker.as_ref().ok_or(PipelineError::NoChecker("checking claims"))?;
        let respondent = self.respondent(CacheScope { owner, ids: &[] }, Keep::InMemory, observer);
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
            let is_grounded = |(premise, set): &&(String, Vec<Span>)| {
                has_figures_of(part, premise) && has_names_of(part, &surroundings(corpus, documents, set))
            };
            let sets: Vec<_> = sets.iter().filter(is_grounded).collect();
            // The largest set, as a sentence that is left out may be the one that speaks against the claim.
            let asked = self.self_check.as_ref().zip(sets.last());
            let self_verdict = asked.map(|(check, (premise, _))| check.of_claim(respondent, premise, part));
            let self_verdict = self_verdict.transpose()?.flatten();
            let pairs: Vec<_> = sets.iter().map(|(premise, _)| [premise.as_str(), part]).collect();
            let entailments = checker.model.log_odds(&pairs)?;
            tracing::debug!(?entailments, self_verdict, "claim weighed");
            let own: Vec<f32> = entailments.into_iter().map(|own| claim_support(own, self_verdict)).collect();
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
