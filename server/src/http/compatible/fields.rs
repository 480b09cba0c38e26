//! What the two protocols' requests have in common.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::error::{ApiError, Code};

/// A string, which stands for one text part, or a list of parts.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum TextOr<T> {
    Text(String),
    Parts(Vec<T>),
}

impl<T: From<String>> TextOr<T> {
    /// Each part, with its place in the request.
    pub fn into_parts(self, path: &str) -> Vec<(String, T)> {
        match self {
            Self::Text(text) => vec![(path.to_owned(), text.into())],
            Self::Parts(parts) => (0..).map(|index: usize| format!("{path}[{index}]")).zip(parts).collect(),
        }
    }
}

/// serde's own untagged enums do not say which part is wrong, or why.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = TextOr<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string or an array")
            }

            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(TextOr::Text(text.to_owned()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, parts: A) -> Result<Self::Value, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(parts)).map(TextOr::Parts)
            }
        }

        deserializer.deserialize_any(Either(PhantomData))
    }
}

/// What is done about a vendor's field that EAR has no use for.
#[derive(Clone, Copy)]
pub enum Unused {
    /// It asks nothing of the reply.
    Accepted,
    /// The reply is still of the kind that was asked for.
    Warned,
    Refused,
}

/// A field's name, its treatment, and as JSON the values that ask for nothing, as null always does.
pub type Rule = (&'static str, Unused, &'static [&'static str]);

/// Returns the warnings.
pub fn check_unused(fields: &BTreeMap<String, Value>, rules: &[Rule]) -> Result<Vec<String>, ApiError> {
    let mut warnings = Vec::new();
    for (name, value) in fields {
        let rule = rules.iter().find(|(known, ..)| known == name);
        let (_, treatment, neutral) = rule.ok_or_else(|| ApiError::invalid(format!("unknown field `{name}`")))?;
        if value.is_null() || neutral.contains(&value.to_string().as_str()) {
            continue;
        }
        match treatment {
            Unused::Accepted => {}
            Unused::Warned => warnings.push(format!("`{name}` had no effect.")),
            Unused::Refused => return Err(unsupported(&format!("`{name}`"))),
        }
    }
    Ok(warnings)
}

pub fn unsupported(what: &str) -> ApiError {
    ApiError::new(Code::NotSupported, format!("{what} is not supported: this server answers in text, from documents"))
}
