//! A question as a stored job, and back. Its seed is stored too, so that every attempt writes the same reply.

use std::ops::Range;

use ear_core::{QuoteUnit, Span};
use ear_pipeline::{AnswerType, Question, ReadingMode};

use super::selection::RequestedDocument;
use crate::store::records::{AnswerTypeRecord, JobDocument, JobRecord, ModeRecord, QuotingRecord, UnitRecord};

pub fn record_of(question: &Question, documents: Vec<String>) -> JobRecord {
    let unit = |unit| if matches!(unit, QuoteUnit::Span) { UnitRecord::Span } else { UnitRecord::Sentence };
    JobRecord {
        question: question.text.clone(),
        documents: documents.into_iter().map(|id| JobDocument { id }).collect(),
        quoting: Some(question.constraint.map_or(QuotingRecord::Free, |_| QuotingRecord::Constrained)),
        quote_unit: question.constraint.map(unit),
        reading: Some(match question.reading {
            ReadingMode::Auto => ModeRecord::Auto,
            ReadingMode::Whole => ModeRecord::Whole,
            ReadingMode::Select => ModeRecord::Select,
            ReadingMode::Agent => ModeRecord::Agent,
        }),
        max_evidence: Some(question.max_evidence),
        max_turns: Some(question.max_turns),
        max_tokens: Some(question.max_tokens),
        temperature: Some(question.temperature.into()),
        top_p: question.truncation.top_p.map(f64::from),
        top_k: question.truncation.top_k,
        seed: question.seed,
        samples: Some(question.samples),
        thinking: Some(question.thinking),
        min_support: question.min_support,
        answer_type: match question.answer_type.clone() {
            AnswerType::Text => None,
            AnswerType::Boolean => Some(AnswerTypeRecord::Boolean),
            AnswerType::Number => Some(AnswerTypeRecord::Number),
            AnswerType::Date => Some(AnswerTypeRecord::Date),
            AnswerType::List => Some(AnswerTypeRecord::List),
            AnswerType::Choices(choices) => Some(AnswerTypeRecord::Choices(choices)),
            AnswerType::Schema(schema) => Some(AnswerTypeRecord::Schema(schema)),
        },
        previous: question.previous.clone(),
        shortlist: None,
        shared_passages: ranges_of(&question.shared_passages),
    }
}

pub fn ranges_of(passages: &[Span]) -> Vec<Range<usize>> {
    passages.iter().map(|passage| passage.start..passage.end).collect()
}

pub fn question_of(job: JobRecord) -> (Question, Vec<RequestedDocument>) {
    let mut question = Question::new(&job.question);
    question.constraint = match (job.quoting, job.quote_unit) {
        (Some(QuotingRecord::Free), _) => None,
        (_, Some(UnitRecord::Span)) => Some(QuoteUnit::Span),
        _ => Some(QuoteUnit::Sentence),
    };
    question.reading = match job.reading {
        None | Some(ModeRecord::Auto) => ReadingMode::Auto,
        Some(ModeRecord::Whole) => ReadingMode::Whole,
        Some(ModeRecord::Select) => ReadingMode::Select,
        Some(ModeRecord::Agent) => ReadingMode::Agent,
    };
    question.shared_passages = job.shared_passages.into_iter().map(|bytes| Span::new(0, bytes)).collect();
    question.max_evidence = job.max_evidence.unwrap_or(question.max_evidence);
    question.max_turns = job.max_turns.unwrap_or(question.max_turns);
    question.max_tokens = job.max_tokens.unwrap_or(question.max_tokens);
    question.temperature = job.temperature.map_or(question.temperature, |temperature| temperature as f32);
    (question.truncation.top_p, question.truncation.top_k) = (job.top_p.map(|share| share as f32), job.top_k);
    question.seed = job.seed;
    question.samples = job.samples.unwrap_or(question.samples);
    question.thinking = job.thinking.unwrap_or(question.thinking);
    (question.min_support, question.previous) = (job.min_support, job.previous);
    question.answer_type = match job.answer_type {
        None => AnswerType::Text,
        Some(AnswerTypeRecord::Boolean) => AnswerType::Boolean,
        Some(AnswerTypeRecord::Number) => AnswerType::Number,
        Some(AnswerTypeRecord::Date) => AnswerType::Date,
        Some(AnswerTypeRecord::List) => AnswerType::List,
        Some(AnswerTypeRecord::Choices(choices)) => AnswerType::Choices(choices),
        Some(AnswerTypeRecord::Schema(schema)) => AnswerType::Schema(schema),
    };
    (question, job.documents.into_iter().map(|document| RequestedDocument::stored(document.id)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::selection::OneDocument;

    #[test]
    fn a_question_comes_back_from_its_job_as_it_was() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut question = Question::new("Why \"so\"?");
            question.constraint = [None, Some(QuoteUnit::Span), Some(QuoteUnit::Sentence)][random.usize(..3)];
            question.reading =
                [ReadingMode::Auto, ReadingMode::Whole, ReadingMode::Select, ReadingMode::Agent][random.usize(..4)];
            [question.max_evidence, question.max_turns, question.max_tokens, question.samples] =
                [(); 4].map(|()| random.usize(1..));
            (question.temperature, question.seed, question.thinking) = (random.f32(), random.u64(..), random.bool());
            question.truncation.top_p = random.bool().then(|| random.f32());
            question.truncation.top_k = random.bool().then(|| random.usize(..));
            question.min_support = random.bool().then(|| random.f32());
            question.previous = random.bool().then(|| "ans_1".into());
            question.shared_passages = vec![Span::new(0, 4..random.usize(5..)); random.usize(..3)];
            let (choices, schema) = (AnswerType::Choices(vec!["a".into()]), AnswerType::Schema(true.into()));
            let plain = [AnswerType::Text, AnswerType::Boolean, AnswerType::Number, AnswerType::Date, AnswerType::List];
            question.answer_type = random.choice([&plain[..], &[choices, schema]].concat()).unwrap();
            let json = serde_json::to_string(&record_of(&question, vec!["doc_1".into()])).unwrap();
            let (restored, documents) = question_of(serde_json::from_str(&json).unwrap());
            assert_eq!(format!("{restored:?}"), format!("{question:?}"));
            assert!(matches!(&documents[..], [RequestedDocument::One(OneDocument::Stored(id))] if id == "doc_1"));
        }
    }
}
