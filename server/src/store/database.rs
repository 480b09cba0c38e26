//! Documents, answers, jobs and keys in a database. Every query of users' data names its owner, and
//! is written in the SQL that SQLite and PostgreSQL share.

mod answers;
mod change;
mod documents;
mod errors;
mod jobs;
mod keys;
mod opening;
mod paging;
mod retention;
mod sqlite;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use sqlx::{AnyPool, Executor};

pub use jobs::{Claim, Ending, NewJob};
pub use keys::{Key, KeyLimits};
pub use paging::PageRequest;

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    /// None for PostgreSQL.
    file: Option<Arc<sqlite::File>>,
}

impl Store {
    pub async fn ping(&self) -> sqlx::Result<()> {
        self.promptly(self.pool.execute("SELECT 1 FROM documents LIMIT 1")).await.map(drop)
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }

    /// For the small query with which a request or a job finds out that the database is lost.
    async fn promptly<T>(&self, query: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
        self.file.as_deref().map_or(Ok(()), sqlite::File::check)?;
        let patience = self.pool.options().get_acquire_timeout() + Duration::from_secs(1);
        tokio::time::timeout(patience, query).await.unwrap_or(Err(sqlx::Error::PoolTimedOut))
    }

    /// Leases go by the database's clock, as replicas' own may differ.
    async fn clock(&self) -> sqlx::Result<i64> {
        const CLOCK: &str = "SELECT CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)";
        match self.file {
            Some(_) => Ok(now()),
            None => self.promptly(sqlx::query_scalar(CLOCK).fetch_one(&self.pool)).await,
        }
    }
}

fn now() -> i64 {
    chrono::Utc::now().timestamp_millis()
}

/// A user's id or cursor. PostgreSQL fails on U+0000, where it should find nothing.
fn sought(id: &str) -> Cow<'_, str> {
    if id.contains('\0') { id.replace('\0', "\u{FFFD}").into() } else { id.into() }
}

fn damaged(error: impl Into<sqlx::error::BoxDynError>) -> sqlx::Error {
    sqlx::Error::Decode(error.into())
}

fn to_json(value: &impl serde::Serialize) -> sqlx::Result<String> {
    serde_json::to_string(value).map_err(|error| sqlx::Error::Encode(error.into()))
}

/// serde's own message may quote users' text.
fn from_json<T: serde::de::DeserializeOwned>(what: &str, json: &str) -> sqlx::Result<T> {
    serde_json::from_str(json)
        .map_err(|error| damaged(format!("a stored {what} is damaged at column {}", error.column())))
}
