//! Puts a folder's files into a collection. One that cannot be read is listed, and does not stop the rest.

use std::path::Path;

use anyhow::{Context, ensure};
use ear_ingest::{ListedFile, files_in};
use futures::{StreamExt, stream};

use super::terminal::StatusLine;
use crate::error::{ApiError, Code};
use crate::http::wire::Outcome;
use crate::limits::MAX_FILE_BYTES;
use crate::owner::{Caller, Owner};
use crate::service::collections::Collections;
use crate::service::compute::cores;
use crate::service::files::FileDetails;
use crate::service::records::Metadata;

/// Any other failure would be every file's.
const OF_ONE_FILE: [Code; 6] = [
    Code::UnsupportedDocument,
    Code::DamagedDocument,
    Code::PasswordRequired,
    Code::TooLarge,
    Code::InvalidRequest,
    Code::Internal,
];

pub struct Folder {
    files: Vec<ListedFile>,
}

/// A file that the collection holds.
pub struct Filed {
    pub outcome: Outcome,
    pub id: String,
    pub warnings: Vec<String>,
}

#[derive(Default)]
pub struct Report {
    pub ids: Vec<String>,
    /// Each with the cause.
    pub unread: Vec<(String, String)>,
}

impl Folder {
    /// The command's own files are `left_out`.
    pub fn list(folder: &Path, left_out: &[&Path]) -> anyhow::Result<Self> {
        Ok(Self { files: files_in(folder, left_out)? })
    }

    /// `put` takes a file's name and bytes.
    pub async fn upload(self, put: impl AsyncFn(String, Vec<u8>) -> Result<Filed, ApiError>) -> anyhow::Result<Report> {
        let (total, mut report, mut outcomes) = (self.files.len(), Report::default(), Vec::new());
        let upload = async |(name, path): ListedFile| {
            let filed = match path.and_then(|path| read(&path).map_err(|error| error.to_string())) {
                Ok(bytes) => put(name.clone(), bytes).await,
                Err(cause) => Err(ApiError::invalid(cause)),
            };
            (name, filed)
        };
        let mut uploads = stream::iter(self.files).map(upload).buffered(cores()).enumerate();
        while let Some((done, (name, filed))) = uploads.next().await {
            match filed {
                Ok(Filed { outcome, id, warnings }) => {
                    let news = warnings.iter().filter(|_| outcome != Outcome::Unchanged);
                    news.for_each(|warning| StatusLine.tell(&format!("warning: {name}: {warning}")));
                    outcomes.push(outcome);
                    report.ids.push(id);
                }
                Err(error) if OF_ONE_FILE.contains(&error.code) => report.unread.push((name, error.detail)),
                Err(error) => return Err(error).context(format!("stopped at {name:?}, after {done} of {total} files")),
            }
            StatusLine.report(&format!("{} of {total} files", done + 1));
        }
        report.unread.iter().for_each(|(name, cause)| StatusLine.tell(&format!("not read: {name}: {cause}")));
        let [added, replaced, unchanged] = [Outcome::Added, Outcome::Replaced, Outcome::Unchanged]
            .map(|outcome| outcomes.iter().filter(|&&own| own == outcome).count());
        let unread = report.unread.len();
        StatusLine.tell(&format!("{added} added, {replaced} replaced, {unchanged} unchanged, {unread} not read"));
        Ok(report)
    }

    /// [`Self::upload`] with no server.
    pub async fn store(
        self,
        collections: &Collections,
        collection: &str,
        metadata: Option<Metadata>,
    ) -> anyhow::Result<Report> {
        let caller = Caller::unlimited(Owner::local());
        let put = async |name, bytes| {
            let file = (bytes, FileDetails { title: Some(name), ..FileDetails::default() });
            let (outcome, document) = collections.put_file(&caller, collection.into(), file, metadata.clone()).await?;
            Ok(Filed { outcome: outcome.into(), id: document.id, warnings: document.warnings })
        };
        self.upload(put).await
    }
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let bytes = path.metadata()?.len();
    ensure!(bytes <= MAX_FILE_BYTES as u64, "it has {bytes} bytes, and the limit is {MAX_FILE_BYTES}");
    Ok(std::fs::read(path)?)
}
