//! The files of a user's folder that are meant as documents.

use std::io;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

/// What systems and editors leave in folders, besides the files that open with a dot or with `~$`.
const LITTER: [&str; 3] = ["Thumbs.db", "desktop.ini", "__MACOSX"];

/// A file's name within its folder, with its path or why it has none to read.
pub type ListedFile = (String, Result<PathBuf, String>);

/// At any depth, in order, and at least one. A command's own files are `left_out`.
pub fn files_in(folder: &Path, left_out: &[&Path]) -> io::Result<Vec<ListedFile>> {
    let refusal = |cause: String| io::Error::other(format!("{}{cause}", folder.display()));
    let root = folder.canonicalize().map_err(|error| refusal(format!(": {error}")))?;
    if !root.is_dir() {
        return Err(refusal(" is not a folder".into()));
    }
    let left_out: Vec<_> = left_out.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_litter = name.starts_with('.') || name.starts_with("~$") || LITTER.contains(&&*name);
        !is_litter && left_out.iter().all(|path| path != entry.path())
    };
    let name_of = |path: &Path| path.strip_prefix(&root).unwrap_or(path).to_string_lossy().into_owned();
    let file = |entry: walkdir::Result<DirEntry>| match entry {
        Ok(entry) if entry.file_type().is_dir() => None,
        Ok(entry) if entry.file_type().is_file() => Some((name_of(entry.path()), Ok(entry.into_path()))),
        // A link in a folder that someone sent could lead to any of this machine's files.
        Ok(entry) => Some((name_of(entry.path()), Err("it is a link or a device, and not a file".into()))),
        Err(error) => Some((name_of(error.path().unwrap_or(&root)), Err(error.to_string()))),
    };
    let entries = WalkDir::new(&root).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_wanted);
    let files: Vec<_> = entries.filter_map(file).collect();
    if files.is_empty() { Err(refusal(" holds no file".into())) } else { Ok(files) }
}
