//! A restored backup must not let in a key that was revoked after it was made.
//!
//! Beside a SQLite database is a list of its revoked keys' hashes, and its backups know where. A restored database
//! that cannot read its original's list, as one of PostgreSQL never can, suspends all of its keys.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sqlx::AnyConnection;

use super::columns::now;
use super::database::Store;
use super::sqlite_file::open_private;

/// The places of a SQLite database, which may be moved freely.
const IN_USE: &str = "in use";
const BACKUP: &str = "backup";
/// A restore makes the tables anew, and so gives them other ids, unless it is on another cluster.
const POSTGRES_PLACE: &str = "SELECT system_identifier || '/' || 'api_keys'::regclass::oid || '/' || \
                              (SELECT oid FROM pg_database WHERE datname = current_database()) FROM pg_control_system()";

pub(super) async fn mark_as_backup(copy: &mut AnyConnection, revocations: &Path) -> sqlx::Result<()> {
    let mark = sqlx::query("UPDATE database_identity SET place = $1, revocations = $2").bind(BACKUP);
    mark.bind(&*revocations.to_string_lossy()).execute(copy).await.map(drop)
}

impl Store {
    /// Before any key is looked up. It writes nothing unless the database is new or restored.
    pub(super) async fn notice_restore(&self) -> sqlx::Result<()> {
        const NAME: &str =
            "INSERT INTO database_identity (only_row, id, place) VALUES (1, $1, $2) ON CONFLICT DO NOTHING";
        const SUSPEND: &str = "UPDATE api_keys SET is_suspended = 1 WHERE revoked_at IS NULL";
        let here: String = match self.file {
            Some(_) => IN_USE.into(),
            None => sqlx::query_scalar(POSTGRES_PLACE).fetch_one(&self.pool).await?,
        };
        match self.identity().await? {
            None => _ = sqlx::query(NAME).bind(uuid::Uuid::new_v4().to_string()).bind(here).execute(&self.pool).await?,
            Some(identity) if identity.place != here => {
                let is_known = self.lists(&identity).iter().any(|list| lines_of(list).contains(&identity.id));
                // First, so that a kill in between leaves it to be noticed again.
                self.exchange_revocations().await?;
                let mut transaction = self.pool.begin().await?;
                if !is_known {
                    sqlx::query(SUSPEND).execute(&mut *transaction).await?;
                }
                sqlx::query("UPDATE database_identity SET place = $1").bind(here).execute(&mut *transaction).await?;
                transaction.commit().await?;
            }
            Some(_) => {}
        }
        self.exchange_revocations().await
    }

    /// Revokes what the lists hold, and adds to them what they lack.
    pub(super) async fn exchange_revocations(&self) -> sqlx::Result<()> {
        const KEYS: &str = "SELECT hash, revoked_at FROM api_keys";
        let Some(identity) = self.identity().await? else { return Ok(()) };
        let lists = self.lists(&identity);
        let mut lines: BTreeSet<String> = lists.iter().flat_map(|list| lines_of(list)).collect();
        for (hash, revoked_at) in sqlx::query_as::<_, (String, Option<i64>)>(KEYS).fetch_all(&self.pool).await? {
            if revoked_at.is_some() {
                lines.insert(hash);
            } else if lines.contains(&hash) {
                let revoke = sqlx::query("UPDATE api_keys SET revoked_at = $2 WHERE hash = $1");
                revoke.bind(hash).bind(now()).execute(&self.pool).await?;
            }
        }
        // A list vouches for the database whose id it holds, which a backup may not claim before it is checked.
        lines.extend((identity.place == IN_USE).then_some(identity.id));
        Ok(lists.iter().try_for_each(|list| complete(list, &lines))?)
    }

    async fn identity(&self) -> sqlx::Result<Option<Identity>> {
        let row = sqlx::query_as("SELECT id, place, revocations FROM database_identity").fetch_optional(&self.pool);
        Ok(row.await?.map(|(id, place, revocations)| Identity { id, place, revocations }))
    }

    /// Its own list and, while that is there, its original's, which other backups of that will look for.
    fn lists(&self, identity: &Identity) -> Vec<PathBuf> {
        let original = identity.revocations.iter().map(PathBuf::from);
        let original = original.filter(|list| lines_of(list).contains(&identity.id));
        self.file.iter().map(|file| file.revocations()).chain(original).collect()
    }
}

struct Identity {
    id: String,
    place: String,
    revocations: Option<String>,
}

fn lines_of(list: &Path) -> BTreeSet<String> {
    std::fs::read_to_string(list).unwrap_or_default().split_whitespace().map(String::from).collect()
}

fn complete(list: &Path, lines: &BTreeSet<String>) -> io::Result<()> {
    let missing = Vec::from_iter(lines - &lines_of(list));
    if missing.is_empty() {
        return Ok(());
    }
    // The first line break ends a line that a crash cut short.
    let append = || {
        let mut file = open_private(list)?;
        file.write_all(format!("\n{}\n", missing.join("\n")).as_bytes())?;
        file.sync_all()
    };
    append().map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", list.display())))
}
