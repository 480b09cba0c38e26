//! What goes over the wire. These comments become the OpenAPI descriptions.

mod answer;
mod answer_type;
mod check;
mod document;
mod evidence;
pub(super) mod object;
mod paginated;
mod question;
mod search;
mod step;

pub use answer::{Answer, Status, StreamEvent, Usage};
pub use answer_type::AnswerType;
pub use check::{CheckRequest, CheckResults};
pub use document::{DeletionPreview, DocumentInfo, DocumentUpload, NewDocument, UploadEvent, requested};
pub use evidence::{Evidence, Location, Verification, VerifyRequest};
pub(crate) use object::only_from_objects;
pub use paginated::{PageQuery, Paginated};
pub use question::{AnswerRequest, QuoteUnit, Quoting, ReadingChoice};
pub use search::{SearchRequest, SearchResults};
