//! What the store keeps. A field's name here is a stored format: the API has its own types, and may change alone.

mod answers;
mod documents;
mod jobs;

pub use answers::*;
use chrono::{DateTime, SecondsFormat};
pub use documents::*;
pub use jobs::*;

/// The version of an [`AnswerRecord`]'s JSON. A new field needs a default; any other change, a new version.
pub(super) const REPLY_FORMAT: i64 = 1;
/// The same for a [`JobRecord`]. A server leaves jobs of other versions to newer replicas.
pub(super) const REQUEST_FORMAT: i64 = 1;

/// RFC 3339 for milliseconds since 1970.
pub fn timestamp(milliseconds: i64) -> String {
    DateTime::from_timestamp_millis(milliseconds).unwrap_or_default().to_rfc3339_opts(SecondsFormat::Millis, true)
}
