//! A record's fields, with errors that name them.

use std::borrow::Cow;

use anyhow::{Context, bail};
use serde_json::Value;

/// Anything but a list or an object, as text.
pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::Bool(truth) => Some(if *truth { "yes" } else { "no" }.into()),
        // A year that has been through a data frame is 1999.0.
        Value::Number(number) => Some(number.to_string().trim_end_matches(".0").to_owned()),
        Value::String(text) => Some(text.clone()),
        Value::Array(_) | Value::Object(_) => None,
    }
}

pub fn id(record: &Value) -> Option<String> {
    ["id", "_id", "query_id"].iter().find_map(|&name| scalar(&record[name]).filter(|id| !id.is_empty()))
}

pub fn text(record: &Value, name: &str) -> anyhow::Result<String> {
    scalar(record.get(name).with_context(|| format!("it has no {name}"))?)
        .with_context(|| format!("{name} is not text"))
}

/// A field that a sample is no use without.
pub fn filled(record: &Value, name: &str) -> anyhow::Result<String> {
    Some(text(record, name)?).filter(|text| !text.trim().is_empty()).with_context(|| format!("its {name} is empty"))
}

/// Some Parquet copies keep a list as a string of JSON.
pub fn list<'a>(record: &'a Value, name: &str) -> anyhow::Result<Cow<'a, [Value]>> {
    match record.get(name) {
        Some(Value::Array(items)) => Ok(items.into()),
        Some(Value::String(json)) if let Ok(items) = serde_json::from_str::<Vec<Value>>(json) => Ok(items.into()),
        Some(_) => bail!("{name} is not a list"),
        None => bail!("it has no {name}"),
    }
}

pub fn texts(record: &Value, name: &str) -> anyhow::Result<Vec<String>> {
    list(record, name)?
        .iter()
        .map(scalar)
        .collect::<Option<_>>()
        .with_context(|| format!("{name} is not a list of texts"))
}

pub fn index(value: &Value) -> Option<usize> {
    value.as_u64()?.try_into().ok()
}

pub fn title(value: &Value) -> Option<String> {
    scalar(value).map(|title| title.trim().to_owned()).filter(|title| !title.is_empty())
}

/// Published offsets count code points.
pub fn byte_offset(text: &str, code_points: usize) -> Option<usize> {
    text.char_indices().map(|(at, _)| at).chain([text.len()]).nth(code_points)
}
