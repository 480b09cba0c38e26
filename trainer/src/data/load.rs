//! From a file or a set's name to samples, with every bad record named and counted.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};

use super::formats::{self, Format, PairedDocuments};
use super::{FieldNames, files, sets};
use crate::sample::Sample;

const EXTENSIONS: [&str; 5] = ["json", "jsonl", "csv", "parquet", formats::QUESTIONS];

#[derive(Debug, Default)]
pub struct Loaded {
    /// Never empty.
    pub samples: Vec<Sample>,
    /// Bad records, each of which was named on standard error.
    pub skipped: usize,
}

/// Reads a file, or else the set of that name, which is downloaded unless it is cached.
pub fn read(source: &str, names: &FieldNames) -> anyhow::Result<Loaded> {
    let (path, mut loaded) = (Path::new(source), Loaded::default());
    if path.exists() && !path.is_dir() {
        loaded.add(path, None, names)?;
        return Ok(loaded);
    }
    let Some(set) = sets::find(source)? else {
        let what = if path.is_dir() { "is a folder" } else { "does not exist" };
        bail!("{source} {what}, and is none of the sets {}", sets::NAMES);
    };
    let fetch = |file| ear_model::fetch_data_file(set.repository, file).with_context(|| format!("cannot get {source}"));
    for file in &set.files {
        loaded.add(&fetch(file)?, set.member.as_deref(), names)?;
    }
    if let Some(file) = set.questions {
        loaded.keep_questions_of(&fetch(file)?)?;
    }
    Ok(loaded)
}

/// As [`read`], but a file in `folder` that is named after the set comes first.
pub fn read_in(folder: Option<&Path>, name: &str) -> anyhow::Result<Loaded> {
    let names = &FieldNames::default();
    let Some(folder) = folder else { return read(name, names) };
    ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    let stem = name.replace(['/', ':'], "_");
    let stems = [stem.as_str(), stem.strip_suffix("_train").unwrap_or(&stem)];
    let mut copies = stems.iter().flat_map(|stem| EXTENSIONS.map(|end| folder.join(format!("{stem}.{end}"))));
    let Some(copy) = copies.find(|path| path.is_file()) else {
        return read(name, names)
            .with_context(|| format!("{} has no {stem}.{{{}}}", folder.display(), EXTENSIONS.join(",")));
    };
    let mut loaded = Loaded::default();
    loaded.add(&copy, None, names)?;
    Ok(loaded)
}

impl Loaded {
    fn add(&mut self, path: &Path, member: Option<&str>, names: &FieldNames) -> anyhow::Result<()> {
        let file = member.map_or_else(|| path.to_owned(), |member| path.join(member)).display().to_string();
        let (mut good, mut bad, mut unanswered) = (0, 0, 0);
        let mut documents = files::DocumentFiles::beside(path);
        let beside = formats::documents_file(path);
        let paired = beside.clone().filter(|file| file.exists()).map(PairedDocuments::read).transpose()?;
        let (mut texts, mut lacks_documents) = (HashSet::<Arc<str>>::new(), false);
        let mut unread = BTreeSet::new();
        let read = files::each_record(path, member, names, &mut |record| {
            let mut take = |id: Option<String>, sample: anyhow::Result<Sample>, format: Format| match sample {
                Ok(mut sample) => {
                    // A pair of files has each text once already.
                    for document in sample.documents.iter_mut().filter(|_| paired.is_none()) {
                        document.text = texts.get(&document.text).unwrap_or(&document.text).clone();
                        texts.insert(document.text.clone());
                    }
                    good += 1;
                    if let Format::User(record) = format {
                        unanswered += usize::from(!sample.is_answerable());
                        unread.extend(names.unread(record).cloned());
                    }
                    self.samples.push(Sample { id: id.unwrap_or_else(|| (good + bad).to_string()), ..sample });
                }
                Err(error) => {
                    bad += 1;
                    eprintln!("warning: {file}, {}: {error:#}; skipped", record.location.describe(id.as_deref()));
                }
            };
            match record.value {
                Ok(value) if let Some(paired) = &paired => paired.each_sample(&value, &mut take),
                Ok(value) if beside.is_some() && formats::names_its_document(&value, &documents) => {
                    lacks_documents = true
                }
                Ok(value) => formats::each_sample(&value, names, &mut documents, &mut take),
                Err(error) => take(None, Err(error), Format::Published),
            }
        });
        read.with_context(|| file.clone())?;
        if let Some(missing) = beside.filter(|_| lacks_documents) {
            bail!("{file} names its documents by id, and {} does not exist", missing.display());
        }
        ensure!(good > 0, "{file} has no usable record (bad ones: {bad})");
        if bad > 0 {
            eprintln!("warning: {file}: skipped {bad} of {} records", good + bad);
        }
        if !unread.is_empty() {
            eprintln!(
                "note: {file}: not read: {unread:?}; `ear-trainer data --column FIELD=NAME` reads one as a field"
            );
        }
        if unanswered > 0 {
            eprintln!("note: {file}: empty answers, taken to mean that the document does not say: {unanswered}");
        }
        self.skipped += bad + paired.map_or(0, |paired| paired.skipped);
        Ok(())
    }

    fn keep_questions_of(&mut self, path: &Path) -> anyhow::Result<()> {
        let (file, mut wanted) = (path.display(), HashSet::new());
        let read = files::each_record(path, None, &FieldNames::default(), &mut |record| {
            let question = record.value.ok().and_then(|value| Some(value["question"].as_str()?.trim().to_owned()));
            match question.filter(|question| self.samples.iter().any(|sample| sample.question == *question)) {
                Some(question) => _ = wanted.insert(question),
                None => {
                    self.skipped += 1;
                    eprintln!(
                        "warning: {file}, {}: the set has no documents for it; skipped",
                        record.location.describe(None)
                    );
                }
            }
        });
        read.with_context(|| file.to_string())?;
        self.samples.retain(|sample| wanted.contains(&sample.question));
        ensure!(!self.samples.is_empty(), "{file} has no question with documents");
        Ok(())
    }
}
