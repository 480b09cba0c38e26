//! An empty database of either kind, which outlives the servers on it.

use std::path::{Path, PathBuf};
use std::process::Command;

use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tempfile::TempDir;

use super::{Server, Tiny, ear_server};

pub struct Database {
    pub url: String,
    /// The server's URL and the database's name, for PostgreSQL.
    postgres: Option<(String, String)>,
    folder: TempDir,
}

/// Runs each test, which takes a [`Database`], on both kinds.
macro_rules! on_both {
    ($($test:ident),+ $(,)?) => {
        mod sqlite {
            $(#[test]
            fn $test() {
                super::$test(crate::support::Database::sqlite());
            })+
        }
        mod postgres {
            $(#[test]
            #[ignore = "needs scripts/with-postgres.sh"]
            fn $test() {
                super::$test(crate::support::Database::postgres());
            })+
        }
    };
}
pub(crate) use on_both;

impl Database {
    pub fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        Self { url: format!("sqlite://{}/ear.sqlite", folder.path().display()), postgres: None, folder }
    }

    pub fn postgres() -> Self {
        let server = std::env::var("POSTGRES_URL").expect("scripts/with-postgres.sh sets POSTGRES_URL");
        let name = format!("test_{}", fastrand::u64(..));
        execute(&format!("{server}/postgres"), format!("CREATE DATABASE {name}"));
        Self { url: format!("{server}/{name}"), postgres: Some((server, name)), folder: TempDir::new().unwrap() }
    }

    /// Another empty one of the same kind.
    pub fn another(&self) -> Self {
        if self.is_postgres() { Self::postgres() } else { Self::sqlite() }
    }

    pub fn is_postgres(&self) -> bool {
        self.postgres.is_some()
    }

    /// Holds a SQLite database's files, and may hold others.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A replica with the tiny model.
    pub fn serve(&self, flags: &[&str]) -> Server {
        self.serve_model(Tiny::dense().name(), flags)
    }

    pub fn serve_model(&self, model: &str, flags: &[&str]) -> Server {
        Server::start(model, &[&["--database-url", &self.url], flags].concat())
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = ear_server();
        command.args(arguments).args(["--database-url", &self.url]);
        command
    }

    /// What `ear-server keys` prints.
    #[track_caller]
    pub fn keys(&self, arguments: &[&str]) -> String {
        let output = self.command(&[&["keys"], arguments].concat()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
    }

    pub fn execute(&self, sql: &str) {
        execute(&self.url, sql.to_owned());
    }

    /// `rows` is what follows `FROM`.
    pub fn count(&self, rows: &str) -> i64 {
        let sql = AssertSqlSafe(format!("SELECT COUNT(*) FROM {rows}"));
        self.connected(async |connection| sqlx::query_scalar(sql).fetch_one(connection).await.unwrap())
    }

    pub fn connected<T>(&self, work: impl AsyncFnOnce(&mut AnyConnection) -> T) -> T {
        connected(&if self.is_postgres() { self.url.clone() } else { format!("{}?mode=rwc", self.url) }, work)
    }

    /// A literal for the bytes that are `hexadecimal`.
    pub fn bytes(&self, hexadecimal: &str) -> String {
        if self.is_postgres() { format!("'\\x{hexadecimal}'") } else { format!("x'{hexadecimal}'") }
    }

    /// All that a SQLite database has on disk, or all rows of a PostgreSQL one, with its bytes in hexadecimal.
    pub fn dump(&self) -> String {
        if self.is_postgres() {
            let output = Command::new("pg_dump").arg(&self.url).output().unwrap();
            assert!(output.status.success());
            return String::from_utf8(output.stdout).unwrap();
        }
        let files = files_in(self.folder()).into_iter().filter_map(|file| std::fs::read(file).ok());
        String::from_utf8_lossy(&files.collect::<Vec<_>>().concat()).into_owned()
    }

    /// Makes it unreachable, or brings it back.
    pub fn set_reachable(&self, is_reachable: bool) {
        if let Some((server, name)) = &self.postgres {
            let admin = format!("{server}/postgres");
            execute(&admin, format!("ALTER DATABASE {name} ALLOW_CONNECTIONS {is_reachable}"));
            let connections = format!("pg_stat_activity WHERE datname = '{name}' AND NOT {is_reachable}");
            return execute(&admin, format!("SELECT pg_terminate_backend(pid, 60000) FROM {connections}"));
        }
        let (here, away) = (self.folder().join("ear.sqlite"), self.folder().join("away"));
        if is_reachable { std::fs::rename(away, here) } else { std::fs::rename(here, away) }.unwrap();
    }
}

/// None if there is no such folder.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

fn execute(url: &str, sql: String) {
    connected(url, async |connection| sqlx::raw_sql(AssertSqlSafe(sql)).execute(connection).await.unwrap());
}

fn connected<T>(url: &str, work: impl AsyncFnOnce(&mut AnyConnection) -> T) -> T {
    sqlx::any::install_default_drivers();
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let mut connection = AnyConnection::connect(url).await.unwrap();
        let result = work(&mut connection).await;
        connection.close().await.unwrap();
        result
    })
}
