//! A LoRA adapter's folder, as PEFT saves it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::spec::{optional, required};
use super::{EMBEDDING, HEAD};
use crate::error::{ModelError, read_json};
use crate::weights::{Contents, StoredTensor, TensorFile};

/// What PEFT puts before each tensor's name.
pub(super) const PREFIX: &str = "base_model.model.";
/// A note in the weights' header: a JSON list of `[name, id]`.
pub(super) const ADDED_TOKENS: &str = "added_tokens";

/// Settings that matter only to training, or that show in the saved tensors and are honoured there.
const HARMLESS: [&str; 25] = [
    "auto_mapping",
    "base_model_name_or_path",
    "ensure_weight_tying",
    "eva_config",
    "exclude_modules",
    "inference_mode",
    "init_lora_weights",
    "layers_pattern",
    "layers_to_transform",
    "lora_alpha",
    "lora_dropout",
    "megatron_config",
    "megatron_core",
    "modules_to_save",
    "peft_type",
    "peft_version",
    "qalora_group_size",
    "r",
    "rank_pattern",
    "revision",
    "runtime_config",
    "target_modules",
    "task_type",
    "trainable_token_indices",
    "use_rslora",
];

#[derive(Clone, Debug)]
pub struct Adapter {
    /// None if it is built into the program.
    folder: Option<PathBuf>,
    /// The control tokens that it adds, for when it brings no tokenizer.
    pub(crate) added_tokens: Vec<(String, u32)>,
    pub(super) config: Map<String, Value>,
    alpha: f64,
    is_rank_stabilised: bool,
    /// The tokens whose rows it replaces, by module.
    pub(super) token_rows: BTreeMap<String, Vec<usize>>,
    /// Named as in the base model.
    pub(crate) tensors: BTreeMap<String, StoredTensor>,
}

impl Adapter {
    pub fn open(folder: &Path) -> Result<Self, ModelError> {
        let file = folder.join("adapter_config.json");
        let config = read_json(&file)?;
        let weights = TensorFile::File(folder.join("adapter_model.safetensors")).contents()?;
        Self::new(Some(folder), config, weights).map_err(|cause| ModelError::in_file(&file, cause))
    }

    /// From the bytes of its `adapter_config.json` and `adapter_model.safetensors`.
    pub fn from_bytes(config: &'static [u8], weights: &'static [u8]) -> Result<Self, ModelError> {
        let config = serde_json::from_slice(config).map_err(|error| ModelError::Failed(error.to_string()))?;
        Self::new(None, config, TensorFile::Memory(weights).contents()?).map_err(ModelError::Failed)
    }

    /// Its folder, if it brings a tokenizer of its own, as one that adds tokens does.
    pub fn tokenizer_folder(&self) -> Option<&Path> {
        self.folder.as_deref().filter(|folder| folder.join(crate::tokenizer_file::FILE).exists())
    }

    /// The model that it was trained on, as a hub name or a folder, if its configuration says so.
    pub fn base_model(&self) -> Option<&str> {
        self.config.get("base_model_name_or_path")?.as_str().filter(|name| !name.is_empty())
    }

    pub(crate) fn scale(&self, rank: usize) -> f64 {
        self.alpha / if self.is_rank_stabilised { (rank as f64).sqrt() } else { rank as f64 }
    }

    fn new(folder: Option<&Path>, config: Value, weights: Contents) -> Result<Self, String> {
        let config = config.as_object().cloned().unwrap_or_default();
        let plain_name = |name: String| name.trim_start_matches(PREFIX).replace(".base_layer.", ".");
        let tensors = weights.tensors.into_iter().map(|(name, tensor)| (plain_name(name), tensor)).collect();
        let added_tokens = weights.notes.get(ADDED_TOKENS).map(|tokens| serde_json::from_str(tokens)).transpose();
        let kind: String = required(&config, "peft_type")?;
        if kind != "LORA" {
            return Err(format!("`peft_type` is {kind:?}, and only \"LORA\" is supported"));
        }
        let is_off = |value: &Value| ["null", "false", "\"none\"", "{}", "[]"].contains(&value.to_string().as_str());
        if let Some((key, value)) =
            config.iter().find(|(key, value)| !HARMLESS.contains(&key.as_str()) && !is_off(value))
        {
            return Err(format!("`{key}` is {:.60}, which is not supported", value.to_string()));
        }
        // These take their start out of the base model's weights, and so need that altered model.
        if let Some(start) = config.get("init_lora_weights").and_then(Value::as_str)
            && !["gaussian", "eva", "orthogonal"].contains(&start)
        {
            return Err(format!("`init_lora_weights` is {start:?}; convert the adapter to plain LoRA first"));
        }
        let key = "trainable_token_indices";
        let by_module: BTreeMap<String, Vec<usize>> = match config.get(key) {
            Some(Value::Array(_)) => [(EMBEDDING.into(), required(&config, key)?)].into(),
            _ => optional(&config, key)?.unwrap_or_default(),
        };
        let full_name = |module: String| if module.ends_with(HEAD) { HEAD.into() } else { EMBEDDING.into() };
        Ok(Self {
            folder: folder.map(Path::to_owned),
            added_tokens: added_tokens.map_err(|error| format!("`{ADDED_TOKENS}`: {error}"))?.unwrap_or_default(),
            alpha: required(&config, "lora_alpha")?,
            is_rank_stabilised: optional(&config, "use_rslora")?.unwrap_or(false),
            token_rows: by_module.into_iter().map(|(module, rows)| (full_name(module), rows)).collect(),
            tensors,
            config,
        })
    }
}
