//! CSV and its kin. The delimiter is the one that gives a header.

use anyhow::{Context, ensure};
use csv::{Reader, ReaderBuilder, StringRecord};
use serde_json::Value;

use super::{Record, RecordLocation, Sink, line_breaks};
use crate::data::field_names::{Field, FieldNames};

/// Titles and notes may stand above the header.
const ROWS_TO_HEADER: usize = 20;

pub fn each_row(text: &str, names: &FieldNames, sink: &mut Sink) -> anyhow::Result<()> {
    let (mut reader, header) =
        b",;\t|".iter().find_map(|&delimiter| past_header(text, names, delimiter)).with_context(|| {
            let first: String = text.trim_start().lines().next().unwrap_or_default().chars().take(80).collect();
            let [question, document, answer] = [Field::Question, Field::Document, Field::Answer].map(|field| names.name(field));
            format!(
                "it is not JSON, and no row names the columns {question}, {document} and {answer}; it starts {first:?}. \
                 `ear-trainer data --column question=NAME` takes other names"
            )
        })?;
    let names: Vec<&str> = header.iter().map(str::trim).filter(|name| !name.is_empty()).collect();
    for (index, name) in names.iter().enumerate() {
        ensure!(!names[..index].iter().any(|other| other.eq_ignore_ascii_case(name)), "two columns are named {name}");
    }

    let (mut row, mut line, mut counted) = (StringRecord::new(), 1, 0);
    let mut start = reader.position().byte() as usize;
    while reader.read_record(&mut row)? {
        let end = reader.position().byte() as usize;
        let spelled = text[start..end].trim_start_matches('\n');
        line += line_breaks(&text[counted..end - spelled.len()]);
        (counted, start) = (end - spelled.len(), end);
        if row != header && row.iter().any(|cell| !cell.trim().is_empty()) {
            let location = RecordLocation { line: Some(line), ..RecordLocation::default() };
            sink(Record { location, value: object(&header, &row, spelled, line) });
        }
    }
    Ok(())
}

fn past_header<'a>(text: &'a str, names: &FieldNames, delimiter: u8) -> Option<(Reader<&'a [u8]>, StringRecord)> {
    let mut reader =
        ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let header = reader.records().take(ROWS_TO_HEADER).flatten().find(|row| names.is_header(&Vec::from_iter(row)))?;
    Some((reader, header))
}

fn object(header: &StringRecord, row: &StringRecord, spelled: &str, line: usize) -> anyhow::Result<Value> {
    // An open quotation mark swallows the rows below it.
    let last = line + line_breaks(spelled.trim_end());
    let is_closed = last == line || spelled.matches('"').count().is_multiple_of(2);
    ensure!(is_closed, "a quotation mark is not closed, so the row runs to line {last}");
    let (cells, columns) = (row.len(), header.len());
    let fits = row.iter().skip(columns).all(|cell| cell.trim().is_empty());
    ensure!(
        fits,
        "it has {cells} cells for {columns} columns; put quotation marks around cells that hold the delimiter"
    );
    Ok(header.iter().zip(row).collect())
}
