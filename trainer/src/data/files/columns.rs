//! Parquet, as the hub publishes most sets.

use std::fs::File;

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::{Field, Row};
use serde_json::Value;

use super::{Record, RecordLocation, Sink};

pub fn each_row(file: File, sink: &mut Sink) -> anyhow::Result<()> {
    for (index, row) in SerializedFileReader::new(file)?.get_row_iter(None)?.enumerate() {
        let location = RecordLocation { number: Some(index + 1), ..RecordLocation::default() };
        sink(Record { location, value: Ok(object(&row?)) });
    }
    Ok(())
}

fn object(row: &Row) -> Value {
    row.get_column_iter().map(|(name, field)| (name, value(field))).collect()
}

fn value(field: &Field) -> Value {
    match field {
        Field::Str(text) => text.as_str().into(),
        Field::Bytes(bytes) => bytes.as_utf8().map_or(Value::Null, Value::from),
        Field::Group(row) => object(row),
        Field::ListInternal(list) => list.elements().iter().map(value).collect(),
        Field::Double(number) => (*number).into(),
        // Nulls, truths and the other numbers print as JSON; dates do not.
        other => serde_json::from_str(&other.to_string()).unwrap_or_else(|_| other.to_string().into()),
    }
}
