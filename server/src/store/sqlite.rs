//! What only a SQLite file needs.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, ensure};
use sqlx::{Connection, Executor};
use tokio::sync::Mutex;

use super::Store;

pub struct File {
    path: PathBuf,
    inode: u64,
    /// Writers wait here, in order, and not on the pool's connections, which readers need.
    pub writer: Arc<Mutex<()>>,
    /// Whether the write-ahead log may hold text that was deleted, also before a kill.
    has_traces: AtomicBool,
}

impl File {
    pub fn at(path: PathBuf) -> io::Result<Self> {
        Ok(Self { inode: path.metadata()?.ino(), path, writer: Arc::default(), has_traces: true.into() })
    }

    /// SQLite would go on writing to a file that has no name any more, and all of that would be lost.
    pub fn check(&self) -> sqlx::Result<()> {
        match self.path.metadata() {
            Ok(found) if found.ino() == self.inode => Ok(()),
            _ => Err(io::Error::other("its file was removed or replaced while the server ran").into()),
        }
    }
}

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
