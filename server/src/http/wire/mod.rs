//! What goes over the wire. These comments become the OpenAPI descriptions.

mod answer;
mod document;
mod evidence;
mod object;
mod page;
mod question;
mod step;

pub use answer::{Answer, Failure, Reading, ReadingMode, Status, StreamEvent, Timings, Usage};
pub use document::{DocumentInfo, DocumentRef, DocumentUpload, NewDocument};
pub use evidence::{Evidence, Location, MatchKind, Verification, VerifyRequest};
pub(crate) use object::{AsObject, only_from_objects};
pub use page::{Page, PageQuery};
pub use question::{AnswerRequest, QuoteUnit, Quoting, ReadingChoice};
pub use step::{Hit, Step};

use chrono::{DateTime, SecondsFormat};

/// RFC 3339 for milliseconds since 1970.
pub fn timestamp(milliseconds: i64) -> String {
    DateTime::from_timestamp_millis(milliseconds).unwrap_or_default().to_rfc3339_opts(SecondsFormat::Millis, true)
}
