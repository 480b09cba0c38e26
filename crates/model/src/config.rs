//! `config.json`, as transformers 4 and 5 write it.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::{ModelError, read_json};

const MODEL_TYPES: &str = "qwen3, qwen3_moe, qwen3_next, qwen3_5, qwen3_5_moe, qwen2, smollm3 and llama";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Architecture {
    Qwen3,
    Qwen3Moe,
    Qwen2,
    Llama,
    #[serde(rename = "smollm3")]
    SmolLm3,
    Qwen3Next,
    #[serde(rename = "qwen3_5_text", alias = "qwen3_5")]
    Qwen35,
    #[serde(rename = "qwen3_5_moe_text", alias = "qwen3_5_moe")]
    Qwen35Moe,
}

impl Architecture {
    /// Whether most of its layers are recurrent.
    pub fn is_hybrid(self) -> bool {
        matches!(self, Self::Qwen3Next | Self::Qwen35 | Self::Qwen35Moe)
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelConfig {
    pub architecture: Architecture,
    pub layers: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_size: usize,
    pub hidden_size: usize,
    pub vocabulary_size: usize,
    pub positions: usize,
    pub rope_theta: f64,
    /// Present unless the rope is the plain one; its kind is always under `rope_type`.
    pub rope_scaling: Option<Map<String, Value>>,
    /// The whole file.
    pub json: Map<String, Value>,
}

impl ModelConfig {
    pub fn read(file: &Path) -> Result<Self, ModelError> {
        Self::from_json(read_json(file)?).map_err(|cause| ModelError::in_file(file, cause))
    }

    /// Of a folder or a hub name. No weights are downloaded, but for GGUF.
    pub fn of(name: &str) -> Result<Self, ModelError> {
        if Path::new(name).is_file() || name.contains(':') {
            return Ok(crate::ModelFiles::open(name)?.config);
        }
        let is_remote = crate::hub::is_hub_name(name) && !Path::new(name).exists();
        Self::read(&if is_remote { crate::hub::fetch_config(name)? } else { Path::new(name).join("config.json") })
    }

    /// The same model with its positions stretched by YaRN.
    pub fn with_yarn(&self, factor: f64) -> Result<Self, ModelError> {
        if self.rope_scaling.is_some() {
            return Err(ModelError::Failed("the model scales its rope already, so YaRN cannot be added".into()));
        }
        // Qwen3's 40,960 positions are 32,768 that it was trained on, and room for a reply.
        let trained = if self.positions == 40_960 { 32_768 } else { self.positions };
        let yarn =
            serde_json::json!({"rope_type": "yarn", "factor": factor, "original_max_position_embeddings": trained});
        let mut json = self.json.clone();
        json.remove("rope_parameters");
        json.extend([("rope_scaling".to_owned(), yarn), ("rope_theta".to_owned(), self.rope_theta.into())]);
        // Other programs, such as llama.cpp's converter, go by this length alone.
        json.insert("max_position_embeddings".into(), self.positions.max((factor * trained as f64) as usize).into());
        Self::from_json(json.into()).map_err(ModelError::Failed)
    }

    /// The same model, stretched if it needs that for `context` tokens and its makers trained it for it.
    pub fn for_context(&self, context: usize) -> Result<Self, ModelError> {
        let is_stretchable = self.architecture == Architecture::SmolLm3 && self.rope_scaling.is_none();
        if is_stretchable && context > self.positions { self.with_yarn(2.0) } else { Ok(self.clone()) }
    }

    fn from_json(json: Value) -> Result<Self, String> {
        let Value::Object(mut json) = json else { return Err("not a JSON object".into()) };
        // Qwen3.5 also reads images, and keeps the text model's settings apart.
        if let Some(Value::Object(text)) = json.remove("text_config") {
            let outer = std::mem::replace(&mut json, text);
            let keys = ["model_type", "tie_word_embeddings", "quantization_config"];
            json.extend(outer.into_iter().filter(|(key, _)| keys.contains(&key.as_str())));
        }
        let get = |key: &str| json.get(key).filter(|value| !value.is_null());
        let size_or = |key: &str, default: Option<usize>| {
            let size = get(key).map_or(default, |value| value.as_u64().map(|size| size as usize));
            size.filter(|&size| size > 0).ok_or(format!("`{key}` must be a whole number above 0"))
        };
        let size = |key: &str| size_or(key, None);

        let model_type = get("model_type").unwrap_or(&Value::Null);
        let architecture = Architecture::deserialize(model_type)
            .map_err(|_| format!("`model_type` is {model_type}; supported are {MODEL_TYPES}"))?;

        // transformers 5 moved both the scaling and `rope_theta` into `rope_parameters`.
        let ropes = ["rope_scaling", "rope_parameters"].map(|key| get(key).and_then(Value::as_object));
        let ropes = || ropes.into_iter().flatten();
        let rope_theta = ropes().find_map(|rope| rope.get("rope_theta")).or(get("rope_theta")).and_then(Value::as_f64);
        let rope_scaling = ropes().find_map(|rope| {
            let kind = rope.get("rope_type").or(rope.get("type")).filter(|&kind| kind != "default")?;
            let mut scaling = rope.clone();
            scaling.insert("rope_type".into(), kind.clone());
            Some(scaling)
        });

        let (heads, hidden_size) = (size("num_attention_heads")?, size("hidden_size")?);
        let mut config = Self {
            architecture,
            layers: size("num_hidden_layers")?,
            heads,
            kv_heads: size_or("num_key_value_heads", Some(heads))?,
            head_size: size_or("head_dim", Some(hidden_size / heads))?,
            hidden_size,
            vocabulary_size: size("vocab_size")?,
            positions: size("max_position_embeddings")?,
            rope_theta: rope_theta.ok_or("`rope_theta` is missing, at the top level and in `rope_parameters`")?,
            rope_scaling,
            json,
        };
        // Qwen's recipe for YaRN leaves `max_position_embeddings` as it was.
        if let Some(yarn) = config.rope_scaling.as_ref().filter(|scaling| scaling["rope_type"] == "yarn") {
            let factor = yarn.get("factor").and_then(Value::as_f64).unwrap_or(1.0);
            config.positions = config.positions.max((factor * config.trained_positions() as f64) as usize);
        }
        Ok(config)
    }

    /// The positions before any scaling of the rope.
    pub(crate) fn trained_positions(&self) -> usize {
        let mut places = [&self.json].into_iter().chain(&self.rope_scaling);
        let original = places.find_map(|json| json.get("original_max_position_embeddings")?.as_u64());
        original.or(self.json["max_position_embeddings"].as_u64()).unwrap_or_default() as usize
    }

    /// Numbers in the KV cache for each token.
    pub fn kv_values_per_token(&self) -> usize {
        2 * self.layers * self.kv_heads * self.head_size
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn config_with(extra: Value) -> Result<ModelConfig, String> {
        let mut json = json!({
            "model_type": "qwen3", "num_hidden_layers": 2, "num_attention_heads": 4, "hidden_size": 64,
            "vocab_size": 300, "max_position_embeddings": 1024,
        });
        json.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        ModelConfig::from_json(json)
    }

    #[test]
    fn the_rope_is_read_as_either_version_of_transformers_writes_it() {
        for (rope, scaling) in [
            (json!({"rope_theta": 500, "rope_scaling": null}), None),
            (json!({"rope_parameters": {"rope_theta": 500.0, "rope_type": "default"}}), None),
            (json!({"rope_theta": 500, "rope_scaling": {"type": "yarn", "factor": 4}}), Some(json!("yarn"))),
            (json!({"rope_parameters": {"rope_theta": 500, "rope_type": "yarn", "factor": 4}}), Some(json!("yarn"))),
        ] {
            let config = config_with(rope).unwrap();
            assert_eq!(config.rope_theta, 500.0);
            assert_eq!(config.rope_scaling.map(|scaling| scaling["rope_type"].clone()), scaling);
        }
    }

    #[test]
    fn yarn_raises_the_stated_length_and_keeps_the_trained_one() {
        let short = config_with(json!({"rope_theta": 500, "max_position_embeddings": 40_960})).unwrap();
        let long = short.with_yarn(4.0).unwrap();
        assert_eq!((&long.json["max_position_embeddings"], long.trained_positions()), (&json!(131_072), 32_768));
    }

    #[test]
    fn a_bad_key_is_named() {
        for (extra, key) in [
            (json!({}), "rope_theta"),
            (json!({"model_type": "bert"}), "model_type"),
            (json!({"num_attention_heads": 0}), "num_attention_heads"),
            (json!({"vocab_size": "many"}), "vocab_size"),
        ] {
            assert!(config_with(extra).unwrap_err().contains(key), "{key}");
        }
    }
}
