use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::chat_template::ChatTemplate;
use crate::config::ModelConfig;
use crate::error::ModelError;
use crate::weights::StoredTensor;
use crate::{hub, tokenizer_file, weights};

/// A model on disk whose configuration is understood and whose weight files are whole.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelFiles {
    pub folder: PathBuf,
    pub config: ModelConfig,
    pub weights: Vec<PathBuf>,
    pub tensors: BTreeMap<String, StoredTensor>,
}

impl ModelFiles {
    /// Opens a folder, or else a hub name, which is downloaded unless it is cached.
    pub fn open(name: &str) -> Result<Self, ModelError> {
        Self::open_if(name, &|_| Ok(()))
    }

    /// The same, but no weights are downloaded of a model whose chat template is missing or fails.
    pub fn open_for_chat(name: &str) -> Result<Self, ModelError> {
        Self::open_if(name, &|folder| ChatTemplate::read(folder)?.render("-", false).map(drop))
    }

    fn open_if(name: &str, check: hub::Check) -> Result<Self, ModelError> {
        let check = |folder: &Path| ModelConfig::read(&folder.join("config.json")).and_then(|_| check(folder));
        Self::in_folder(locate(name, |name| hub::fetch(name, &check))?)
    }

    pub(crate) fn in_folder(folder: PathBuf) -> Result<Self, ModelError> {
        let config = ModelConfig::read(&folder.join("config.json"))?;
        let files: Vec<PathBuf> = weights::file_names(&folder)?.iter().map(|name| folder.join(name)).collect();
        Ok(Self { tensors: weights::tensors(&files)?, weights: files, config, folder })
    }

    /// The folder of a model's tokenizer, chat template and configuration. No weights are needed or downloaded.
    pub fn folder_without_weights(name: &str) -> Result<PathBuf, ModelError> {
        locate(name, hub::fetch_without_weights)
    }

    /// The tokenizer in the form of `tokenizer.json`, whether or not the folder holds that file.
    pub fn tokenizer_json(&self) -> Result<serde_json::Value, ModelError> {
        tokenizer_file::read(&self.folder)
    }
}

pub(crate) fn locate(name: &str, fetch: impl Fn(&str) -> Result<PathBuf, ModelError>) -> Result<PathBuf, ModelError> {
    let path = Path::new(name);
    if path.is_dir() {
        std::path::absolute(path).map_err(|error| ModelError::in_file(path, error))
    } else if hub::is_hub_name(name) && !path.exists() {
        fetch(name)
    } else {
        Err(ModelError::Unavailable("it is neither a folder nor a hub name such as Qwen/Qwen3-0.6B".into()))
    }
}
