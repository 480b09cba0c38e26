//! A BERT, XLM-R or DeBERTa checkpoint: its configuration, and its tensors by one spelling of their names.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::relative::RelativeConfig;
use crate::ModelError;
use crate::encoder::{Family, Result};
use crate::error::read_json;
use crate::weights::{self, StoredTensor};

/// What the names of the head's own tensors start with.
pub const CLASSIFIER: &str = "classifier";

#[derive(Deserialize)]
pub struct BertConfig {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub vocab_size: usize,
    pub type_vocab_size: usize,
    pub max_position_embeddings: usize,
    pub layer_norm_eps: Option<f32>,
    hidden_act: String,
    position_embedding_type: Option<String>,
    pad_token_id: Option<usize>,
    #[serde(skip)]
    pub first_position: usize,
    /// DeBERTa's.
    #[serde(skip)]
    pub relative: Option<RelativeConfig>,
}

impl BertConfig {
    pub(in crate::encoder) fn read(folder: &Path, family: Family) -> Result<Self> {
        let file = folder.join("config.json");
        let json = read_json(&file)?;
        let mut config = Self::deserialize(&json).map_err(|error| ModelError::in_file(&file, error))?;
        if family == Family::Deberta {
            config.relative = Some(RelativeConfig::of(&json).map_err(|cause| ModelError::in_file(&file, cause))?);
        }
        config.check().map(|()| config).map_err(|cause| ModelError::in_file(&file, cause))
    }

    /// The most tokens in an input.
    pub fn positions(&self) -> usize {
        self.max_position_embeddings.saturating_sub(self.first_position)
    }

    fn check(&self) -> std::result::Result<(), String> {
        let sizes = [
            ("hidden_size", self.hidden_size),
            ("intermediate_size", self.intermediate_size),
            ("num_hidden_layers", self.num_hidden_layers),
            ("num_attention_heads", self.num_attention_heads),
            ("type_vocab_size", if self.relative.is_some() { 1 } else { self.type_vocab_size }),
        ];
        if let Some((key, _)) = sizes.iter().find(|(_, size)| *size == 0) {
            return Err(format!("`{key}` must be a whole number above 0"));
        }
        if !self.hidden_size.is_multiple_of(self.num_attention_heads) {
            return Err("`hidden_size` must be a multiple of `num_attention_heads`".into());
        }
        if self.hidden_act != "gelu" {
            return Err(format!("`hidden_act` is {:?}, and only \"gelu\" is supported", self.hidden_act));
        }
        match self.position_embedding_type.as_deref() {
            None | Some("absolute") => Ok(()),
            Some(other) => Err(format!("`position_embedding_type` is {other:?}, and only \"absolute\" is supported")),
        }
    }
}

pub struct BertFiles {
    pub config: BertConfig,
    /// What the encoder's tensors are under in a classifier of transformers.
    pub root: &'static str,
    /// The head's hidden layer, and its output.
    pub head: [&'static str; 2],
    /// Named as in such a classifier.
    pub tensors: BTreeMap<String, StoredTensor>,
}

impl BertFiles {
    pub(in crate::encoder) fn open(folder: &Path, family: Family) -> Result<Self> {
        let mut config = BertConfig::read(folder, family)?;
        let (root, head) = if family == Family::Roberta {
            config.first_position = config.pad_token_id.unwrap_or(1).saturating_add(1);
            ("roberta", ["classifier.dense", "classifier.out_proj"])
        } else if family == Family::Deberta {
            ("deberta", ["deberta.pooler.dense", CLASSIFIER])
        } else {
            ("bert", ["bert.pooler.dense", CLASSIFIER])
        };
        let files: Vec<_> = weights::file_names(folder)?.iter().map(|name| folder.join(name)).collect();
        let tensors = weights::tensors(&files)?.into_iter().map(|(name, tensor)| (full_name(root, &name), tensor));
        Ok(Self { config, root, head, tensors: tensors.collect() })
    }

    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<&StoredTensor> {
        let stored =
            self.tensors.get(name).ok_or_else(|| ModelError::Failed(format!("the tensor {name} is missing")))?;
        check_shape(name, &stored.shape, shape).map(|()| stored)
    }

    pub fn checksum(&self) -> Result<u32> {
        weights::checksum(&self.tensors)
    }

    /// The name and `[outputs, inputs]` of a layer's linear maps: query, key, value, attention's output, up and down.
    pub fn linears(&self, layer: usize) -> [(String, [usize; 2]); 6] {
        let (hidden, wide) = (self.config.hidden_size, self.config.intermediate_size);
        [
            ("attention.self.query", [hidden, hidden]),
            ("attention.self.key", [hidden, hidden]),
            ("attention.self.value", [hidden, hidden]),
            ("attention.output.dense", [hidden, hidden]),
            ("intermediate.dense", [wide, hidden]),
            ("output.dense", [hidden, wide]),
        ]
        .map(|(name, shape)| (self.in_layer(layer, name), shape))
    }

    pub fn in_layer(&self, layer: usize, name: &str) -> String {
        format!("{}.encoder.layer.{layer}.{name}", self.root)
    }
}

pub fn check_shape(name: &str, found: &[usize], needed: &[usize]) -> Result<()> {
    match found == needed {
        true => Ok(()),
        false => Err(ModelError::Failed(format!(
            "the tensor {name} has the shape {found:?}, where the model needs {needed:?}"
        ))),
    }
}

fn full_name(root: &str, name: &str) -> String {
    let name = name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias");
    let name = ["query", "key", "value"].iter().fold(name, |name, part| name.replace(&format!("{part}_proj"), part));
    let is_bare = ["embeddings.", "encoder.", "pooler."].iter().any(|start| name.starts_with(start));
    if is_bare { format!("{root}.{name}") } else { name }
}
