//! The pool of connections, and the database's clock.

use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use sqlx::any::AnyRow;
use sqlx::{AnyPool, AssertSqlSafe, Executor};

use super::columns::{now, sought};
use super::sqlite_file::SqliteFile;

#[derive(Clone)]
pub struct Store {
    pub(super) pool: AnyPool,
    /// None for PostgreSQL.
    pub(super) file: Option<Arc<SqliteFile>>,
    /// For people: a file's path, or a name and a host. It holds no password.
    pub name: Arc<str>,
}

/// Ids in one query. SQLite takes time by the square of their number to bind them.
const IDS_A_QUERY: usize = 250;

impl Store {
    pub fn is_sqlite(&self) -> bool {
        self.file.is_some()
    }

    pub async fn ping(&self) -> sqlx::Result<()> {
        self.promptly(self.pool.execute("SELECT 1 FROM documents LIMIT 1")).await.map(drop)
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }

    /// For the small query with which a request or a job finds out that the database is lost.
    pub(super) async fn promptly<T>(&self, query: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
        self.file.as_deref().map_or(Ok(()), SqliteFile::check)?;
        let patience = self.pool.options().get_acquire_timeout() + Duration::from_secs(1);
        tokio::time::timeout(patience, query).await.unwrap_or(Err(sqlx::Error::PoolTimedOut))
    }

    /// The rows of `sql`, which takes the `leading` values and ends in `IN`, for all of `ids`.
    pub(super) async fn fetch_each<T>(
        &self,
        sql: &'static str,
        leading: &[&str],
        ids: &[&str],
        item: fn(&AnyRow) -> sqlx::Result<T>,
    ) -> sqlx::Result<Vec<T>> {
        let mut items = Vec::new();
        for ids in ids.chunks(IDS_A_QUERY) {
            let places: Vec<_> = (1..=ids.len()).map(|number| format!("${}", leading.len() + number)).collect();
            let query = sqlx::query(AssertSqlSafe(format!("{sql} ({})", places.join(","))));
            let query = leading.iter().chain(ids).fold(query, |query, value| query.bind(&*sought(value)));
            // One by one, so that the texts are not all in memory twice.
            let mut rows = query.fetch(&self.pool);
            while let Some(row) = rows.try_next().await? {
                items.push(item(&row)?);
            }
        }
        Ok(items)
    }

    /// Leases go by the database's clock, as replicas' own may differ.
    pub(super) async fn clock(&self) -> sqlx::Result<i64> {
        const CLOCK: &str = "SELECT CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)";
        match self.file {
            Some(_) => Ok(now()),
            None => self.promptly(sqlx::query_scalar(CLOCK).fetch_one(&self.pool)).await,
        }
    }
}
