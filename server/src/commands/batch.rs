//! `ear-server batch`: a folder and a file of questions give a file of results. Its work is stored in the data folder,
//! so that the same command goes on where it stopped, and later asks only what is new.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use ear_pipeline::Question;
use futures::TryStreamExt;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::folder::{Folder, Report};
use super::instance::{Instance, ShutdownSignals, block_on};
use super::logging;
use super::terminal::StatusLine;
use crate::cli::BatchOptions;
use crate::http::checklist;
use crate::http::results::{self, ResultFormat};
use crate::http::wire::{BatchQuestion, Checklist};
use crate::owner::{Caller, Owner};
use crate::service::background::job_worker;
use crate::service::records::{BatchRecord, BatchStatus};
use crate::service::selection::RequestedDocument;

const POLL: Duration = Duration::from_millis(500);

pub fn run(options: BatchOptions) -> anyhow::Result<()> {
    logging::init_quietly();
    let BatchOptions { folder: path, questions: file, out, service } = &options;
    let extension = out.extension().unwrap_or_default();
    let format = ResultFormat::ALL.into_iter().find(|format| extension.eq_ignore_ascii_case(format.extension()));
    let format = format.context("--out must end in .xlsx, .csv or .jsonl")?;
    let questions = read_questions(file).with_context(|| file.display().to_string())?;
    ensure!(out.canonicalize().ok() != file.canonicalize().ok(), "--out would overwrite the questions");
    // Not only after hours of work.
    draft_of(out)?;
    let folder = Folder::list(path, &[file, out, service.store.data_dir()])?;

    block_on(async {
        let instance = Instance::open(service).await?;
        eprintln!("The files and the answers are kept in the database {}.", instance.store.name);
        let work = async {
            instance.start(None).await?;
            let Report { ids, unread } =
                folder.store(&instance.services.collections, &collection_for(path)?, None).await?;
            ensure!(!ids.is_empty(), "no file could be read");
            let batch = ask(&instance, questions, ids).await?;
            let (done, total) = (batch.done, batch.total);

            let mut parts = results::render(format, instance.services.batches.results(Owner::local(), batch), unread);
            let mut draft = draft_of(out)?;
            while let Some(part) = parts.try_next().await? {
                draft.write_all(&part)?;
            }
            draft.persist(out)?;
            StatusLine.tell(&format!("{done} of {total} answers are in {}.", out.display()));
            if done < total {
                bail!("the batch was stopped; run the same command again to go on");
            }
            Ok(())
        };
        let outcome = work.await;
        instance.close().await;
        outcome
    })
}

fn read_questions(file: &Path) -> anyhow::Result<Vec<Question>> {
    let Checklist { questions, warnings } = checklist::read(&std::fs::read(file)?)?;
    warnings.iter().for_each(|warning| StatusLine.tell(&format!("warning: {}: {warning}", file.display())));
    Ok(BatchQuestion::check_all(questions)?)
}

/// Beside `out`, which it replaces once it is whole.
fn draft_of(out: &Path) -> anyhow::Result<NamedTempFile> {
    ensure!(!out.is_dir(), "{} is a folder", out.display());
    let folder = std::path::absolute(out)?.with_file_name("");
    NamedTempFile::new_in(folder).with_context(|| format!("{} cannot be written", out.display()))
}

/// The folder's name, and a mark of its path, so that no other folder's files are replaced.
fn collection_for(folder: &Path) -> anyhow::Result<String> {
    let path = folder.canonicalize()?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name: String = name.chars().filter(|c| !c.is_control()).take(100).collect();
    Ok(format!("{name} ({:.8x})", Sha256::digest(path.as_os_str().as_encoded_bytes())).trim().to_owned())
}

/// Returns the batch once it has ended, or a signal has cancelled it.
async fn ask(instance: &Instance, questions: Vec<Question>, ids: Vec<String>) -> anyhow::Result<BatchRecord> {
    let (batches, caller) = (&instance.services.batches, Caller::unlimited(Owner::local()));
    let mut signals = ShutdownSignals::new()?;
    let id = batches.create(&caller, questions, ids.into_iter().map(RequestedDocument::stored).collect()).await?.id;
    // A server's own jobs may wait in the same database, for another model.
    instance.shutdown.tasks.spawn(job_worker::run(
        batches.clone(),
        Some(id.clone()),
        instance.shutdown.closing.clone(),
    ));
    let mut shown = None;
    loop {
        let batch = batches.get(&caller.owner, &id).await?;
        if matches!(batch.status, BatchStatus::Completed | BatchStatus::Cancelled) {
            return Ok(batch);
        } else if shown.replace(batch.done) != Some(batch.done) {
            let left = batch.seconds_left.map(|seconds| format!(", about {} min left", seconds.div_ceil(60)));
            StatusLine.report(&format!("{} of {} answers{}", batch.done, batch.total, left.unwrap_or_default()));
        }
        if tokio::time::timeout(POLL, signals.next()).await.is_ok() {
            batches.cancel(&caller.owner, &id).await?;
        }
    }
}
