//! Withholds an answer that did not pass its check, and records why.

use ear_pipeline::{AnswerCheck, Calculation, Claim, Outcome};

use crate::service::quote_checker::QuoteChecker;
use crate::store::records::{AnswerStatus, CalculationRecord, CheckRecord, ClaimRecord};

pub fn apply(check: AnswerCheck, answer: &mut String, quotes: &QuoteChecker) -> (AnswerStatus, CheckRecord) {
    let AnswerCheck { outcome, support, claims, value, calculations, nearest } = check;
    let withheld = (outcome != Outcome::Answered).then(|| std::mem::take(answer));
    let calculation = |Calculation { expression, result, operands, .. }| {
        let operands = operands.into_iter().map(|operand| (operand.value, operand.evidence)).collect();
        CalculationRecord { expression, result, operands }
    };
    let record = CheckRecord {
        attempt: withheld.filter(|_| outcome == Outcome::Unsupported),
        support,
        claims: claims
            .into_iter()
            .map(|Claim { text, support, evidence }| ClaimRecord { text, support, evidence })
            .collect(),
        value,
        calculations: calculations.into_iter().map(calculation).collect(),
        nearest: nearest.into_iter().map(|passage| quotes.cite(passage)).collect(),
    };
    let status = match outcome {
        Outcome::Answered => AnswerStatus::Answered,
        Outcome::Unsupported => AnswerStatus::Unsupported,
        Outcome::NoEvidence => AnswerStatus::NoEvidence,
    };
    (status, record)
}
