//! Documents' KV in files, so that it outlives the process. Any file may be lost at any time.
//!
//! A file is named by its key. It holds a line of JSON (`format`, `key`, `owner`, `documents`), the
//! KV as the backend writes it, and the CRC-32 of both. Its time of change is its last use.

use std::error::Error;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ear_model::{KvCache, LayerKv};
use serde_json::{Value, json};

use crate::Job;

const FORMAT: u32 = 1;
const WHOLE: &str = "kv";
const PARTIAL: &str = "partial";
const LONGEST_HEADER: u64 = 1 << 20;

pub struct Disk {
    folder: PathBuf,
    /// In bytes.
    limit: u64,
}

impl Disk {
    pub fn open(folder: &Path, limit: u64) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let disk = Self { folder: folder.to_owned(), limit };
        disk.files(PARTIAL).for_each(|file| _ = fs::remove_file(file));
        disk.make_room(0);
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
            let mut checked = Checked(reader, crc32fast::Hasher::new());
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

    /// Saves `kv` unless it is there already, and marks it as used. A failure costs only time, later.
    pub fn keep<K: LayerKv>(&self, key: &str, job: &Job, kv: &KvCache<K>) {
        let (whole, partial) = (self.path(key, WHOLE), self.path(key, PARTIAL));
        let bytes = ((kv.tokens() + super::memory::SLACK) * kv.bytes_per_token()) as u64;
        if File::open(&whole).and_then(|file| file.set_modified(SystemTime::now())).is_ok() || bytes > self.limit {
            return;
        }
        self.make_room(bytes);
        let write = || -> Result<(), Box<dyn Error>> {
            let header = json!({"format": FORMAT, "key": key, "owner": job.owner, "documents": job.documents});
            let mut checked = Checked(BufWriter::new(File::create(&partial)?), crc32fast::Hasher::new());
            writeln!(checked, "{header}")?;
            kv.write(&mut checked).map_err(ear_model::ModelError::from)?;
            checked.0.write_all(&checked.1.finalize().to_le_bytes())?;
            checked.0.into_inner()?.set_modified(SystemTime::now())?;
            Ok(fs::rename(&partial, &whole)?)
        };
        if let Err(error) = write() {
            tracing::warn!(%error, "a document's KV could not be saved");
            _ = fs::remove_file(partial);
        }
    }

    /// Also removes the files that other models made of it, and those that do not say whose they are.
    pub fn forget(&self, owner: &str, document: &str) {
        for file in self.files(WHOLE) {
            let header = File::open(&file).and_then(|file| read_header(&mut BufReader::new(file)));
            let is_other = |(_, header): (_, Value)| {
                header["documents"]
                    .as_array()
                    .is_some_and(|ids| header["owner"] != owner || !ids.contains(&document.into()))
            };
            if !header.is_ok_and(is_other) {
                _ = fs::remove_file(file);
            }
        }
    }

    fn make_room(&self, bytes: u64) {
        let described = |file: PathBuf| {
            let metadata = file.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), file))
        };
        let mut files: Vec<_> = self.files(WHOLE).filter_map(described).collect();
        files.sort_unstable();
        let mut used = bytes + files.iter().map(|(_, size, _)| size).sum::<u64>();
        for (_, size, file) in files {
            if used > self.limit && fs::remove_file(file).is_ok() {
                used -= size;
            }
        }
    }

    fn files(&self, extension: &str) -> impl Iterator<Item = PathBuf> {
        let all = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        all.filter(move |file| file.extension().is_some_and(|found| found == extension))
    }

    fn path(&self, key: &str, extension: &str) -> PathBuf {
        self.folder.join(key).with_extension(extension)
    }
}

fn read_header(reader: &mut impl BufRead) -> io::Result<(Vec<u8>, Value)> {
    let mut line = Vec::new();
    reader.take(LONGEST_HEADER).read_until(b'\n', &mut line)?;
    let header = serde_json::from_slice(&line)?;
    Ok((line, header))
}

/// Sums up what goes through it.
struct Checked<T>(T, crc32fast::Hasher);

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1.update(&buffer[..count]))
    }
}

impl<W: Write> Write for Checked<W> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.0.write(buffer).inspect(|&count| self.1.update(&buffer[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
