//! The state of a SQLite database's file, and the files beside it.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio::sync::Mutex;

use super::reserve::Reserve;

pub struct SqliteFile {
    path: PathBuf,
    inode: u64,
    /// Writers wait here, in order, and not on the pool's connections, which readers need.
    pub writer: Arc<Mutex<()>>,
    /// Whether the write-ahead log may hold text that was deleted, also before a kill.
    pub has_traces: AtomicBool,
    pub reserve: Reserve,
}

impl SqliteFile {
    /// Creates the file if it is missing, and keeps other users from it. SQLite gives new logs the file's own mode.
    /// Call it before connecting: closing a file drops the locks that this process has on it.
    pub fn at(path: PathBuf) -> io::Result<Self> {
        let inode = open_private(&path)?.metadata()?.ino();
        for file in ["", "-wal", "-shm", "-journal"].map(|ending| beside(&path, ending)) {
            let is_shared = file.metadata().is_ok_and(|metadata| metadata.mode() & 0o077 != 0);
            if is_shared && let Err(error) = fs::set_permissions(&file, Permissions::from_mode(0o600)) {
                tracing::warn!(%error, file = %file.display(), "the database cannot be made private");
            }
        }
        let reserve = Reserve::new(open_private(&beside(&path, "-reserve"))?)?;
        Ok(Self { path, inode, writer: Arc::default(), has_traces: true.into(), reserve })
    }

    /// The list of revoked keys, which outlives a restore of the database.
    pub fn revocations(&self) -> PathBuf {
        beside(&self.path, "-revoked")
    }

    /// SQLite would go on writing to a file that has no name any more, and all of that would be lost.
    pub fn check(&self) -> sqlx::Result<()> {
        match self.path.metadata() {
            Ok(found) if found.ino() == self.inode => Ok(()),
            _ => Err(io::Error::other("its file was removed or replaced while the server ran").into()),
        }
    }
}

/// For appending. If it is new, only its owner may read it.
pub fn open_private(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).mode(0o600).open(path)
}

fn beside(database: &Path, ending: &str) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(ending);
    name.into()
}
