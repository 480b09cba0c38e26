//! What only a SQLite file needs.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, ensure};
use sqlx::any::AnyConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AnyConnection, ConnectOptions, Connection, Executor};

use super::database::Store;
use super::restores::mark_as_backup;
use super::sqlite_file::SqliteFile;

/// Makes a database one whose file can shrink. That rewrites one from before, which takes room, so it may fail, and
/// is then tried at the next start.
pub(super) async fn allow_shrinking(connection: &mut AnyConnection) -> sqlx::Result<()> {
    const INCREMENTAL: i64 = 2;
    if sqlx::query_scalar::<_, i64>("PRAGMA auto_vacuum").fetch_one(&mut *connection).await? != INCREMENTAL {
        connection.execute("PRAGMA auto_vacuum = INCREMENTAL; VACUUM").await?;
    }
    Ok(())
}

/// Returns whether a reader kept it from that.
async fn empty_log(connection: &mut AnyConnection) -> sqlx::Result<bool> {
    Ok(sqlx::query_scalar::<_, i64>("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(connection).await? != 0)
}

impl Store {
    /// Fails if a SQLite file's disk has no room for more. PostgreSQL does not tell.
    pub async fn check_disk(&self) -> sqlx::Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        // A writer at work finds out for itself.
        let Ok(_writer) = tokio::time::timeout(Duration::from_secs(1), file.writer.lock()).await else { return Ok(()) };
        if file.reserve.check_room().is_err() {
            // A write that failed leaves its part of the log behind.
            self.compact(file).await?;
            file.reserve.check_room()?;
        }
        Ok(())
    }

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
        self.compact(file).await
    }

    /// Empties the log, gives the free pages back to the disk, and fits the reserve to what is left.
    async fn compact(&self, file: &SqliteFile) -> sqlx::Result<()> {
        const LARGEST: &str = "SELECT COALESCE(MAX(bytes + source_bytes / 2), 0) FROM documents";
        // Writers wait meanwhile, so a long reader, such as a backup, is not waited for. That spoils the connection.
        let mut connection = self.pool.acquire().await?.detach();
        connection.execute("PRAGMA busy_timeout = 1000").await?;
        let largest: i64 = sqlx::query_scalar(LARGEST).fetch_one(&mut connection).await?;
        file.reserve.release()?;
        let shrink = async {
            if empty_log(&mut connection).await? {
                return Ok(true);
            }
            connection.execute("PRAGMA incremental_vacuum").await?;
            empty_log(&mut connection).await
        };
        let is_busy = shrink.await;
        file.reserve.set_largest_text(largest as u64);
        // The next write says so, if there is no room for it.
        _ = file.reserve.hold();
        file.has_traces.fetch_and(is_busy?, Ordering::SeqCst);
        connection.close().await
    }

    /// Writes a consistent copy, while servers run. It gets its name only once it is whole.
    pub async fn back_up(&self, to: &Path) -> anyhow::Result<()> {
        let file = self.file.as_ref().context("a PostgreSQL database is backed up with pg_dump")?;
        ensure!(!to.exists(), "{} exists already", to.display());
        let to = std::path::absolute(to)?;
        let folder = to.parent().context("the copy needs a file name")?;
        let copy =
            tempfile::NamedTempFile::new_in(folder).with_context(|| format!("cannot write to {}", folder.display()))?;
        let name = copy.path().to_str().context("the copy's path is not UTF-8")?;
        sqlx::query("VACUUM INTO $1").bind(name).execute(&self.pool).await?;
        let url = SqliteConnectOptions::new().filename(name).to_url_lossy();
        let mut connection = AnyConnectOptions::from_url(&url)?.connect().await?;
        mark_as_backup(&mut connection, &file.revocations()).await?;
        connection.close().await?;
        copy.as_file().sync_all()?;
        copy.persist_noclobber(&to)?;
        Ok(std::fs::File::open(folder)?.sync_all()?)
    }
}
