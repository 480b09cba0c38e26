//! Documents' KV in files, so that it outlives the process. Any file may be lost at any time.
//!
//! A file is named by its key. It holds a line of JSON (`format`, `key`, `owner`, `documents`), the
//! KV as the backend writes it, and the CRC-32 of both. Its time of change is its last use.
//!
//! Several processes may share the folder: a file appears whole or not at all.

use std::collections::BTreeSet;
use std::error::Error;
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use ear_model::{KvCache, LayerKv};
use serde_json::{Value, json};

use super::disk_usage::DiskUsage;
use crate::{GenerationRequest, lock};

const FORMAT: u32 = 1;
const WHOLE: &str = "kv";
const PARTIAL: &str = "partial";
const LONGEST_HEADER: u64 = 1 << 20;

pub struct Disk {
    folder: PathBuf,
    /// In bytes.
    limit: u64,
    usage: Mutex<DiskUsage>,
    /// The keys that this process is saving.
    begun: Mutex<BTreeSet<String>>,
}

/// A file with its header, but no KV yet.
pub struct PartialFile {
    claim: Claim,
    writer: Crc32Io<BufWriter<File>>,
}

/// Keeps others from saving a key. Its end removes what was left unfinished.
struct Claim {
    disk: Arc<Disk>,
    key: String,
    path: PathBuf,
}

impl Disk {
    pub fn open(folder: &Path, limit: u64) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        if let Err(error) = fs::set_permissions(folder, Permissions::from_mode(0o700)) {
            tracing::warn!(%error, "the folder of saved KV cannot be made private");
        }
        let disk = Self { folder: folder.to_owned(), limit, usage: Mutex::default(), begun: Mutex::default() };
        disk.tidy();
        Ok(disk)
    }

    /// A file that is damaged, or of another format, is removed.
    pub fn load<K: LayerKv>(&self, key: &str, empty: KvCache<K>, tokens: usize) -> Option<KvCache<K>> {
        let file = File::open(self.path(key, WHOLE)).ok()?;
        let read = || -> Result<_, Box<dyn Error>> {
            let mut reader = BufReader::new(&file);
            let (line, header) = read_header(&mut reader)?;
            if header["format"] != FORMAT || header["key"] != key {
                return Err("it is of another format or prompt".into());
            }
            let mut checked = Crc32Io(reader, crc32fast::Hasher::new());
            checked.1.update(&line);
            let kv = empty.read(&mut checked, tokens).map_err(ear_model::ModelError::from)?;
            let mut rest = Vec::new();
            checked.0.take(5).read_to_end(&mut rest)?;
            if rest == checked.1.finalize().to_le_bytes() { Ok(kv) } else { Err("its checksum is wrong".into()) }
        };
        let outcome = read();
        if let Err(error) = &outcome {
            tracing::warn!(%error, "a saved KV is dropped, and its document is read again");
            _ = fs::remove_file(self.path(key, WHOLE));
        }
        outcome.ok()
    }

    /// Marks the key's file as used, or begins it so that `forget` finds it. A failure costs only time, later.
    pub fn begin<K: LayerKv>(
        self: &Arc<Self>,
        key: String,
        generation: &GenerationRequest,
        kv: &KvCache<K>,
    ) -> Option<PartialFile> {
        let bytes = ((kv.tokens() + super::kv_pool::SLACK) * kv.bytes_per_token() + kv.state_bytes()) as u64;
        if !lock(&self.begun).insert(key.clone()) {
            return None;
        }
        // Containers have the same process ids, so the name is drawn, from the system's randomness.
        let path = self.path(&format!("{key}-{:016x}", RandomState::new().hash_one(&key)), PARTIAL);
        let claim = Claim { disk: self.clone(), key, path };
        if File::open(self.path(&claim.key, WHOLE)).and_then(|file| file.set_modified(SystemTime::now())).is_ok()
            || !self.change(|usage| usage.make_room(&self.folder, bytes, self.limit))
        {
            return None;
        }
        let begin = || -> io::Result<_> {
            let GenerationRequest { owner, documents, .. } = generation;
            let header = json!({"format": FORMAT, "key": claim.key, "owner": owner, "documents": documents});
            let file = self.change(|_| File::options().write(true).create_new(true).mode(0o600).open(&claim.path))?;
            // Where files cannot be locked, another process may remove this one, which costs only time.
            _ = file.lock();
            let mut writer = Crc32Io(BufWriter::new(file), crc32fast::Hasher::new());
            writeln!(writer, "{header}")?;
            writer.flush().map(|()| writer)
        };
        let writer = begin().inspect_err(|error| warn_of_unsaved(error)).ok()?;
        Some(PartialFile { claim, writer })
    }

    /// Also removes the files that other models made of it, and those that do not say whose they are.
    pub fn forget(&self, owner: &str, document: &str) {
        // In this order, a file that is renamed meanwhile is not missed.
        for extension in [PARTIAL, WHOLE] {
            for file in self.files(extension) {
                let is_other = |(of, ids): (String, Vec<String>)| of != owner || !ids.iter().any(|id| id == document);
                if !origin(&file).is_some_and(is_other) {
                    _ = fs::remove_file(file);
                }
            }
        }
    }

    /// Returns whether there was any file to remove.
    pub fn clear(&self) -> bool {
        self.change(|usage| usage.shrink_to(0))
    }

    /// Each with its owner, whichever process or model saved it. It also makes way for what has grown on the disk.
    pub fn documents(&self) -> Vec<(String, String)> {
        self.tidy();
        let origins = self.files(WHOLE).filter_map(|file| origin(&file));
        origins.flat_map(|(owner, ids)| ids.into_iter().map(move |id| (owner.clone(), id))).collect()
    }

    /// A partial file is locked for as long as its writer lives.
    fn remove_leftovers(&self) {
        let is_in_use = |file: File| matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        for file in self.files(PARTIAL) {
            if !File::options().write(true).open(&file).is_ok_and(is_in_use) {
                _ = fs::remove_file(file);
            }
        }
    }

    /// Does not trust the folder's time of change, which is too coarse to show every change.
    fn tidy(&self) {
        *lock(&self.usage) = DiskUsage::default();
        self.change(|usage| usage.make_room(&self.folder, 0, self.limit));
    }

    /// Runs `work`, which may add files or remove them, with the folder's present usage.
    fn change<T>(&self, work: impl FnOnce(&mut DiskUsage) -> T) -> T {
        let mut usage = lock(&self.usage);
        if !usage.is_current(&self.folder) {
            self.remove_leftovers();
            *usage = DiskUsage::of(&self.folder, self.files(WHOLE), self.files(PARTIAL));
        }
        let outcome = work(&mut usage);
        usage.note_change(&self.folder);
        outcome
    }

    fn files(&self, extension: &str) -> impl Iterator<Item = PathBuf> {
        let all = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        all.filter(move |file| file.extension().is_some_and(|found| found == extension))
    }

    fn path(&self, key: &str, extension: &str) -> PathBuf {
        self.folder.join(key).with_extension(extension)
    }
}

