//! Documents and answers in a database. Every query names its owner, and is written in the SQL
//! that SQLite and PostgreSQL share.

mod answers;
mod documents;
mod paging;

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, bail};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AnyPool, ConnectOptions, Executor};

pub use paging::PageRequest;

/// Readers never wait for a writer, a commit survives a power cut, and deleted text is overwritten.
const SQLITE_SETTINGS: &str =
    "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;";

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
}

impl Store {
    /// Opens `url`, or else a file in `data_dir`, creating and migrating it as needed.
    pub async fn open(url: Option<&str>, data_dir: &Path) -> anyhow::Result<Self> {
        let sqlite = match url {
            // Each connection of a pool would have its own.
            Some(url) if url.contains(":memory:") || url.contains("mode=memory") => {
                bail!("--database-url must name a file, not memory")
            }
            Some(url) if url.starts_with("sqlite:") => SqliteConnectOptions::from_str(url).context("--database-url")?,
            Some(_) => bail!("--database-url must start with sqlite://; other databases are not supported"),
            None => {
                DirBuilder::new()
                    .recursive(true)
                    .mode(0o700)
                    .create(data_dir)
                    .with_context(|| format!("cannot create {}", data_dir.display()))?;
                SqliteConnectOptions::new().filename(data_dir.join("ear.sqlite"))
            }
        };
        let file = std::path::absolute(sqlite.get_filename())?;
        let url = sqlite.filename(&file).create_if_missing(true).to_url_lossy();
        Self::connect(url.as_str())
            .await
            .map_err(|error| anyhow::anyhow!("cannot open the database {}: {error}", file.display()))
    }

    async fn connect(url: &str) -> sqlx::Result<Self> {
        sqlx::any::install_default_drivers();
        let options = AnyConnectOptions::from_str(url)?.disable_statement_logging();
        // The pool would retry a damaged file until it timed out, and then name no cause.
        options.connect().await?.execute(SQLITE_SETTINGS).await?;
        let pool = AnyPoolOptions::new()
            .max_connections(8)
            .after_connect(|connection, _| Box::pin(async move { connection.execute(SQLITE_SETTINGS).await.map(drop) }))
            .connect_with(options)
            .await?;
        sqlx::migrate!("../migrations").run(&pool).await?;
        Ok(Self { pool })
    }

    pub async fn ping(&self) -> sqlx::Result<()> {
        self.pool.execute("SELECT 1 FROM documents LIMIT 1").await.map(drop)
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}

fn now() -> i64 {
    chrono::Utc::now().timestamp_millis()
}

fn damaged(error: impl Into<sqlx::error::BoxDynError>) -> sqlx::Error {
    sqlx::Error::Decode(error.into())
}

fn to_json(value: &impl serde::Serialize) -> sqlx::Result<String> {
    serde_json::to_string(value).map_err(|error| sqlx::Error::Encode(error.into()))
}
