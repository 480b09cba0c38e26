//! A file's bytes as a document, and its pages as pictures.

use ear_ingest::{EXTRACTOR_VERSION, ErrorKind, Extracted, Options, Progress, Watcher};
use sha2::{Digest, Sha256};
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use super::compute::{Compute, cores};
use super::loaded_document::LoadedDocument;
use crate::error::{ApiError, Code};
use crate::store::records::Extraction;

pub struct Files {
    options: Options,
    readers: Compute,
    /// OCR takes minutes, so it has a pool of its own, and other files do not wait for it.
    scanners: Compute,
}

/// What a user may say of a file.
#[derive(Default)]
pub struct FileDetails {
    pub title: Option<String>,
    pub encoding: Option<String>,
    pub password: Option<String>,
}

/// Stops the work when whoever asked for it is gone.
#[derive(Clone)]
struct Waiter {
    gone: CancellationToken,
    progress: Option<UnboundedSender<Progress>>,
    /// Whether the work must stop at the first page that needs OCR, and whether it has.
    stops_at_scans: bool,
    has_stopped: bool,
}

impl Waiter {
    fn new(progress: Option<UnboundedSender<Progress>>) -> Self {
        Self { gone: CancellationToken::new(), progress, stops_at_scans: false, has_stopped: false }
    }
}

impl Watcher for Waiter {
    fn on_progress(&mut self, progress: Progress) {
        self.has_stopped = self.stops_at_scans;
        self.progress.iter().filter(|_| !self.has_stopped).for_each(|listener| _ = listener.send(progress));
    }

    fn is_cancelled(&self) -> bool {
        self.has_stopped || self.gone.is_cancelled()
    }
}

impl Files {
    pub fn new(options: Options) -> Self {
        // One for each core: each may take all the memory that its limit allows.
        Self { options, readers: Compute::new(cores()), scanners: Compute::new(cores()) }
    }

    /// A document that is not stored yet, with its file. Dropping this stops the reading.
    pub async fn read(
        &self,
        bytes: Vec<u8>,
        details: FileDetails,
        progress: Option<UnboundedSender<Progress>>,
    ) -> Result<LoadedDocument, ApiError> {
        let FileDetails { title, encoding, password } = details;
        let (options, mut waiter) = (Options { encoding, password, ..self.options.clone() }, Waiter::new(progress));
        let _on_hang_up = waiter.gone.clone().drop_guard();
        let (own_options, mut quick) = (options.clone(), Waiter { stops_at_scans: true, ..waiter.clone() });
        let attempt = move || {
            let extracted = ear_ingest::extract_in_child(&bytes, &own_options, &mut quick);
            Ok(((!quick.has_stopped).then_some(extracted).transpose()?, bytes))
        };
        let (extracted, bytes) = self.readers.run(attempt).await?;
        let pool = if extracted.is_some() { &self.readers } else { &self.scanners };
        let finish = move || {
            let extracted =
                extracted.map_or_else(|| ear_ingest::extract_in_child(&bytes, &options, &mut waiter), Ok)?;
            document_of(extracted, bytes, title)
        };
        pool.run(finish).await
    }

    /// `page` counts from 1.
    pub async fn render(&self, bytes: Vec<u8>, page: usize, password: Option<String>) -> Result<Vec<u8>, ApiError> {
        let (options, mut waiter) = (Options { password, ..self.options.clone() }, Waiter::new(None));
        let _on_hang_up = waiter.gone.clone().drop_guard();
        self.readers.run(move || Ok(ear_ingest::render_in_child(&bytes, page, &options, &mut waiter)?)).await
    }
}

pub fn document_of(extracted: Extracted, file: Vec<u8>, title: Option<String>) -> Result<LoadedDocument, ApiError> {
    let Extracted { text, layout, format, encoding, pages, warnings } = extracted;
    let file_digest = (file != text.as_bytes()).then(|| format!("{:x}", Sha256::digest(&file)));
    let extraction = Extraction { format, encoding, extractor_version: Some(EXTRACTOR_VERSION) };
    let (layout, file) = (layout.to_bytes(), Some(file));
    Ok(LoadedDocument { warnings, pages, layout, file, extraction, file_digest, ..LoadedDocument::new(text, title)? })
}

impl From<ear_ingest::Error> for ApiError {
    fn from(error: ear_ingest::Error) -> Self {
        let code = match error.kind {
            ErrorKind::Unsupported => Code::UnsupportedDocument,
            ErrorKind::Damaged => Code::DamagedDocument,
            ErrorKind::Password => Code::PasswordRequired,
            ErrorKind::TooLarge => Code::TooLarge,
            ErrorKind::Cancelled | ErrorKind::Internal => Code::Internal,
        };
        Self::new(code, error.detail)
    }
}
