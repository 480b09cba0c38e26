//! A file's bytes as a document.

use std::sync::LazyLock;

use ear_ingest::{EXTRACTOR_VERSION, ErrorKind, Extracted, Format, Options};
use sha2::{Digest, Sha256};

use crate::account;
use crate::problem::{Code, Problem};
use crate::source::{Origin, Source};
use crate::turns::Turns;

/// One for each core: each may take all the memory that its limit allows.
static READERS: LazyLock<Turns> =
    LazyLock::new(|| Turns::new(std::thread::available_parallelism().map_or(2, usize::from)));

/// A document that is not stored yet. `App::file_options` has the server's limits.
pub async fn from_file(bytes: Vec<u8>, title: Option<String>, options: Options) -> Result<Source, Problem> {
    let turn = READERS.take(&account::owner()).await;
    tokio::task::spawn_blocking(move || {
        let _turn = turn;
        read(&bytes, title, &options)
    })
    .await?
}

/// As [`from_file`], but it blocks.
pub fn read(bytes: &[u8], title: Option<String>, options: &Options) -> Result<Source, Problem> {
    let Extracted { text, format, encoding, pages, warnings } = ear_ingest::extract_in_child(bytes, options)?;
    let is_plain = format == Format::Text && encoding.as_deref() == Some("UTF-8");
    let digest = (!is_plain).then(|| format!("{:x}", Sha256::digest(bytes)));
    let origin = Origin { format, encoding, extractor_version: Some(EXTRACTOR_VERSION), digest };
    Ok(Source { warnings, pages, origin, ..Source::new(text, title)? })
}

impl From<ear_ingest::Error> for Problem {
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
