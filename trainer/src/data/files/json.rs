//! JSON Lines, one JSON object, or an array. Records are parsed one by one: a set may be a gigabyte.

use anyhow::{anyhow, bail, ensure};
use serde_json::{Deserializer, Value};

use super::{Record, RecordLocation, Sink, line_breaks};

struct Cursor<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Cursor<'a> {
    fn advance(&mut self, bytes: usize) -> &'a str {
        let (passed, rest) = self.rest.split_at(bytes);
        (self.rest, self.line) = (rest, self.line + line_breaks(passed));
        passed
    }

    /// Files that were joined have byte order marks in their middle.
    fn skip_separators(&mut self) {
        let rest = self.rest.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, ',' | '\u{FEFF}'));
        self.advance(self.rest.len() - rest.len());
    }

    fn record(&mut self, number: Option<usize>) -> serde_json::Result<Record<'a>> {
        let mut values = Deserializer::from_str(self.rest).into_iter::<Value>();
        let value = values.next().transpose()?.unwrap_or_default();
        let location = RecordLocation { line: Some(self.line), number, text: self.advance(values.byte_offset()) };
        Ok(Record { location, value: Ok(value) })
    }

    /// Past an error in a value of several lines, there is no telling where the next record starts.
    fn fatal(&self, error: &serde_json::Error) -> anyhow::Error {
        anyhow!("line {} is not valid JSON: {}", self.line + error.line().saturating_sub(1), cause(error))
    }
}

pub fn each_value(text: &str, sink: &mut Sink) -> anyhow::Result<()> {
    let mut cursor = Cursor { rest: text, line: 1 };
    cursor.skip_separators();
    while !cursor.rest.is_empty() {
        match cursor.record(None) {
            Ok(record) => sink(record),
            Err(error) => {
                let line = cursor.rest.lines().next().unwrap_or_default();
                if line.trim() == "{" {
                    return Err(cursor.fatal(&error));
                }
                let location =
                    RecordLocation { line: Some(cursor.line), number: None, text: cursor.advance(line.len()) };
                sink(Record { location, value: Err(anyhow!("not valid JSON: {}", cause(&error))) });
            }
        }
        cursor.skip_separators();
    }
    Ok(())
}

pub fn each_item(text: &str, sink: &mut Sink) -> anyhow::Result<()> {
    let mut cursor = Cursor { rest: text, line: 1 };
    cursor.skip_separators();
    cursor.advance("[".len());
    for number in 1.. {
        cursor.skip_separators();
        match cursor.rest.chars().next() {
            Some(']') => break,
            Some(_) => sink(cursor.record(Some(number)).map_err(|error| cursor.fatal(&error))?),
            None => bail!("it ends on line {} with its array still open", cursor.line),
        }
    }
    cursor.advance("]".len());
    cursor.skip_separators();
    ensure!(cursor.rest.is_empty(), "line {} goes on after the array's end", cursor.line);
    Ok(())
}

/// Without the position, which counts from the record's start.
fn cause(error: &serde_json::Error) -> String {
    error.to_string().split(" at line ").next().unwrap_or_default().to_owned()
}
