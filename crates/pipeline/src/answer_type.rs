//! The forms that an answer can be asked for in, and the value that each is read as.

use chrono::NaiveDate;
use llguidance::api::TopLevelGrammar;
use rust_decimal::Decimal;
use serde_json::{Value, json};

use crate::figures::{PERCENT, figures};
use crate::statements::statements;

const NUMBER: &str =
    r"-?([0-9]{1,3}(,[0-9]{3}){1,4}|[0-9]{1,15})(\.[0-9]{1,8})?(%|万|亿| thousand| million| billion| trillion)?";
const DATE: &str = "[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])";
const YES_AND_NO: [[&str; 2]; 2] = [["Yes", "No"], ["是", "否"]];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum AnswerType {
    #[default]
    Text,
    Boolean,
    Number,
    Date,
    /// Of strings.
    List,
    Choices(Vec<String>),
    /// A JSON schema.
    Schema(Value),
}

impl AnswerType {
    /// What the model is told after the question.
    pub(crate) fn request(&self, is_chinese: bool) -> Option<String> {
        let form = match self {
            Self::Text => return None,
            Self::Boolean => YES_AND_NO[usize::from(is_chinese)].join(" or "),
            Self::Number => "one number".into(),
            Self::Date => "a date, as YYYY-MM-DD".into(),
            Self::List => "a JSON list of strings, with every item".into(),
            Self::Choices(choices) => format!("one of {}", json!(choices)),
            Self::Schema(schema) => format!("JSON of this schema: {schema}"),
        };
        Some(format!("Give the answer as {form}."))
    }

    pub(crate) fn grammar(&self, is_chinese: bool) -> Option<TopLevelGrammar> {
        let one_of = |choices: Vec<&str>| {
            let literals: Vec<String> = choices.into_iter().map(|choice| json!(choice.trim()).to_string()).collect();
            TopLevelGrammar::from_lark(format!("start: {}", literals.join(" | ")))
        };
        let of_schema = |mut schema: Value| {
            // With blanks of any length, a model can write them until its tokens end.
            if let Some(keywords) = schema.as_object_mut() {
                let layout = json!({"whitespace_flexible": false, "item_separator": ", ", "key_separator": ": "});
                keywords.insert("x-guidance".into(), layout);
            }
            TopLevelGrammar::from_json_schema(schema)
        };
        Some(match self {
            Self::Text => return None,
            Self::Boolean => one_of(YES_AND_NO[usize::from(is_chinese)].into()),
            Self::Number => TopLevelGrammar::from_regex(NUMBER),
            Self::Date => TopLevelGrammar::from_regex(DATE),
            Self::List => {
                of_schema(json!({"type": "array", "items": {"type": "string", "minLength": 1}, "minItems": 1}))
            }
            Self::Choices(choices) => one_of(choices.iter().map(String::as_str).collect()),
            Self::Schema(schema) => of_schema(schema.clone()),
        })
    }

    /// Of an answer that its grammar took; null for text. None if it has none, as the 30th of February.
    pub(crate) fn value_of(&self, answer: &str) -> Option<Value> {
        match self {
            Self::Text => Some(Value::Null),
            Self::Boolean => Some(YES_AND_NO.iter().any(|[yes, _]| answer == *yes).into()),
            Self::Number => {
                let (_, figure) = figures(answer).next()?;
                let size = if figure.scale == PERCENT { figure.digits } else { figure.amount()? };
                let number: Decimal = if answer.starts_with('-') { -size } else { size };
                serde_json::from_str(&number.normalize().to_string()).ok()
            }
            Self::Date => answer.parse::<NaiveDate>().ok().map(|_| answer.into()),
            Self::Choices(choices) => choices.iter().find(|choice| choice.trim() == answer).map(|choice| json!(choice)),
            Self::List | Self::Schema(_) => serde_json::from_str(answer).ok(),
        }
    }

    /// Whether it may need evidence from many places.
    pub(crate) fn has_parts(&self) -> bool {
        matches!(self, Self::List | Self::Schema(_))
    }

    /// What an answer with this `value` says, as texts that can each be checked alone.
    pub(crate) fn claims_of(&self, answer: &str, value: &Value) -> Vec<String> {
        let mut claims = Vec::new();
        match self {
            Self::Text => claims = statements(answer),
            Self::Date => claims.extend(answer.parse().map(|date: NaiveDate| date.format("%-d %B %Y").to_string())),
            Self::List | Self::Schema(_) => add_leaves(None, value, &mut claims),
            _ => {}
        }
        if claims.is_empty() { vec![answer.to_owned()] } else { claims }
    }
}

/// Whether it says that and no more, with a type or without.
pub(crate) fn is_yes_or_no(answer: &str) -> bool {
    let word = answer.trim_matches(|c: char| !c.is_alphanumeric());
    YES_AND_NO.as_flattened().iter().any(|own| own.eq_ignore_ascii_case(word))
}

/// A null claims nothing.
fn add_leaves(name: Option<&str>, value: &Value, claims: &mut Vec<String>) {
    let text = match value {
        Value::Null => return,
        Value::Array(items) => return items.iter().for_each(|item| add_leaves(name, item, claims)),
        Value::Object(fields) => return fields.iter().for_each(|(name, own)| add_leaves(Some(name), own, claims)),
        Value::String(text) => text.clone(),
        Value::Bool(is_so) => YES_AND_NO[0][usize::from(!is_so)].to_lowercase(),
        Value::Number(number) => number.to_string(),
    };
    claims.push(name.map_or_else(|| text.clone(), |name| format!("{}: {text}", name.replace('_', " "))));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_yes_with_a_reason_is_more_than_a_yes() {
        assert!(["Yes", "no.", "是。", "否"].into_iter().all(is_yes_or_no));
        assert!(!["Yes, on notice.", "Nobody", "No. 5", "是的，每月"].into_iter().any(is_yes_or_no));
    }

    #[test]
    fn an_answer_has_the_value_that_it_spells() {
        for (kind, answer, value) in [
            (AnswerType::Boolean, "否", Some(json!(false))),
            (AnswerType::Boolean, "Yes", Some(json!(true))),
            (AnswerType::Number, "1,800", Some(json!(1800))),
            (AnswerType::Number, "-25.10%", Some(json!(-25.1))),
            (AnswerType::Number, "1.5 million", Some(json!(1_500_000))),
            (AnswerType::Date, "2024-02-29", Some(json!("2024-02-29"))),
            (AnswerType::Date, "2023-02-29", None),
            (AnswerType::List, r#"["a", "b"#, None),
        ] {
            assert_eq!(kind.value_of(answer), value, "{answer}");
        }
    }

    #[test]
    fn each_field_of_an_object_is_a_claim() {
        let value = json!({"monthly_rent": 900, "notes": null, "parties": [{"name": "Acme"}], "pets": false});
        let claims = AnswerType::Schema(json!({})).claims_of("", &value);
        assert_eq!(claims, ["monthly rent: 900", "name: Acme", "pets: no"]);
    }
}
