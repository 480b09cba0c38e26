use std::str::FromStr;

use ear_core::is_blank;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::error::ApiError;
use crate::limits;

/// The model can write only an answer of this form, which is given parsed as `value`. A `date` is YYYY-MM-DD, and a
/// `list` holds strings.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AnswerType {
    #[default]
    Text,
    Boolean,
    Number,
    Date,
    List,
    Choices(Vec<String>),
    /// A JSON schema.
    #[schema(value_type = Object)]
    Schema(Map<String, Value>),
}

impl AnswerType {
    pub(super) fn check(self) -> Result<ear_pipeline::AnswerType, ApiError> {
        let check_size = |json: Value| {
            let count = json.to_string().chars().count();
            limits::check_count(count, limits::ANSWER_TYPE_CHARACTERS, "characters in `answer_type`").map(|()| json)
        };
        Ok(match self {
            Self::Text => ear_pipeline::AnswerType::Text,
            Self::Boolean => ear_pipeline::AnswerType::Boolean,
            Self::Number => ear_pipeline::AnswerType::Number,
            Self::Date => ear_pipeline::AnswerType::Date,
            Self::List => ear_pipeline::AnswerType::List,
            Self::Choices(choices) => {
                if choices.is_empty() || choices.iter().any(|choice| choice.chars().all(is_blank)) {
                    return Err(ApiError::invalid("`answer_type.choices` needs a choice, and none may be blank"));
                }
                limits::check_count(choices.len(), limits::CHOICES, "`answer_type.choices`")?;
                check_size(json!(choices))?;
                ear_pipeline::AnswerType::Choices(choices)
            }
            Self::Schema(schema) => ear_pipeline::AnswerType::Schema(check_size(schema.into())?),
        })
    }
}

/// A word, or the JSON of the other two.
impl FromStr for AnswerType {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim_start().starts_with('{') {
            serde_json::from_str(text)
        } else {
            serde_json::from_value(text.into())
        }
    }
}
