//! What would change the mathematics, and is not supported, is refused by name.

use ear_model::{Adapter, CpuBackend, ModelError, ModelFiles, Precision, Transformer};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{fixture, open};

/// A copy of a fixture, with some keys of one JSON file set.
pub fn altered(name: &str, file: &str, keys: Value) -> TempDir {
    let folder = TempDir::new().unwrap();
    for entry in std::fs::read_dir(fixture(name)).unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
    }
    let mut json: Value = serde_json::from_slice(&std::fs::read(folder.path().join(file)).unwrap()).unwrap();
    json.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    std::fs::write(folder.path().join(file), json.to_string()).unwrap();
    folder
}

fn fingerprint(
    model_files: &ModelFiles,
    adapter: Option<&Adapter>,
    precision: Precision,
) -> Result<String, ModelError> {
    Transformer::load(CpuBackend::new(precision)?, model_files, adapter).map(|model| model.fingerprint().to_owned())
}

#[test]
fn a_configuration_is_honoured_or_refused() {
    for (keys, cause) in [
        (json!({"hidden_act": "gelu"}), "hidden_act"),
        (json!({"use_sliding_window": true}), "use_sliding_window"),
        (json!({"layer_types": ["full_attention", "sliding_attention"]}), "sliding_attention"),
        (json!({"quantization_config": {"quant_method": "fp8"}}), "quantization_config"),
        (json!({"rope_parameters": {"rope_theta": 1, "partial_rotary_factor": 0.5}}), "partial_rotary_factor"),
        (json!({"rope_scaling": {"type": "dynamic", "factor": 2}}), "dynamic"),
        (json!({"rope_scaling": {"type": "yarn"}}), "factor"),
        (json!({"num_key_value_heads": 3}), "num_key_value_heads"),
        (json!({"attention_bias": false}), "k_proj.bias has no place"),
        (json!({"num_hidden_layers": 1}), "layers.1"),
    ] {
        let folder = altered("untied", "config.json", keys);
        let error = fingerprint(&open(folder.path()), None, Precision::F32).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn yarn_as_qwen_recommends_it_lengthens_the_context() {
    let yarn = json!({"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32_768});
    let folder = altered("dense", "config.json", json!({"max_position_embeddings": 40_960, "rope_scaling": yarn}));
    assert_eq!(open(folder.path()).config.positions, 131_072);
}

#[test]
fn an_adapter_is_honoured_or_refused() {
    for (keys, base, cause) in [
        (json!({"use_dora": true}), "dense", "use_dora"),
        (json!({"alpha_pattern": {"q_proj": 4}}), "dense", "alpha_pattern"),
        (json!({"init_lora_weights": "pissa"}), "dense", "pissa"),
        (json!({"peft_type": "IA3"}), "dense", "IA3"),
        (json!({"trainable_token_indices": null}), "dense", "trainable_tokens_delta has no place"),
        (json!({}), "mixture", "has no place"),
    ] {
        let folder = altered("lora_rows", "adapter_config.json", keys);
        let load = |adapter| fingerprint(&open(&fixture(base)), Some(&adapter), Precision::F32);
        let error = Adapter::open(folder.path()).and_then(load).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn whatever_changes_the_kv_changes_the_fingerprint() {
    let (dense, adapter) = (open(&fixture("dense")), Adapter::open(&fixture("lora_rows")).unwrap());
    let [same, other_weights] = [(); 2].map(|()| altered("dense", "config.json", json!({})));
    let file = other_weights.path().join("model.safetensors");
    let mut bytes = std::fs::read(&file).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    std::fs::write(file, bytes).unwrap();
    let other_config = altered("dense", "config.json", json!({"rms_norm_eps": 0.1}));

    let original = fingerprint(&dense, None, Precision::F32).unwrap();
    assert_eq!(fingerprint(&open(same.path()), None, Precision::F32).unwrap(), original);
    for other in [
        fingerprint(&dense, None, Precision::Bf16),
        fingerprint(&dense, Some(&adapter), Precision::F32),
        fingerprint(&open(other_weights.path()), None, Precision::F32),
        fingerprint(&open(other_config.path()), None, Precision::F32),
    ] {
        assert_ne!(other.unwrap(), original);
    }
}
