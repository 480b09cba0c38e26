//! The document files that records name, each read once and as the server would read it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::anyhow;
use ear_ingest::{Options, extract_in_child};

use super::encoding::with_unix_line_ends;
use crate::sample::SampleDocument;

/// With some that cannot be read, whose names must not pass for text either.
const EXTENSIONS: &str =
    "pdf docx html htm md txt doc rtf odt ods odp xlsx xls pptx epub eml mhtml mht png jpg jpeg tif tiff";
const LONGEST_NAME: usize = 255;

pub struct DocumentFiles {
    folder: PathBuf,
    texts: HashMap<PathBuf, Result<Arc<str>, String>>,
}

impl DocumentFiles {
    /// Names are relative to the file of `questions`.
    pub fn beside(questions: &Path) -> Self {
        Self { folder: questions.parent().unwrap_or(questions).to_owned(), texts: HashMap::new() }
    }

    /// Whether what stands for a document's text is a file's name instead.
    pub fn is_name(&self, text: &str) -> bool {
        let extension = Path::new(text).extension().unwrap_or_default();
        // A file that is missing is still meant, and must be named as missing.
        text.len() <= LONGEST_NAME
            && !text.contains('\n')
            && EXTENSIONS.split(' ').any(|known| extension.eq_ignore_ascii_case(known))
    }

    pub fn read(&mut self, name: &str) -> anyhow::Result<SampleDocument> {
        let path = self.path(name);
        let text = self.texts.entry(path.clone()).or_insert_with(|| text_of(&path).map_err(|error| error.to_string()));
        let text = text.clone().map_err(|cause| anyhow!("{}: {cause}", path.display()))?;
        Ok(SampleDocument { title: path.file_name().map(|name| name.to_string_lossy().into_owned()), text })
    }

    /// A sheet from Windows has its backslashes.
    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name.replace('\\', "/"))
    }
}

pub fn text_of(path: &Path) -> anyhow::Result<Arc<str>> {
    let document = extract_in_child(&std::fs::read(path)?, &Options::default(), &mut ())?;
    document.warnings.iter().for_each(|warning| eprintln!("warning: {}: {warning}", path.display()));
    Ok(with_unix_line_ends(document.text).trim().into())
}
