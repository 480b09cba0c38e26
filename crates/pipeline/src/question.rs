//! A question, with how it is to be answered.

use ear_core::{QuoteUnit, Span, Truncation, need, one_line, without_leads};
use ear_retrieval::is_in_languages;

use crate::AnswerType;

/// Of an earlier question, and of its answer.
const RECALLED_CHARACTERS: usize = 300;
/// In English and Chinese. Without it, "And the year before?" gets the difference between the two years.
const AFTER_FOLLOW_UP: [&str; 2] = [
    "\nAnswer only this last question. First say it in full, as what is needed.",
    "\n只回答最后这个问题。先在“需要”中把它说完整。",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadingMode {
    Auto,
    Whole,
    Select,
    /// The model searches in turns.
    Agent,
}

/// An earlier question, with its answer if it had one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exchange {
    pub question: String,
    pub answer: String,
}

impl Exchange {
    /// With only the start of each.
    pub fn new(question: &str, answer: &str) -> Self {
        let start = |text: &str| one_line(&text.trim().chars().take(RECALLED_CHARACTERS).collect::<String>());
        Self { question: start(question), answer: start(answer) }
    }
}

/// The API's fields of the same names.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Question {
    pub text: String,
    pub previous: Option<String>,
    /// What it follows, oldest first.
    pub earlier: Vec<Exchange>,
    pub answer_type: AnswerType,
    /// None for the checker's own threshold.
    pub min_support: Option<f32>,
    /// None for free quoting.
    pub constraint: Option<QuoteUnit>,
    pub reading: ReadingMode,
    /// Read beside its own, as a [`crate::SharedReading`] says.
    pub shared_passages: Vec<Span>,
    pub max_evidence: usize,
    pub max_turns: usize,
    pub max_tokens: usize,
    pub temperature: f32,
    /// What is left out is the model's own recommendation when it is served, and cuts nothing in training.
    pub truncation: Truncation,
    pub seed: u64,
    pub samples: usize,
    pub thinking: bool,
    /// Whether the documents' KV may outlive the reply.
    pub store: bool,
}

impl Question {
    pub const MAX_SAMPLES: usize = 16;
    /// How many exchanges a follow-up looks back on.
    pub const MAX_EARLIER: usize = 3;

    /// With the API's defaults, but a fixed seed.
    pub fn new(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            previous: None,
            earlier: Vec::new(),
            answer_type: AnswerType::Text,
            min_support: None,
            constraint: Some(QuoteUnit::Sentence),
            reading: ReadingMode::Auto,
            shared_passages: Vec::new(),
            max_evidence: 8,
            max_turns: 12,
            max_tokens: 2048,
            temperature: 0.0,
            truncation: Truncation::default(),
            seed: 0,
            samples: 1,
            thinking: false,
            store: true,
        }
    }

    pub(crate) fn is_chinese(&self) -> bool {
        is_in_languages(&self.text, &["zh".into()])
    }

    /// As the model reads it.
    pub(crate) fn in_prompt(&self, has_examples: bool) -> String {
        let recalled = |Exchange { question, answer }: &Exchange| format!("[Earlier: {question} {answer}] ");
        let mut text: String = self.earlier.iter().map(recalled).collect();
        text += self.text.trim();
        if self.is_to_be_restated(has_examples) {
            text += AFTER_FOLLOW_UP[usize::from(self.is_chinese())];
        }
        text.extend(self.answer_type.request(self.is_chinese()).map(|request| format!("\n{request}")));
        text
    }

    /// A follow-up as the model said it in full, before it told what it found. None for any other question.
    pub(crate) fn restated(&self, has_examples: bool, analysis: &str) -> Option<String> {
        let said = without_leads(need(analysis).filter(|_| self.is_to_be_restated(has_examples))?);
        Some(said.trim_end_matches(['.', '。']).to_owned()).filter(|said| !said.is_empty())
    }

    /// Only worked examples teach a model to say what is needed.
    fn is_to_be_restated(&self, has_examples: bool) -> bool {
        has_examples && !self.earlier.is_empty()
    }

    /// A follow-up after the questions that it may lean on. None for any other.
    pub fn with_earlier(&self) -> Option<String> {
        let questions = self.earlier.iter().map(|earlier| earlier.question.as_str()).chain([self.text.as_str()]);
        (!self.earlier.is_empty()).then(|| one_line(&questions.collect::<Vec<_>>().join(" ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_follow_up_is_to_be_said_in_full_and_in_its_own_language() {
        let earlier = vec![Exchange::new("Sales in 2023?", "455")];
        let follow_up = |text| Question { earlier: earlier.clone(), ..Question::new(text) };
        for (text, request) in ["And the year before?", "前一年呢？"].into_iter().zip(AFTER_FOLLOW_UP) {
            let recalled = format!("[Earlier: Sales in 2023? 455] {text}");
            assert_eq!(follow_up(text).in_prompt(true), format!("{recalled}{request}"));
            assert_eq!(follow_up(text).in_prompt(false), recalled);
            assert_eq!(Question::new(text).in_prompt(true), text);
        }
    }

    #[test]
    fn a_follow_up_is_restated_by_the_need_alone() {
        let (alone, analysis) = (Question::new("And the year before?"), "Needed: sales in 2022. Found: 410.");
        let follow_up = Question { earlier: vec![Exchange::new("Sales in 2023?", "455")], ..alone.clone() };
        assert_eq!(follow_up.restated(true, analysis).unwrap(), "sales in 2022");
        assert_eq!(follow_up.restated(true, "需要：去年的收入。找到：四万元。").unwrap(), "去年的收入");
        assert_eq!([follow_up.restated(false, analysis), alone.restated(true, analysis)], [None, None]);
        assert_eq!(["It is 410.", "Needed: . Found: 410."].map(|own| follow_up.restated(true, own)), [None, None]);
    }
}
