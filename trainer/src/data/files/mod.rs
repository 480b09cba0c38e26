//! A file as a series of JSON records, whatever its container and its encoding.

mod columns;
mod documents;
mod encoding;
mod json;
mod table;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, bail};
use serde_json::Value;

use super::FieldNames;
pub use documents::{DocumentFiles, text_of};

pub struct Record<'a> {
    pub location: RecordLocation<'a>,
    pub value: anyhow::Result<Value>,
}

#[derive(Default)]
pub struct RecordLocation<'a> {
    /// From 1. Parquet has no lines.
    line: Option<usize>,
    /// From 1, where a line does not tell records apart.
    number: Option<usize>,
    /// The record as the file spells it.
    text: &'a str,
}

type Sink<'a> = dyn FnMut(Record) + 'a;

impl RecordLocation<'_> {
    /// Where the question `id` is, in a record that may hold thousands.
    pub fn describe(&self, id: Option<&str>) -> String {
        let before = id.and_then(|id| self.text.split_once(&format!("\"{id}\""))).map_or("", |(before, _)| before);
        let parts = [
            self.line.map(|line| format!("line {}", line + line_breaks(before))),
            self.number.map(|number| format!("record {number}")),
            id.map(|id| format!("id {id}")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

pub fn read_text(path: &Path) -> anyhow::Result<String> {
    encoding::decode(&std::fs::read(path)?, path)
}

/// `member` names a file inside a ZIP archive.
pub fn each_record(path: &Path, member: Option<&str>, names: &FieldNames, sink: &mut Sink) -> anyhow::Result<()> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    if let Some(member) = member {
        zip::ZipArchive::new(file)?.by_name(member)?.read_to_end(&mut bytes)?;
    } else {
        (&file).take(4).read_to_end(&mut bytes)?;
        match bytes.as_slice() {
            b"PAR1" => return columns::each_row(file, sink).context("cannot read it as Parquet"),
            b"PK\x03\x04" => bail!("it is a ZIP archive or a workbook; unpack it, or save the sheet as CSV"),
            b"\xD0\xCF\x11\xE0" => bail!("it is a legacy Office file; save the sheet as CSV"),
            [0x1F, 0x8B, ..] => bail!("it is a gzip archive; unpack it"),
            b"%PDF" => bail!("it is a PDF, and questions come as JSON, JSON Lines, CSV or Parquet"),
            _ => file.read_to_end(&mut bytes)?,
        };
    }
    let text = encoding::decode(&bytes, path)?;
    match text.trim_start().chars().next() {
        None => bail!("it is empty"),
        Some('[') => json::each_item(&text, sink),
        Some('{') => json::each_value(&text, sink),
        // JSON Lines whose first line is damaged, or a comment.
        _ if text.lines().skip(1).take(3).any(|line| line.starts_with("{\"")) => {
            table::each_row(&text, names, sink).or_else(|_| json::each_value(&text, sink))
        }
        _ => table::each_row(&text, names, sink),
    }
}

fn line_breaks(text: &str) -> usize {
    text.bytes().filter(|&byte| byte == b'\n').count()
}
