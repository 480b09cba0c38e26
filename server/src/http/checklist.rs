//! A file of questions, as people save it: one a line, or a table with a column of questions.

use std::sync::LazyLock;

use csv::{ReaderBuilder, StringRecord};
use ear_ingest::decode_text;
use regex::Regex;

use super::wire::{AnswerType, BatchQuestion, Checklist};
use crate::error::ApiError;
use crate::limits;

const DELIMITERS: [u8; 4] = *b"\t;,|";
/// Titles and notes may stand above the header.
const ROWS_TO_HEADER: usize = 20;
const QUESTION_NAMES: [&str; 3] = ["question", "questions", "问题"];
const TYPE_NAMES: [&str; 4] = ["answertype", "type", "类型", "答案类型"];
static LIST_MARKER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^([-*•]\s+|\d{1,3}([.)]\s+|[、）]\s*))").expect("it is valid"));

/// A row's line, from 1, and its cells.
type Row = (usize, StringRecord);

/// The positions of a table's columns.
#[derive(Clone, Copy)]
struct Columns {
    question: usize,
    answer_type: Option<usize>,
    /// How many are named.
    count: usize,
}

pub fn read(bytes: &[u8]) -> Result<Checklist, ApiError> {
    limits::check_count(bytes.len(), limits::CHECKLIST_BYTES, "bytes in a file of questions")?;
    if bytes.starts_with(b"PK\x03\x04") {
        return Err(ApiError::invalid("the questions are in an office file; save them as CSV, or as plain text"));
    }
    let decoded = decode_text(bytes, None)?;
    let text = decoded.text.replace("\r\n", "\n").replace('\r', "\n");
    let is_guessed = !decoded.encoding.starts_with("UTF-");
    let mut warnings = if is_guessed { decoded.warnings } else { Vec::new() };

    let tables = DELIMITERS.map(|delimiter| rows(&text, delimiter));
    let headed = tables.iter().filter_map(|rows| {
        let header = |(at, (_, row)): (usize, &Row)| Some((at, columns(row)?));
        rows.iter().enumerate().take(ROWS_TO_HEADER).find_map(header).map(|(at, columns)| (rows, at, columns))
    });
    let questions = match headed.max_by_key(|(.., columns)| columns.count) {
        Some((rows, at, columns)) => {
            warnings.extend(
                rows[..at].iter().map(|(line, _)| format!("Line {line} is above the header, and is not asked.")),
            );
            if columns.count == 1 { of_lines(&text, rows[at].0) } else { of_table(&rows[at + 1..], columns)? }
        }
        None => match tables.iter().find(|rows| has_types(rows)) {
            Some(rows) => of_table(rows, Columns { question: 0, answer_type: Some(1), count: 2 })?,
            None => of_lines(&text, 0),
        },
    };
    if questions.is_empty() {
        return Err(ApiError::invalid("the file holds no question"));
    }
    limits::check_count(questions.len(), limits::BATCH_QUESTIONS, "questions")?;
    Ok(Checklist { questions, warnings })
}

/// Those that are not empty.
fn rows(text: &str, delimiter: u8) -> Vec<Row> {
    let mut reader = ReaderBuilder::new();
    let reader = reader.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    let mut counted = (1, 0);
    let numbered = |row: StringRecord| {
        // The reader's position is before any empty lines that it passed.
        let rest = &text[row.position().map_or(0, |position| position.byte() as usize)..];
        let start = text.len() - rest.trim_start_matches('\n').len();
        counted = (counted.0 + text[counted.1..start].matches('\n').count(), start);
        (counted.0, row)
    };
    let rows = reader.from_reader(text.as_bytes()).into_records().flatten();
    rows.filter(|row| row.iter().any(|cell| !cell.is_empty())).map(numbered).collect()
}

fn columns(header: &StringRecord) -> Option<Columns> {
    let letters = |cell: &str| cell.to_lowercase().replace(|c: char| !c.is_alphabetic(), "");
    let position = |names: &[&str]| header.iter().position(|cell| names.contains(&letters(cell).as_str()));
    Some(Columns { question: position(&QUESTION_NAMES)?, answer_type: position(&TYPE_NAMES), count: header.len() })
}

/// Whether rows with no header are each a question and its type. A sentence with a comma is not.
fn has_types(rows: &[Row]) -> bool {
    let is_typed = |row: &StringRecord| row.len() == 2 && answer_type(&row[1]).is_some();
    rows.iter().all(|(_, row)| row.len() == 1 || is_typed(row))
        && rows.iter().any(|(_, row)| is_typed(row) && named_type(&row[1]).is_some())
}

fn of_table(rows: &[Row], columns: Columns) -> Result<Vec<BatchQuestion>, ApiError> {
    let mut questions = Vec::new();
    for (line, row) in rows {
        let cell = |at: Option<usize>| at.and_then(|at| row.get(at)).unwrap_or_default();
        let (question, kind) = (cell(Some(columns.question)), cell(columns.answer_type));
        let fault = |cause: String| ApiError::invalid(format!("line {line}: {cause}"));
        if row.iter().skip(columns.count).any(|cell| !cell.is_empty()) {
            let advice = "put quotation marks around a question that holds the separator";
            return Err(fault(format!("it has {} cells for {} columns; {advice}", row.len(), columns.count)));
        }
        // An open quotation mark swallows the rows below it.
        if row.len() < columns.count && row.iter().next_back().is_some_and(|last| last.contains('\n')) {
            return Err(fault("a quotation mark is not closed".into()));
        }
        // Such as a section's name, a Markdown table's rule, or the header again.
        if !question.contains(char::is_alphanumeric)
            || self::columns(row).is_some_and(|own| own.question == columns.question)
        {
            continue;
        }
        let known = "give text, yes/no, number, date, list, choices as in `a / b`, or a JSON schema";
        let answer_type = answer_type(kind).ok_or_else(|| fault(format!("{kind:?} is no answer type; {known}")))?;
        questions.push(BatchQuestion {
            question: question.into(),
            answer_type: Some(answer_type),
            ..BatchQuestion::default()
        });
    }
    Ok(questions)
}

