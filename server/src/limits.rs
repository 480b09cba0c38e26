//! Limits on what a request may hold. `docs/api.md` states each.

use crate::error::{ApiError, Code};

/// About four million tokens of English.
pub const DEFAULT_TEXT_BYTES: u32 = 16 << 20;
/// That a command reads from disk.
pub const MAX_FILE_BYTES: usize = 256 << 20;
pub const DOCUMENTS: usize = 1000;
pub const TITLE_CHARACTERS: usize = 1000;
pub const QUESTION_CHARACTERS: usize = 32_768;
pub const QUOTES: usize = 1000;
pub const CLAIMS: usize = 100;
pub const CLAIM_CHARACTERS: usize = 1000;
pub const CHOICES: usize = 200;
/// Of the choices or the schema, as JSON.
pub const ANSWER_TYPE_CHARACTERS: usize = 16_384;
pub const EVIDENCE: usize = 100;
pub const TURNS: usize = 100;
pub const PASSAGES: usize = 100;
pub const COLLECTIONS: usize = 10_000;
pub const NAME_CHARACTERS: usize = 200;
/// Of a document's metadata or a filter, as JSON.
pub const METADATA_CHARACTERS: usize = 4096;
pub const BATCH_QUESTIONS: usize = 500;
/// Questions times documents.
pub const BATCH_PAIRS: usize = 200_000;
pub const CHECKLIST_BYTES: usize = 1 << 20;
pub const OPEN_BATCHES: usize = 100;
pub const PAGE_SIZE: u32 = 200;

/// Refuses `count` of `what` above `limit`, with both numbers.
pub fn check_count(count: usize, limit: usize, what: &str) -> Result<(), ApiError> {
    if count > limit {
        return Err(ApiError::invalid(format!("{count} {what} are more than the limit of {limit}")));
    }
    Ok(())
}

pub fn check_text_bytes(bytes: usize, limit: usize) -> Result<(), ApiError> {
    if bytes > limit {
        let detail = format!("{bytes} bytes of text are more than the limit of {limit} for one request");
        return Err(ApiError::new(Code::TooLarge, detail));
    }
    Ok(())
}
