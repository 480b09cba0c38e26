//! The state of a SQLite database's file.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio::sync::Mutex;

pub struct SqliteFile {
    path: PathBuf,
    inode: u64,
    /// Writers wait here, in order, and not on the pool's connections, which readers need.
    pub writer: Arc<Mutex<()>>,
    /// Whether the write-ahead log may hold text that was deleted, also before a kill.
    pub has_traces: AtomicBool,
}

impl SqliteFile {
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
