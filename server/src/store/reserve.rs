//! Disk space that is held back for deletions. SQLite writes what it overwrites to its log first, so on a full disk
//! nothing could be deleted.

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::fs::FallocateFlags;
use rustix::io::Errno;

/// For small writes: this, or a sixteenth of a smaller disk.
const BASE: u64 = 8 << 20;
/// A document's text, terms and vectors together, over its text.
const ROWS_PER_TEXT: u64 = 4;

/// An empty file's blocks. Only SQLite's one writer may change them.
pub struct Reserve {
    file: File,
    base: u64,
    /// In bytes.
    largest_text: AtomicU64,
}

impl Reserve {
    pub fn new(file: File) -> io::Result<Self> {
        let disk = rustix::fs::fstatvfs(&file)?;
        Ok(Self { file, base: BASE.min(disk.f_blocks * disk.f_frsize / 16), largest_text: 0.into() })
    }

    pub fn set_largest_text(&self, bytes: u64) {
        self.largest_text.store(bytes, Ordering::SeqCst);
    }

    /// Fails if the disk has no room for it.
    pub fn hold(&self) -> io::Result<()> {
        self.grow_to(self.size_for(0))
    }

    /// The same, and enough to delete a text of `bytes`.
    pub fn hold_for_text(&self, bytes: u64) -> io::Result<()> {
        self.try_size(self.size_for(bytes))?;
        self.largest_text.fetch_max(bytes, Ordering::SeqCst);
        Ok(())
    }

    /// Fails if the disk has no room for small writes beside it. Unlike the count of free blocks, this sees quotas.
    pub fn check_room(&self) -> io::Result<()> {
        self.try_size(self.size_for(0) + self.base)?;
        self.shrink_to(self.size_for(0))
    }

    pub fn release(&self) -> io::Result<()> {
        self.shrink_to(0)
    }

    fn size_for(&self, text_bytes: u64) -> u64 {
        self.base + ROWS_PER_TEXT * text_bytes.max(self.largest_text.load(Ordering::SeqCst))
    }

    /// A failure may leave a part of what was asked for, which would take the disk's last blocks.
    fn try_size(&self, size: u64) -> io::Result<()> {
        self.grow_to(size).inspect_err(|_| _ = self.shrink_to(self.size_for(0)))
    }

    fn grow_to(&self, size: u64) -> io::Result<()> {
        let held = self.file.metadata()?.len();
        if held >= size {
            return Ok(());
        }
        match rustix::fs::fallocate(&self.file, FallocateFlags::empty(), held, size - held) {
            Err(error @ (Errno::NOSPC | Errno::DQUOT)) => Err(error.into()),
            // Some file systems cannot set blocks aside.
            _ => Ok(()),
        }
    }

    fn shrink_to(&self, size: u64) -> io::Result<()> {
        if self.file.metadata()?.len() > size { self.file.set_len(size) } else { Ok(()) }
    }
}
