//! A pair as a table's row. Whatever is no answer says so in words, as a blank would read as "no".

use serde_json::Value;

use crate::service::records::{AnswerRecord, AnswerStatus, FeedbackRecord, PairRecord, QuoteRecord, place_name};

pub const HEADER: [&str; 10] =
    ["file", "question", "value", "status", "support", "quotes", "page", "notes", "document_id", "answer_id"];
const NOT_FOUND: &str = "(not found)";

#[derive(Clone)]
pub enum Cell {
    Text(String),
    Number(f64),
}

#[derive(Default)]
pub struct Row {
    pub file: String,
    /// None for a file that was not read.
    pub question_index: Option<usize>,
    pub question: String,
    pub value: Cell,
    /// Whether `value` is an answer.
    pub is_answered: bool,
    status: &'static str,
    support: Option<f32>,
    quotes: String,
    pages: String,
    notes: String,
    document_id: String,
    answer_id: String,
}

impl Default for Cell {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl Row {
    pub fn of_unread((file, cause): (String, String)) -> Self {
        Self { file, value: "(file not read)".into(), status: "unread", notes: cause, ..Self::default() }
    }

    /// As [`HEADER`] names them.
    pub fn cells(self) -> [Cell; 10] {
        let support = self.support.map(|support| Cell::Number((f64::from(support) * 100.0).round() / 100.0));
        let [file, question, quotes, pages, notes, document, answer] =
            [self.file, self.question, self.quotes, self.pages, self.notes, self.document_id, self.answer_id]
                .map(Cell::Text);
        [
            file,
            question,
            self.value,
            self.status.into(),
            support.unwrap_or_default(),
            quotes,
            pages,
            notes,
            document,
            answer,
        ]
    }

    fn with_answer(self, answer: AnswerRecord) -> Self {
        let (check, is_answered) = (answer.check.unwrap_or_default(), answer.status == AnswerStatus::Answered);
        let value = match answer.status {
            AnswerStatus::Answered => value_of(check.value, answer.answer),
            AnswerStatus::NoEvidence => NOT_FOUND.into(),
            AnswerStatus::Unsupported | AnswerStatus::Unverified | AnswerStatus::Incomplete => "(unsure)".into(),
            AnswerStatus::Failed => "(failed)".into(),
            AnswerStatus::Queued | AnswerStatus::Running | AnswerStatus::Cancelled => "(not finished)".into(),
        };
        let notes = answer.failure.map(|failure| failure.detail).into_iter().chain(answer.warnings);
        let (status, support, notes) = (answer.status.name(), check.support, Vec::from_iter(notes).join("\n"));
        let row = Self { value, is_answered, status, support, notes, answer_id: answer.id, ..self };
        let quotes = if answer.evidence.is_empty() { &check.nearest } else { &answer.evidence };
        answer.feedback.into_iter().fold(row.with_quotes(quotes), Self::with_feedback)
    }

    /// A person's word counts before the model's.
    fn with_feedback(self, FeedbackRecord { correct, answer, quotes }: FeedbackRecord) -> Self {
        match answer {
            Some(right) => {
                let value = if right.is_empty() { NOT_FOUND } else { &right }.into();
                Self { value, is_answered: !right.is_empty(), status: "corrected", support: None, ..self }
                    .with_quotes(&quotes)
            }
            None if correct => Self { status: "confirmed", ..self },
            None => Self { value: "(marked wrong)".into(), is_answered: false, status: "marked_wrong", ..self },
        }
    }

    /// Only those that were found in the document.
    fn with_quotes(self, quotes: &[QuoteRecord]) -> Self {
        let real = || quotes.iter().filter_map(|quote| Some((quote, quote.location.as_ref()?)));
        let places = real().filter_map(|(_, at)| place_name(at.label.as_deref(), at.page_start.zip(at.page_end)));
        let mut places = Vec::from_iter(places);
        places.dedup();
        let quotes = real().map(|(quote, _)| {
            Vec::from_iter(quote.context.iter().map(|(part, _)| part.as_str()).chain([quote.text.as_str()])).join("\n")
        });
        Self { quotes: Vec::from_iter(quotes).join("\n\n"), pages: places.join("; "), ..self }
    }
}

impl From<PairRecord> for Row {
    fn from(PairRecord { document_id, title, question_index, question, was_started, answer }: PairRecord) -> Self {
        let (value, status) =
            if was_started { ("(deleted)".into(), "deleted") } else { ("(not asked)".into(), "not_asked") };
        let (file, question_index) = (title.unwrap_or_else(|| document_id.clone()), Some(question_index));
        answer.into_iter().fold(
            Self { file, question_index, question, value, status, document_id, ..Self::default() },
            Self::with_answer,
        )
    }
}

fn value_of(value: Value, answer: String) -> Cell {
    // "25%" as 25 would lose its unit, and a spreadsheet keeps only 15 digits.
    let is_plain = !answer.ends_with('%') && answer.matches(|c: char| c.is_ascii_digit()).count() <= 15;
    match value {
        Value::Number(number) if is_plain => number.as_f64().map_or(Cell::Text(answer), Cell::Number),
        Value::Array(items) if !items.is_empty() && items.iter().all(Value::is_string) => {
            Cell::Text(Vec::from_iter(items.iter().filter_map(Value::as_str)).join("; "))
        }
        _ => Cell::Text(answer),
    }
}
