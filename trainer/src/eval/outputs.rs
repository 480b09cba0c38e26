//! The files of `--predictions` and `--replies`. They are opened first, so that a bad path costs no run.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::Serialize;
use serde_json::json;

use super::{GradedReply, Options};
use crate::data::{Loaded, documents_file};

pub struct Outputs<'a> {
    predictions: Option<(&'a Path, File)>,
    replies: Option<(&'a Path, File)>,
}

impl<'a> Outputs<'a> {
    pub fn create(options: &'a Options, files: &[Loaded]) -> anyhow::Result<Self> {
        let mut homes = HashMap::new();
        for (name, file) in options.data.iter().zip(files).filter(|_| options.predictions.is_some()) {
            for id in file.samples.iter().map(|sample| &sample.id) {
                let home = *homes.entry(id).or_insert(name);
                ensure!(home == name, "--predictions goes by id, and {id:?} is in both {home} and {name}");
            }
        }
        let create = |path: &'a PathBuf| {
            let real = path.canonicalize().ok();
            let is_data = |file: &Path| real.is_some() && file.canonicalize().ok() == real;
            for name in options.data.iter().map(Path::new) {
                ensure!(!is_data(name), "{} is the file of questions, and would be overwritten", path.display());
                let is_documents = documents_file(name).is_some_and(|file| is_data(&file));
                ensure!(!is_documents, "{} is the file of documents, and would be overwritten", path.display());
            }
            Ok((path.as_path(), File::create(path).with_context(|| format!("cannot create {}", path.display()))?))
        };
        Ok(Self {
            predictions: options.predictions.as_ref().map(create).transpose()?,
            replies: options.replies.as_ref().map(create).transpose()?,
        })
    }

    /// At once, so that a run that fails or is killed keeps what it has.
    pub fn add(&mut self, reply: &impl Serialize) -> anyhow::Result<()> {
        write_line(&mut self.replies, serde_json::to_string(reply)?)
    }

    pub fn finish(mut self, replies: &[GradedReply]) -> anyhow::Result<()> {
        write_line(&mut self.predictions, predictions(replies))
    }
}

fn write_line(output: &mut Option<(&Path, File)>, text: String) -> anyhow::Result<()> {
    let Some((path, file)) = output else { return Ok(()) };
    file.write_all((text + "\n").as_bytes()).with_context(|| format!("cannot write {}", path.display()))
}

/// Questions that share an id get a list.
fn predictions(replies: &[GradedReply]) -> String {
    let mut answers = BTreeMap::<&str, Vec<&str>>::new();
    replies.iter().for_each(|reply| answers.entry(&reply.id).or_default().push(&reply.answer));
    let entry = |(id, answers): (&str, Vec<&str>)| match answers[..] {
        [only] => (id.to_owned(), json!(only)),
        _ => (id.to_owned(), json!(answers)),
    };
    format!("{:#}", serde_json::Value::Object(answers.into_iter().map(entry).collect()))
}
