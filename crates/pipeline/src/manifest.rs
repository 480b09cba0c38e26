//! What an adapter says of itself: what it is for, and how it was trained to be prompted.

use std::io::{self, ErrorKind};
use std::path::Path;

use ear_model::ModelFiles;
use ear_retrieval::is_in_languages;
use serde::{Deserialize, Serialize};

const FILE: &str = "ear_manifest.json";
const VERSION: u32 = 1;
/// More would only say the passages again.
const MOST_BEST_SENTENCES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Answers from what its prompt holds.
    Policy,
    /// Searches in turns.
    Reader,
    Judge,
    Picker,
}

/// `ear_manifest.json`, in the folder of an adapter or of weights that one was merged into.
/// The default is that of a folder without the file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Manifest {
    pub version: u32,
    /// Stands after the model's name in a reply, where the folder's path otherwise does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The hub name or the folder of the model that it was trained on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// Tells that model by its weights, whatever it is called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_weights: Option<BaseWeights>,
    pub roles: Vec<Role>,
    /// The most document tokens that it was trained to read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_budget: Option<usize>,
    /// How many of the best-matching sentences were said again before each question.
    pub best_sentences: usize,
    /// Codes such as `en` and `zh`; empty if they are not known.
    pub languages: Vec<String>,
    /// The folders of the adapters that go with it, from its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reader: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BaseWeights {
    /// Layers, heads, KV heads, hidden size and vocabulary size.
    shape: [usize; 5],
    rope_theta: f64,
    /// The CRC-32 of the embedding, the first, middle and last layer and the last norm, in the order of their names.
    checksum: u32,
}

impl Default for Manifest {
    fn default() -> Self {
        Self {
            version: VERSION,
            name: None,
            base: None,
            base_weights: None,
            roles: Vec::new(),
            read_budget: None,
            best_sentences: 0,
            languages: Vec::new(),
            reader: None,
            judge: None,
        }
    }
}

impl Manifest {
    pub fn read(folder: &Path) -> Result<Self, String> {
        let file = folder.join(FILE);
        let manifest = match std::fs::read_to_string(&file) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(Self::default()),
            text => text.map_err(|error| error.to_string()).and_then(|text| Self::parse(&text)),
        };
        manifest.map_err(|cause| format!("{}: {cause}", file.display()))
    }

    pub fn write(&self, folder: &Path) -> io::Result<()> {
        std::fs::write(folder.join(FILE), serde_json::to_string_pretty(self)? + "\n")
    }

    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        // Windows editors begin a file with a byte order mark.
        let json: serde_json::Value =
            serde_json::from_str(text.trim_start_matches('\u{FEFF}')).map_err(|error| error.to_string())?;
        if json["version"] != VERSION {
            return Err(format!("`version` is {}, and this release reads {VERSION}", json["version"]));
        }
        match serde_json::from_value(json).map_err(|error| error.to_string())? {
            Self { read_budget: Some(0), .. } => Err("`read_budget` must be above 0".into()),
            Self { best_sentences, .. } if best_sentences > MOST_BEST_SENTENCES => {
                Err(format!("`best_sentences` is {best_sentences}, and the limit is {MOST_BEST_SENTENCES}"))
            }
            manifest => Ok(manifest),
        }
    }
}

impl BaseWeights {
    /// The shape comes first, so that no other model's weights are read.
    pub(crate) fn are_of(&self, files: &ModelFiles) -> bool {
        let config = &files.config;
        let shape = [config.layers, config.heads, config.kv_heads, config.hidden_size, config.vocabulary_size];
        if shape != self.shape || config.rope_theta != self.rope_theta || config.rope_scaling.is_some() {
            return false;
        }
        let layers = [0, config.layers / 2, config.layers - 1].map(|layer| format!("model.layers.{layer}."));
        let starts = || layers.iter().map(String::as_str).chain(["model.embed_tokens.", "model.norm."]);
        let mut checked = files.tensors.iter().filter(|(name, _)| starts().any(|start| name.starts_with(start)));
        let mut checksum = crc32fast::Hasher::new();
        checked.all(|(_, tensor)| tensor.read().map(|bytes| checksum.update(&bytes)).is_ok())
            && checksum.finalize() == self.checksum
    }
}

/// For a manifest: English and Chinese, each if a tenth of the `texts` are in its script. Empty, which allows any
/// language, if a tenth are in neither.
pub fn languages_of<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<String> {
    let known = ["en", "zh"].map(String::from);
    let mut counts = [0_usize; 3];
    for text in texts.filter(|text| text.contains(char::is_alphabetic)) {
        counts[known.iter().position(|code| is_in_languages(text, std::slice::from_ref(code))).unwrap_or(2)] += 1;
    }
    let is_common = counts.map(|count| count > 0 && count * 10 >= counts.iter().sum());
    known.into_iter().zip(is_common).filter(|&(_, own)| own && !is_common[2]).map(|(code, _)| code).collect()
}
