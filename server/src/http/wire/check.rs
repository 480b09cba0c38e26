use ear_core::is_blank;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::document::{DocumentRef, requested};
use super::evidence::Evidence;
use crate::error::ApiError;
use crate::limits;
use crate::service::claims::{JudgedClaim, JudgedClaims};
use crate::service::records::{CalculationRecord, ClaimRecord};
use crate::service::selection::RequestedDocument;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({
    "documents": [{"text": "The deposit is 1,800 euros. Pets are not allowed."}],
    "claims": ["The deposit is 900 euros.", "The tenant may not keep a dog."]
})))]
pub struct CheckRequest {
    #[schema(min_items = 1, max_items = 1000)]
    documents: Vec<DocumentRef>,
    /// Each of at most 1,000 characters.
    #[schema(max_items = 100)]
    claims: Vec<String>,
}

impl CheckRequest {
    pub fn check(self) -> Result<(Vec<RequestedDocument>, Vec<String>), ApiError> {
        limits::check_count(self.claims.len(), limits::CLAIMS, "`claims`")?;
        for (index, claim) in self.claims.iter().enumerate() {
            if claim.chars().all(is_blank) {
                return Err(ApiError::invalid(format!("`claims[{index}]` is blank")));
            }
            let what = format!("characters in `claims[{index}]`");
            limits::check_count(claim.chars().count(), limits::CLAIM_CHARACTERS, &what)?;
        }
        Ok((requested(self.documents)?, self.claims))
    }
}

#[derive(Serialize, ToSchema)]
pub struct CheckResults {
    /// One item for each claim, in order.
    claims: Vec<CheckedClaim>,
    /// About the documents' files and the search.
    warnings: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct CheckedClaim {
    text: String,
    verdict: Verdict,
    #[schema(minimum = 0, maximum = 1)]
    support: f32,
    /// What supports it, or else the nearest sentences.
    evidence: Vec<Evidence>,
}

/// `unsupported` is for what the documents deny, bear out in part, or do not say.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Supported,
    Unsupported,
}

/// A sentence, an item or a field of an answer.
#[derive(Clone, Serialize, ToSchema)]
pub struct Claim {
    text: String,
    #[schema(minimum = 0, maximum = 1)]
    support: f32,
    /// Positions in `evidence`, from 0.
    evidence: Vec<usize>,
}

/// An expression that the model wrote, or a date and a period, with the result that code gives.
#[derive(Clone, Serialize, ToSchema)]
pub struct Calculation {
    expression: String,
    result: String,
    operands: Vec<Operand>,
}

#[derive(Clone, Serialize, ToSchema)]
struct Operand {
    value: String,
    /// The position in `evidence` of the quote that holds it; null if none does.
    #[schema(required)]
    evidence: Option<usize>,
}

impl From<JudgedClaims> for CheckResults {
    fn from(JudgedClaims { claims, warnings }: JudgedClaims) -> Self {
        let claim = |JudgedClaim { text, is_supported, support, evidence }| CheckedClaim {
            text,
            verdict: if is_supported { Verdict::Supported } else { Verdict::Unsupported },
            support,
            evidence: evidence.into_iter().map(Into::into).collect(),
        };
        Self { claims: claims.into_iter().map(claim).collect(), warnings }
    }
}

impl From<ClaimRecord> for Claim {
    fn from(ClaimRecord { text, support, evidence }: ClaimRecord) -> Self {
        Self { text, support, evidence }
    }
}

impl From<CalculationRecord> for Calculation {
    fn from(CalculationRecord { expression, result, operands }: CalculationRecord) -> Self {
        let operands = operands.into_iter().map(|(value, evidence)| Operand { value, evidence }).collect();
        Self { expression, result, operands }
    }
}
