//! Checks anyone's claims against documents. It takes its turn with the searches, and stores nothing.

use ear_pipeline::PipelineError;
use tokio_util::sync::CancellationToken;

use super::loaded_document::texts_of;
use super::quote_checker::QuoteChecker;
use super::search::{Searched, Searches};
use super::selection::RequestedDocument;
use crate::error::ApiError;
use crate::owner::Caller;
use crate::store::records::QuoteRecord;

pub struct JudgedClaims {
    pub claims: Vec<JudgedClaim>,
    pub warnings: Vec<String>,
}

pub struct JudgedClaim {
    pub text: String,
    pub is_supported: bool,
    pub support: f32,
    pub evidence: Vec<QuoteRecord>,
}

impl Searches {
    /// The work stops after the claim at hand when this is dropped, which a hang-up does.
    pub async fn check_claims(
        &self,
        caller: &Caller,
        documents: Vec<RequestedDocument>,
        claims: Vec<String>,
    ) -> Result<JudgedClaims, ApiError> {
        let gone = CancellationToken::new();
        let _when_dropped = gone.clone().drop_guard();
        let queries = claims.clone();
        let check = move |Searched { answerer, documents, corpus, warnings, .. }: Searched| {
            let checker = answerer.checker.as_ref().ok_or(PipelineError::NoChecker("checking claims"))?;
            let texts = texts_of(documents);
            let quotes = QuoteChecker::new(documents, &texts);
            let cite = |span| quotes.with_context(quotes.cite(span), |span| corpus.table_context(&texts, span));
            let mut judged = JudgedClaims { claims: Vec::new(), warnings };
            for text in claims.into_iter().take_while(|_| !gone.is_cancelled()) {
                let mut checked = checker.check_claim(corpus, &texts, &text)?;
                let (is_supported, evidence) =
                    (checked.is_supported(), checked.evidence.iter().copied().map(cite).collect());
                judged.claims.push(JudgedClaim { text, is_supported, support: checked.support, evidence });
                checked.warnings.retain(|warning| !judged.warnings.contains(warning));
                judged.warnings.append(&mut checked.warnings);
            }
            Ok(judged)
        };
        Ok(self.in_turn(caller, documents, queries, check).await?.0)
    }
}
