//! A batch's results as a file.

mod rows;
mod workbook;

use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use rows::{Cell, HEADER, Row};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::wire::ResultLine;
use crate::error::{ApiError, Code};
use crate::service::records::PairRecord;

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ResultFormat {
    Jsonl,
    Csv,
    Xlsx,
}

impl ResultFormat {
    pub const ALL: [Self; 3] = [Self::Jsonl, Self::Csv, Self::Xlsx];

    pub fn extension(self) -> &'static str {
        match self {
            Self::Jsonl => "jsonl",
            Self::Csv => "csv",
            Self::Xlsx => "xlsx",
        }
    }

    pub(super) fn content_type(self) -> &'static str {
        match self {
            Self::Jsonl => "application/x-ndjson",
            Self::Csv => "text/csv; charset=utf-8",
            Self::Xlsx => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        }
    }
}

/// The file's bytes, in parts. A table also gets a row for each file that was `unread`, with the cause.
pub fn render(
    format: ResultFormat,
    pairs: impl Stream<Item = Result<Vec<PairRecord>, ApiError>> + Send + 'static,
    unread: Vec<(String, String)>,
) -> BoxStream<'static, Result<Vec<u8>, ApiError>> {
    if let ResultFormat::Jsonl = format {
        let lines = |pairs: Vec<PairRecord>| stream::iter(pairs).map(|pair| json_line(&ResultLine::from(pair)));
        return pairs.map_ok(lines).try_flatten().boxed();
    }
    let unread = stream::iter([Ok(unread.into_iter().map(Row::of_unread).collect())]);
    let rows = pairs.map_ok(|pairs| Vec::from_iter(pairs.into_iter().map(Row::from))).chain(unread);
    if let ResultFormat::Xlsx = format {
        let write = async {
            let rows = rows.try_concat().await?;
            tokio::task::spawn_blocking(move || workbook::write(rows).map_err(unwritable)).await?
        };
        return stream::once(write).boxed();
    }
    // Without the byte order mark, Excel takes the file to be in the system's old encoding.
    let header = stream::iter([Ok(format!("\u{FEFF}{}\r\n", HEADER.join(",")).into_bytes())]);
    header.chain(rows.map(|rows| csv_lines(rows?))).boxed()
}

pub(super) fn json_line(value: &impl Serialize) -> Result<Vec<u8>, ApiError> {
    Ok((serde_json::to_string(value).map_err(unwritable)? + "\n").into_bytes())
}

fn csv_lines(rows: Vec<Row>) -> Result<Vec<u8>, ApiError> {
    let mut writer = csv::WriterBuilder::new();
    // Where Excel splits at semicolons, one in an unquoted text could open a cell with a formula.
    let writer = writer.terminator(csv::Terminator::CRLF).quote_style(csv::QuoteStyle::NonNumeric);
    let mut writer = writer.from_writer(Vec::new());
    let spelled = |cell| match cell {
        Cell::Number(number) => number.to_string(),
        // A spreadsheet would run it as a formula.
        Cell::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']) => {
            format!("'{text}")
        }
        Cell::Text(text) => text,
    };
    for row in rows {
        writer.write_record(row.cells().map(spelled)).map_err(unwritable)?;
    }
    writer.into_inner().map_err(unwritable)
}

fn unwritable(cause: impl std::fmt::Display) -> ApiError {
    ApiError::new(Code::Internal, format!("the results cannot be written: {cause}"))
}
