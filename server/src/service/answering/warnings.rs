//! Tells the user of all that was cut or left unread, and of reasons to doubt the model.

use ear_core::{Cut, FinishReason, Thinking, Tokenizer};
use ear_pipeline::{AnswerPlan, Answerer, Generation};

use super::prepared::Prepared;
use crate::store::records::{ModeRecord, ReadingRecord};

pub fn collect(
    answerer: &Answerer,
    prepared: &Prepared,
    reading: &ReadingRecord,
    generation: &Generation,
) -> Vec<String> {
    let AnswerPlan { question, tokens_total, max_tokens, max_shown, .. } = &prepared.plan;
    let (vocabulary, reply) = (answerer.planner.tokenizer.vocabulary(), &generation.reply);
    let mut warnings = prepared.warnings.clone();
    if !vocabulary.has_ear_tags() && !answerer.planner.frames.has_examples() {
        warnings.push(
            "This model was not trained for EAR: its quotes are checked, but may not be the relevant ones.".into(),
        );
    }
    for (index, document) in prepared.documents.iter().enumerate() {
        if let Some(languages) = answerer.trained_on_other_than(&document.text) {
            warnings.push(format!(
                "This model was not trained for the language of documents[{index}]: it has seen {languages}."
            ));
        } else if !vocabulary.knows_script_of(&document.text) {
            warnings.push(format!("This model was not trained for the language of documents[{index}]."));
        }
    }
    warnings.extend(prepared.plan.warnings());
    warnings.extend(answerer.checker_warning.clone());
    let is_agent = reading.mode == ModeRecord::Agent;
    if reading.tokens_read == 0 && is_agent {
        warnings.push(format!("The model's searches showed nothing, so none of the {tokens_total} tokens was read."));
    } else if (1..*tokens_total).contains(&reading.tokens_read) {
        let what = if is_agent { "that the model's searches showed" } else { "that best match the question" };
        warnings.push(format!("Only the passages {what} were read: {} of {tokens_total} tokens.", reading.tokens_read));
    }
    if question.thinking && answerer.planner.frames.frame(true).thinking == Thinking::Off {
        warnings.push("This model has no thinking mode, so `thinking` had no effect.".into());
    }
    if *max_tokens < question.max_tokens {
        warnings.push(format!(
            "The context left {max_tokens} tokens for the reply; `max_tokens` was {}.",
            question.max_tokens
        ));
    }
    if let Some(failure) = &generation.judge_failure {
        warnings.push(format!("The first usable evidence set was taken unjudged, because {failure}."));
    }
    if generation.retried_quotes > 0 {
        warnings.push(format!(
            "Quotes that were not found in the documents at first, and were written again: {}.",
            generation.retried_quotes
        ));
    }
    if generation.dropped_quote {
        warnings.push("A quote that could not be verified was dropped, and the evidence ends before it.".into());
    }
    if reply.finish_reason == FinishReason::Unfinished && reply.cuts.is_empty() && !reply.quotes.is_empty() {
        warnings.push("The model closed its answer without writing one.".into());
    }
    warnings.extend(reply.cuts.iter().map(|cut| {
        match cut {
            Cut::Budget(stage) => format!("The {} stage was closed by its token budget.", stage.name()),
            Cut::Repetition(stage) => {
                format!("The {} stage was closed because the model was repeating itself.", stage.name())
            }
            Cut::UnfinishedQuote => "The token budget ended inside a quote, which was left out.".into(),
            Cut::InventedQuote => {
                "The model gave a quote that is like no sentence of what it read, so it was left out.".into()
            }
            Cut::LongEvidence => {
                "The model began more quotes than one answer needs. For all of them, ask with `answer_type: \"list\"`."
                    .into()
            }
            Cut::ShortenedQuote => "A long quote was ended early, at a word; read on in the document.".into(),
            Cut::MaxEvidence => {
                format!("The model began more quotes than `max_evidence` allows ({}).", question.max_evidence)
            }
            Cut::MaxTurns => format!("The model wanted more turns than `max_turns` allows ({}).", question.max_turns),
            Cut::MaxShown => format!("The model asked for more than the {max_shown} tokens that it may be shown."),
            Cut::LongQuery => "A search's words were cut at their limit.".into(),
        }
    }));
    warnings
}
