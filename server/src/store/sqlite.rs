//! What only a SQLite file needs.

use std::path::Path;
use std::sync::atomic::Ordering;

use anyhow::{Context, ensure};
use sqlx::{Connection, Executor};

use super::database::Store;

impl Store {
    /// After a deletion. If this fails, [`Self::erase_traces`] is to be called later.
    pub(super) async fn erase_deleted(&self) {
        self.file.iter().for_each(|file| file.has_traces.store(true, Ordering::SeqCst));
        _ = self.erase_traces().await;
    }

    /// Empties the write-ahead log, where deleted text stays although the database's own is overwritten.
    pub async fn erase_traces(&self) -> sqlx::Result<()> {
        let Some(file) = self.file.as_ref().filter(|file| file.has_traces.load(Ordering::SeqCst)) else {
            return Ok(());
        };
        let _writer = file.writer.lock().await;
        // Writers wait meanwhile, so a long reader, such as a backup, is not waited for. That spoils the connection.
        let mut connection = self.pool.acquire().await?.detach();
        connection.execute("PRAGMA busy_timeout = 1000").await?;
        let is_busy: i64 = sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(&mut connection).await?;
        file.has_traces.store(is_busy != 0, Ordering::SeqCst);
        connection.close().await
    }

    /// Writes a consistent copy, while servers run. It gets its name only once it is whole.
    pub async fn back_up(&self, to: &Path) -> anyhow::Result<()> {
        ensure!(self.file.is_some(), "a PostgreSQL database is backed up with pg_dump");
        ensure!(!to.exists(), "{} exists already", to.display());
        let to = std::path::absolute(to)?;
        let folder = to.parent().context("the copy needs a file name")?;
        let copy =
            tempfile::NamedTempFile::new_in(folder).with_context(|| format!("cannot write to {}", folder.display()))?;
        let name = copy.path().to_str().context("the copy's path is not UTF-8")?;
        sqlx::query("VACUUM INTO $1").bind(name).execute(&self.pool).await?;
        copy.as_file().sync_all()?;
        copy.persist_noclobber(&to)?;
        Ok(std::fs::File::open(folder)?.sync_all()?)
    }
}
