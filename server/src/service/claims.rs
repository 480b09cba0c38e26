//! Checks anyone's claims against documents. It takes its turn with the searches, and stores nothing.

use ear_pipeline::Observer;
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

struct HangUp(CancellationToken);

impl Observer for HangUp {
    fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }
}

impl Searches {
    /// The work stops when this is dropped, which a hang-up does.
    pub async fn check_claims(
        &self,
        caller: &Caller,
        documents: Vec<RequestedDocument>,
        claims: Vec<String>,
    ) -> Result<JudgedClaims, ApiError> {
        let gone = HangUp(CancellationToken::new());
        let _when_dropped = gone.0.clone().drop_guard();
        let (queries, owner) = (claims.clone(), caller.owner.clone());
        let check = move |Searched { answerer, documents, corpus, warnings, .. }: Searched| {
            let texts = texts_of(documents);
            let quotes = QuoteChecker::new(documents, &texts);
            let cite = |span| quotes.with_context(quotes.cite(span), |span| corpus.table_context(&texts, span));
            let mut judged = JudgedClaims { claims: Vec::new(), warnings };
            for text in claims.into_iter().take_while(|_| !gone.is_cancelled()) {
                let mut checked = answerer.check_claim(corpus, &texts, &text, owner.as_str(), &gone)?;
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