/// After the first `skipped` lines. One that opens with `#` is a title or a note.
fn of_lines(text: &str, skipped: usize) -> Vec<BatchQuestion> {
    let is_asked = |line: &&str| line.contains(char::is_alphanumeric) && !line.starts_with('#');
    let question = |line: &str| {
        // A spreadsheet with one column quotes the cells that hold its separator.
        let quoted = line.strip_prefix('"').and_then(|line| line.strip_suffix('"'));
        let quoted = quoted.filter(|inner| !inner.replace("\"\"", "").contains('"'));
        let line = quoted.map_or_else(|| line.to_owned(), |inner| inner.replace("\"\"", "\""));
        let question = LIST_MARKER.replace(line.trim(), "").into();
        BatchQuestion { question, answer_type: Some(AnswerType::Text), ..BatchQuestion::default() }
    };
    text.lines().skip(skipped).map(str::trim).filter(is_asked).map(question).collect()
}

fn answer_type(cell: &str) -> Option<AnswerType> {
    if cell.starts_with('{') {
        return cell.parse().ok().or_else(|| serde_json::from_str(cell).ok().map(AnswerType::Schema));
    }
    let choices: Vec<String> = cell.split(['/', '|']).map(|choice| choice.trim().to_owned()).collect();
    let has_choices = choices.len() > 1 && choices.iter().all(|choice| !choice.is_empty());
    named_type(cell)
        .or(cell.is_empty().then_some(AnswerType::Text))
        .or(has_choices.then_some(AnswerType::Choices(choices)))
}

fn named_type(cell: &str) -> Option<AnswerType> {
    Some(match cell.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "").as_str() {
        "text" | "文本" => AnswerType::Text,
        "boolean" | "bool" | "yesno" | "yesorno" | "是否" => AnswerType::Boolean,
        "number" | "数字" => AnswerType::Number,
        "date" | "日期" => AnswerType::Date,
        "list" | "列表" => AnswerType::List,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn questions(bytes: impl AsRef<[u8]>) -> Value {
        let pair = |own: BatchQuestion| json!([own.question, own.answer_type]);
        read(bytes.as_ref()).unwrap().questions.into_iter().map(pair).collect()
    }

    #[test]
    fn a_table_gives_the_same_questions_however_it_is_saved() {
        let table = [
            ["When, if ever; does it \"end\"?", "Date"],
            ["可以养宠物吗？", "Yes/No"],
            ["Which | law?", ""],
            ["Kind?", "a / b"],
        ];
        let kinds = [json!("date"), json!("boolean"), json!("text"), json!({"choices": ["a", "b"]})];
        let expected: Value = table.iter().zip(kinds).map(|([question, _], kind)| json!([question, kind])).collect();
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let delimiter = random.choice(DELIMITERS).unwrap();
            let header =
                random.choice([["question", "answer_type"], [" Question ", "Answer Type"], ["问题", "类型"]]).unwrap();
            let (has_header, is_swapped) = random.choice([(false, false), (true, false), (true, true)]).unwrap();
            let mut writer = csv::WriterBuilder::new().delimiter(delimiter).flexible(true).from_writer(Vec::new());
            if has_header && random.bool() {
                writer.write_record(["Lease review, 2024", ""]).unwrap();
            }
            for [question, kind] in [header].into_iter().filter(|_| has_header).chain(table) {
                writer.write_record(if is_swapped { vec!["1", kind, question] } else { vec![question, kind] }).unwrap();
                (0..random.u8(..2)).for_each(|_| writer.write_record(["", ""]).unwrap());
            }
            let text = String::from_utf8(writer.into_inner().unwrap()).unwrap();
            let text = text.replace('\n', random.choice(["\n", "\r\n", "\r", "\n\n"]).unwrap());
            let bytes = match random.u8(..3) {
                0 => text.clone().into_bytes(),
                1 => format!("\u{FEFF}{text}").into_bytes(),
                _ => format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            };
            assert_eq!(questions(bytes), expected, "{text}");
        }
    }

    #[test]
    fn a_line_is_a_question_with_its_commas_and_without_its_bullet() {
        let expected = json!([["If so, is it one and/or two?", "text"], ["3.1 says what?", "text"]]);
        for text in [
            "If so, is it one and/or two?\n3.1 says what?",
            "# Checklist\n\n1. If so, is it one and/or two?  \n- 3.1 says what?\n",
            "Question\n\"If so, is it one and/or two?\"\n3.1 says what?\n",
            "Review\n\nQuestions:\nIf so, is it one and/or two?\n3.1 says what?\n",
        ] {
            assert_eq!(questions(text), expected, "{text}");
        }
    }

    #[test]
    fn what_is_ambiguous_is_refused_with_its_line() {
        for (text, cause) in [
            ("question,answer_type\n\nIf so, when?,date", "line 3: it has 3 cells for 2 columns"),
            ("question;type\nWhen?;day", "line 2: \"day\" is no answer type"),
            ("question,type\n\"When?,date\nWho?,text", "line 2: a quotation mark is not closed"),
            ("question,type\n,\n", "no question"),
            ("PK\x03\x04", "save them as CSV"),
        ] {
            let detail = read(text.as_bytes()).err().unwrap().detail;
            assert!(detail.contains(cause), "{detail}");
        }
    }
}
