//! What goes over the wire. These comments become the OpenAPI descriptions.

mod answer;
mod answer_type;
mod batch;
mod check;
mod collection;
mod document;
mod evidence;
mod feedback;
mod metadata;
pub(super) mod object;
mod paginated;
mod question;
mod search;
mod step;

pub use answer::{Answer, Status, StreamEvent, Usage};
pub use answer_type::AnswerType;
pub use batch::{Batch, BatchQuestion, BatchRequest, Checklist, ResultLine};
pub use check::{CheckRequest, CheckResults};
pub use collection::{Collection, FiledDocument, NewCollection, Outcome, check_name};
pub use document::{DeletionPreview, DocumentInfo, DocumentRef, DocumentUpload, NewDocument, UploadEvent, requested};
pub use evidence::{Evidence, Location, Verification, VerifyRequest};
pub use feedback::{FeedbackRequest, SampleLine};
pub use metadata::check_metadata;
pub(crate) use object::only_from_objects;
pub use paginated::{DocumentQuery, PageQuery, Paginated};
pub use question::{AnswerRequest, QuoteUnit, Quoting, ReadingChoice};
pub use search::{SearchRequest, SearchResults};
