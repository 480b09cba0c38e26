//! How far a reply has come, so that another process can go on from there.
//!
//! It holds the tokens that were chosen, and no text or place: those come from the decoder again.

use ear_core::{Decoder, Document, TokenId, Truncation};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{AnswerPlan, Answerer, Question, ReadingMode};

const VERSION: u32 = 1;

/// The start of a reply, to be stored as confidentially as the reply itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResumePoint {
    /// Of the model, the prompt and the settings.
    pub(super) plan: String,
    pub(super) moves: Vec<Move>,
    /// The decoder's random state.
    pub(super) random: u64,
    pub(super) retried_quotes: usize,
    pub(super) stats: ReplyStats,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Move {
    Token(TokenId),
    /// The evidence was closed, because its next quote was dropped.
    EndEvidence,
}

/// What a reply tells of besides its own tokens.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct ReplyStats {
    pub discarded_tokens: usize,
    pub judge_failure: Option<String>,
}

impl ResumePoint {
    /// One line of JSON, with a version and a checksum.
    pub fn to_text(&self) -> String {
        let ReplyStats { discarded_tokens, judge_failure } = &self.stats;
        let moves =
            self.moves.iter().map(|step| if let Move::Token(token) = step { json!(token) } else { Value::Null });
        let state = json!({
            "plan": self.plan, "moves": moves.collect::<Value>(), "random": self.random.to_string(),
            "discarded_tokens": discarded_tokens, "retried_quotes": self.retried_quotes, "judge_failure": judge_failure,
        });
        json!({"version": VERSION, "checksum": checksum(&state), "state": state}).to_string()
    }

    /// None for an unknown version, or damage.
    pub fn from_text(text: &str) -> Option<Self> {
        let whole: Value = serde_json::from_str(text).ok()?;
        let state = &whole["state"];
        if whole["version"] != VERSION || whole["checksum"] != checksum(state) {
            return None;
        }
        let count = |name: &str| u32::try_from(state[name].as_u64()?).ok().map(|count| count as usize);
        let step = |value: &Value| match value {
            Value::Null => Some(Move::EndEvidence),
            _ => TokenId::try_from(value.as_u64()?).ok().map(Move::Token),
        };
        Some(Self {
            plan: state["plan"].as_str()?.to_owned(),
            moves: state["moves"].as_array()?.iter().map(step).collect::<Option<_>>()?,
            random: state["random"].as_str()?.parse().ok()?,
            retried_quotes: count("retried_quotes")?,
            stats: ReplyStats {
                discarded_tokens: count("discarded_tokens")?,
                judge_failure: state["judge_failure"].as_str().map(String::from),
            },
        })
    }

    /// Brings a new decoder to this place. False if it would not have made one of the moves.
    pub(super) fn replay(&self, decoder: &mut Decoder, temperature: f32) -> bool {
        decoder.set_sampling(temperature, self.random);
        self.moves.iter().all(|&step| match step {
            Move::Token(token) => decoder.accept(token),
            Move::EndEvidence => decoder.end_evidence(),
        })
    }
}

fn checksum(state: &Value) -> String {
    format!("{:.16x}", Sha256::digest(state.to_string()))
}

impl Answerer {
    /// Has [`Self::write`] go on from `point`. False, with the plan as it was, if the resume point is of another
    /// model, prompt or settings. `documents` are the plan's.
    pub fn resume(&self, plan: &mut AnswerPlan, documents: &[Document], point: &ResumePoint) -> bool {
        let fits = point.plan == self.fingerprint_of(plan, documents)
            && point.replay(&mut plan.decoder(&self.planner.tokenizer, documents), plan.question.temperature);
        if fits {
            plan.resumed = Some(point.clone());
        }
        fits
    }

    pub(super) fn fingerprint_of(&self, plan: &AnswerPlan, documents: &[Document]) -> String {
        let Question { constraint, max_evidence, temperature, seed, samples, thinking, .. } = &plan.question;
        let model =
            (&self.name, self.planner.tokenizer.fingerprint(), self.engine.info().name, self.engine.fingerprint());
        let settings = json!([model, format!("{constraint:?}"), plan.max_tokens, max_evidence, temperature, seed]);
        let mut start = Sha256::new_with_prefix(json!([settings, samples, thinking]).to_string());
        if plan.question.truncation != Truncation::default() {
            start.update(json!([plan.question.truncation.top_k, plan.question.truncation.top_p]).to_string());
        }
        // Such a prompt holds nothing of the documents.
        if plan.prompt_plan.mode == ReadingMode::Agent {
            start.update(json!([plan.question.max_turns, plan.max_shown]).to_string());
            for Document { title, text } in documents {
                start.update(json!([title, text.len()]).to_string());
                start.update(text);
            }
        }
        let tokens = plan.prompt_plan.prompt.tokens.iter().map(|token| token.to_le_bytes());
        format!("{:x}", tokens.fold(start, Sha256::chain_update).finalize())
    }
}
