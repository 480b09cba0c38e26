//! Connects to the database that the flags name, and migrates it.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::migrate::MigrateError;
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AnyConnection, AnyPool, ConnectOptions, Connection, Executor};

use super::database::Store;
use super::sqlite::allow_shrinking;
use super::sqlite_file::SqliteFile;

struct Pooling {
    settings: &'static str,
    connections: u32,
    patience: Duration,
}

const SQLITE: Pooling = Pooling {
    // Readers never wait for a writer, a commit survives a power cut, and deleted text is overwritten.
    settings: "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
               PRAGMA secure_delete = ON;",
    connections: 8,
    patience: Duration::from_secs(30),
};

const POSTGRES: Pooling = Pooling {
    // A replica that freezes inside a transaction must not keep an owner's lock.
    settings: "SET idle_in_transaction_session_timeout = '30s'",
    connections: 16,
    patience: Duration::from_secs(5),
};

/// What is done about a SQLite file that does not exist.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    Create,
    Refuse,
}

impl Store {
    /// Creates the tables of either database, as needed. With no `url`, the file is in `data_dir`.
    pub async fn open(url: Option<&str>, data_dir: &Path, missing: Missing) -> anyhow::Result<Self> {
        sqlx::any::install_default_drivers();
        match url {
            Some(url) if url.starts_with("postgres:") || url.starts_with("postgresql:") => {
                Self::open_postgres(url).await
            }
            // Each connection of a pool would have its own.
            Some(url) if url.contains(":memory:") || url.contains("mode=memory") => {
                bail!("--database-url must name a file, not memory")
            }
            Some(url) if url.starts_with("sqlite:") => {
                Self::open_sqlite(SqliteConnectOptions::from_str(url).context("--database-url")?, missing).await
            }
            Some(_) => bail!("--database-url must start with sqlite:// or postgres://"),
            None => {
                if missing == Missing::Create {
                    create_private(data_dir)?;
                }
                Self::open_sqlite(SqliteConnectOptions::new().filename(data_dir.join("ear.sqlite")), missing).await
            }
        }
    }

    async fn open_sqlite(options: SqliteConnectOptions, missing: Missing) -> anyhow::Result<Self> {
        let path = std::path::absolute(options.get_filename())?;
        // The pool must not put an empty file in the place of a lost one.
        let url = options.filename(&path).create_if_missing(false).to_url_lossy();
        let open = async {
            ensure!(
                missing == Missing::Create || path.exists(),
                "it does not exist; give the server's --data-dir or --database-url"
            );
            let file = SqliteFile::at(path.clone())?;
            // Even to open it takes some room.
            file.reserve.release()?;
            let mut first = connect(url.as_str(), &SQLITE).await?;
            // SQLite has no lock for migrations, so a process that starts beside another may lose a race.
            if migrate(&mut first).await.is_err() {
                tokio::time::sleep(Duration::from_secs(1)).await;
                migrate(&mut first).await?;
            }
            if let Err(error) = allow_shrinking(&mut first).await {
                tracing::warn!(%error, "the database's file will not shrink when documents are deleted");
            }
            let pool = pool(url.as_str(), &SQLITE).await?;
            first.close().await?;
            let store = Self { pool, file: Some(Arc::new(file)), name: path.display().to_string().into() };
            store.notice_restore().await?;
            // It also takes the reserve back.
            _ = store.erase_traces().await;
            anyhow::Ok(store)
        };
        open.await.map_err(|error| anyhow!("cannot open the database {}: {error}", path.display()))
    }

    async fn open_postgres(url: &str) -> anyhow::Result<Self> {
        let named = PgConnectOptions::from_str(url).map_err(|error| anyhow!("--database-url: {error}"))?;
        // The URL may hold a password.
        let (database, host, port) =
            (named.get_database().unwrap_or(named.get_username()), named.get_host(), named.get_port());
        let name = format!("{database} at {host} port {port}");
        let open = async {
            let first = tokio::time::timeout(POSTGRES.patience * 4, connect(url, &POSTGRES));
            let mut first = first.await.context("it does not answer")??;
            let encoding: String = sqlx::query_scalar("SHOW server_encoding").fetch_one(&mut first).await?;
            ensure!(encoding == "UTF8", "its encoding is {encoding}, and must be UTF8");
            migrate(&mut first).await?;
            first.close().await?;
            let store = Self { pool: pool(url, &POSTGRES).await?, file: None, name: name.as_str().into() };
            store.notice_restore().await?;
            Ok(store)
        };
        open.await.map_err(|error| anyhow!("cannot open the database {name}: {error}"))
    }
}

fn create_private(folder: &Path) -> anyhow::Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.with_context(|| format!("cannot create {}", folder.display()))
}

/// Not from the pool, which would try again until it timed out, and then name no cause.
async fn connect(url: &str, pooling: &Pooling) -> sqlx::Result<AnyConnection> {
    let mut connection = AnyConnectOptions::from_str(url)?.disable_statement_logging().connect().await?;
    connection.execute(pooling.settings).await?;
    Ok(connection)
}

async fn migrate(connection: &mut AnyConnection) -> anyhow::Result<()> {
    match sqlx::migrate!("../migrations").run(connection).await {
        Err(MigrateError::VersionMissing(version)) => {
            bail!("its schema {version} is from a newer version of the server")
        }
        outcome => Ok(outcome?),
    }
}

async fn pool(url: &str, pooling: &Pooling) -> sqlx::Result<AnyPool> {
    let settings = pooling.settings;
    AnyPoolOptions::new()
        .max_connections(pooling.connections)
        .acquire_timeout(pooling.patience)
        .after_connect(move |connection, _| Box::pin(async move { connection.execute(settings).await.map(drop) }))
        .connect_with(AnyConnectOptions::from_str(url)?.disable_statement_logging())
        .await
}
