//! How much the files of saved KV take, and which of them go first.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// What is left free for users' data: this, or a quarter of a smaller disk.
const MARGIN: u64 = 1 << 30;

/// The folder as it was last seen. It is listed again only when someone else has changed it, so that saving a file
/// costs the same however many there are.
#[derive(Default)]
pub struct DiskUsage {
    /// The sizes of whole files, the least recently used first.
    files: BTreeMap<(SystemTime, PathBuf), u64>,
    /// Theirs, and those of files that are being written.
    bytes: u64,
    /// When the folder had last changed.
    seen: Option<SystemTime>,
}

impl DiskUsage {
    pub fn of(folder: &Path, whole: impl Iterator<Item = PathBuf>, partial: impl Iterator<Item = PathBuf>) -> Self {
        let mut usage = Self { seen: changed_at(folder), ..Self::default() };
        usage.bytes = partial.filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum();
        whole.for_each(|file| usage.add(file));
        usage
    }

    pub fn is_current(&self, folder: &Path) -> bool {
        self.seen == changed_at(folder)
    }

    /// To be called after each change of our own.
    pub fn note_change(&mut self, folder: &Path) {
        self.seen = changed_at(folder);
    }

    pub fn add(&mut self, file: PathBuf) {
        if let Ok((Ok(used_at), size)) = file.metadata().map(|metadata| (metadata.modified(), metadata.len())) {
            self.bytes += size;
            self.files.insert((used_at, file), size);
        }
    }

    /// Removes files until `bytes` more are within `limit` and leave the margin free. If they never would, it
    /// returns false and only restores the margin.
    pub fn make_room(&mut self, folder: &Path, bytes: u64, limit: u64) -> bool {
        let disk = rustix::fs::statvfs(folder).ok().filter(|disk| disk.f_blocks > 0);
        let room = disk.map_or(u64::MAX, |disk| {
            let margin = MARGIN.min(disk.f_blocks * disk.f_frsize / 4);
            (self.bytes + disk.f_bavail * disk.f_frsize).saturating_sub(margin)
        });
        let limit = limit.min(room);
        let most = limit.checked_sub(bytes);
        self.shrink_to(most.unwrap_or(limit));
        most.is_some_and(|most| self.bytes <= most)
    }

    /// Returns whether any file went.
    pub fn shrink_to(&mut self, most: u64) -> bool {
        let before = self.bytes;
        while self.bytes > most
            && let Some(((used_at, file), size)) = self.files.pop_first()
        {
            self.bytes -= size;
            if changed_at(&file).is_some_and(|now| now > used_at) {
                self.add(file);
            } else {
                _ = fs::remove_file(file);
            }
        }
        self.bytes < before
    }
}

fn changed_at(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}
