//! What a user's file calls each field of a record.

use clap::Args;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Question,
    Document,
    File,
    Answer,
    Evidence,
    Id,
    Title,
    Reasoning,
}

const FIELDS: [(Field, &str); 8] = [
    (Field::Question, "question"),
    (Field::Document, "document"),
    (Field::File, "file"),
    (Field::Answer, "answer"),
    (Field::Evidence, "evidence"),
    (Field::Id, "id"),
    (Field::Title, "title"),
    (Field::Reasoning, "reasoning"),
];

#[derive(Args, Clone, Default)]
pub struct FieldNames {
    /// What your file calls a field, such as question=Query; may be repeated. The fields are question, document,
    /// file, answer, evidence, id, title and reasoning
    #[arg(long = "column", env = "EAR_COLUMN", value_name = "FIELD=NAME", value_parser = renaming)]
    renamed: Vec<(Field, String)>,
}

impl FieldNames {
    pub fn name(&self, field: Field) -> &str {
        let renamed = self.renamed.iter().rev().map(|(field, name)| (*field, name.as_str()));
        renamed.chain(FIELDS).find(|&(named, _)| named == field).map_or("", |(_, name)| name)
    }

    /// Of a column that is spelled just as its field's name, or else of one that is spelled much like it.
    pub fn get<'a>(&self, record: &'a Value, field: Field) -> Option<&'a Value> {
        let name = self.name(field);
        record.get(name).or_else(|| value_named(record, name))
    }

    pub fn is_header(&self, cells: &[&str]) -> bool {
        let has = |field| cells.iter().any(|cell| is_same(cell, self.name(field)));
        has(Field::Question) && (has(Field::Document) || has(Field::File)) && has(Field::Answer)
    }

    /// The record's names that stand for no field.
    pub fn unread<'a>(&self, record: &'a Value) -> impl Iterator<Item = &'a String> {
        let is_read =
            |name: &str| name.trim().is_empty() || FIELDS.iter().any(|&(field, _)| is_same(name, self.name(field)));
        record.as_object().into_iter().flat_map(|fields| fields.keys()).filter(move |name| !is_read(name))
    }
}

pub fn value_named<'a>(record: &'a Value, wanted: &str) -> Option<&'a Value> {
    record.as_object()?.iter().find_map(|(name, value)| is_same(name, wanted).then_some(value))
}

/// Whatever the letter case, the spacing and a plural. A header may also explain itself: "Evidence (optional)".
fn is_same(name: &str, wanted: &str) -> bool {
    let key = |name: &str| {
        let name = name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        name.strip_suffix('s').unwrap_or(&name).to_owned()
    };
    key(name) == key(wanted) || key(name.split('(').next().unwrap_or_default()) == key(wanted)
}

fn renaming(text: &str) -> Result<(Field, String), String> {
    let parse = |(field, name): (&str, &str)| {
        let &(field, _) = FIELDS.iter().find(|(_, known)| is_same(field, known))?;
        name.contains(char::is_alphanumeric).then(|| (field, name.trim().to_owned()))
    };
    let fields = || FIELDS.map(|(_, name)| name).join(", ");
    text.split_once('=').and_then(parse).ok_or_else(|| format!("give FIELD=NAME, where FIELD is one of {}", fields()))
}
