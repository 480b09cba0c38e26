//! Values on their way into columns and out of them.

use std::borrow::Cow;
use std::time::Duration;

pub fn now() -> i64 {
    chrono::Utc::now().timestamp_millis()
}

/// A user's id or cursor. PostgreSQL fails on U+0000, where it should find nothing.
pub fn sought(id: &str) -> Cow<'_, str> {
    if id.contains('\0') { id.replace('\0', "\u{FFFD}").into() } else { id.into() }
}

pub fn damaged(error: impl Into<sqlx::error::BoxDynError>) -> sqlx::Error {
    sqlx::Error::Decode(error.into())
}

pub fn to_json(value: &impl serde::Serialize) -> sqlx::Result<String> {
    serde_json::to_string(value).map_err(|error| sqlx::Error::Encode(error.into()))
}

/// serde's own message may quote users' text.
pub fn from_json<T: serde::de::DeserializeOwned>(what: &str, json: &str) -> sqlx::Result<T> {
    serde_json::from_str(json)
        .map_err(|error| damaged(format!("a stored {what} is damaged at column {}", error.column())))
}

pub fn after(now: i64, term: Duration) -> i64 {
    now + term.as_millis() as i64
}
