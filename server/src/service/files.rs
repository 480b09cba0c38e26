//! A file's bytes as a document.

use ear_ingest::{EXTRACTOR_VERSION, ErrorKind, Extracted, Format, Limits, Options};
use sha2::{Digest, Sha256};

use super::compute::{Compute, cores};
use super::loaded_document::LoadedDocument;
use crate::error::{ApiError, Code};
use crate::store::records::Extraction;

pub struct Files {
    limits: Limits,
    readers: Compute,
}

/// What a user may say of a file.
#[derive(Default)]
pub struct FileDetails {
    pub title: Option<String>,
    pub encoding: Option<String>,
    pub password: Option<String>,
}

impl Files {
    pub fn new(limits: Limits) -> Self {
        // One for each core: each may take all the memory that its limit allows.
        Self { limits, readers: Compute::new(cores()) }
    }

    /// A document that is not stored yet.
    pub async fn read(&self, bytes: Vec<u8>, details: FileDetails) -> Result<LoadedDocument, ApiError> {
        let FileDetails { title, encoding, password } = details;
        let options = Options { encoding, password, limits: self.limits };
        self.readers.run(move || read_file(&bytes, title, &options)).await
    }
}

/// As [`Files::read`], but it blocks.
pub fn read_file(bytes: &[u8], title: Option<String>, options: &Options) -> Result<LoadedDocument, ApiError> {
    let Extracted { text, format, encoding, pages, warnings } = ear_ingest::extract_in_child(bytes, options)?;
    let is_plain = format == Format::Text && encoding.as_deref() == Some("UTF-8");
    let file_digest = (!is_plain).then(|| format!("{:x}", Sha256::digest(bytes)));
    let extraction = Extraction { format, encoding, extractor_version: Some(EXTRACTOR_VERSION) };
    Ok(LoadedDocument { warnings, pages, extraction, file_digest, ..LoadedDocument::new(text, title)? })
}

impl From<ear_ingest::Error> for ApiError {
    fn from(error: ear_ingest::Error) -> Self {
        let code = match error.kind {
            ErrorKind::Unsupported => Code::UnsupportedDocument,
            ErrorKind::Damaged => Code::DamagedDocument,
            ErrorKind::Password => Code::PasswordRequired,
            ErrorKind::TooLarge => Code::TooLarge,
            ErrorKind::Internal => Code::Internal,
        };
        Self::new(code, error.detail)
    }
}