impl PartialFile {
    pub fn finish<K: LayerKv>(self, kv: &KvCache<K>) {
        let (Claim { disk, key, path }, mut writer) = (&self.claim, self.writer);
        let finish = || -> Result<(), Box<dyn Error>> {
            kv.write(&mut writer).map_err(ear_model::ModelError::from)?;
            writer.0.write_all(&writer.1.finalize().to_le_bytes())?;
            writer.0.flush()?;
            writer.0.get_ref().set_modified(SystemTime::now())?;
            let whole = disk.path(key, WHOLE);
            Ok(disk.change(|usage| fs::rename(path, &whole).map(|()| usage.add(whole)))?)
        };
        _ = finish().inspect_err(|error| warn_of_unsaved(&**error));
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
        lock(&self.disk.begun).remove(&self.key);
    }
}

fn warn_of_unsaved(error: &dyn Error) {
    tracing::warn!(%error, "a document's KV could not be saved");
}

/// A file's owner and documents.
fn origin(file: &Path) -> Option<(String, Vec<String>)> {
    let (_, mut header) = read_header(&mut BufReader::new(File::open(file).ok()?)).ok()?;
    serde_json::from_value(json!([header.get_mut("owner")?.take(), header.get_mut("documents")?.take()])).ok()
}

fn read_header(reader: &mut impl BufRead) -> io::Result<(Vec<u8>, Value)> {
    let mut line = Vec::new();
    reader.take(LONGEST_HEADER).read_until(b'\n', &mut line)?;
    let header = serde_json::from_slice(&line)?;
    Ok((line, header))
}

/// Sums up what goes through it.
struct Crc32Io<T>(T, crc32fast::Hasher);

impl<R: Read> Read for Crc32Io<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1.update(&buffer[..count]))
    }
}

impl<W: Write> Write for Crc32Io<W> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.0.write(buffer).inspect(|&count| self.1.update(&buffer[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
