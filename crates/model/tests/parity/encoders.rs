//! The encoders against transformers. `scripts/make_encoder_fixtures.py` makes the expected values.

use std::collections::HashMap;

use candle_core::Device;
use ear_model::{
    Adapter, CrossEncoder, CrossEncoderBase, CrossEncoderGradients, Embedder, EntailmentModel, ModelError, Precision,
};
use serde::Deserialize;
use serde_json::json;

use crate::fixture;
use crate::refusals::altered;

const EMBEDDERS: [&str; 3] = ["bert_embedder", "xlmr_embedder", "qwen3_embedder"];
const PICKERS: [&str; 3] = ["bert_picker", "xlmr_picker", "qwen3_picker"];

#[derive(Deserialize)]
struct Expected {
    query: String,
    passages: [String; 3],
    pair_weights: [f32; 3],
    /// The start of the query's vector, and of each passage's.
    vectors: HashMap<String, Vec<Vec<f32>>>,
    scores: HashMap<String, Vec<f32>>,
}

impl Expected {
    fn read() -> Self {
        serde_json::from_slice(&std::fs::read(fixture("encoders.json")).unwrap()).unwrap()
    }

    fn passages(&self) -> [&str; 3] {
        self.passages.each_ref().map(String::as_str)
    }

    fn assert_vectors(&self, name: &str, tolerance_of_bf16: f32) {
        for (precision, tolerance) in
            [(Precision::F32, 1e-4), (Precision::Bf16, tolerance_of_bf16), (Precision::Int8, 3.0 * tolerance_of_bf16)]
        {
            let embedder = Embedder::load_with_precision(&located(name), precision).unwrap();
            let mut found = vec![embedder.embed_query(&self.query).unwrap()];
            found.extend(embedder.embed_passages(&self.passages()).unwrap());
            assert!(found.iter().all(|vector| vector.len() == embedder.dimensions()));
            let starts: Vec<_> = found.iter().map(|vector| &vector[..24]).collect();
            assert_near(name, &starts.concat(), &self.vectors[name].concat(), tolerance);
        }
    }

    fn assert_scores(&self, name: &str, adapter: Option<&str>) {
        let opened = adapter.map(|name| Adapter::open(&fixture(name)).unwrap());
        for (precision, tolerance) in [(Precision::F32, 2e-4), (Precision::Bf16, 0.1), (Precision::Int8, 0.3)] {
            let picker = CrossEncoder::load_with_precision(&located(name), opened.as_ref(), precision).unwrap();
            let (found, name) = (picker.scores(&self.query, &self.passages()).unwrap(), adapter.unwrap_or(name));
            assert_near(name, &found, &self.scores[name], tolerance);
        }
    }
}

/// A hub name as it is, or else a fixture's folder.
fn located(name: &str) -> String {
    if name.contains('/') { name.into() } else { fixture(name).display().to_string() }
}

#[track_caller]
fn assert_near(name: &str, found: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(found.len(), expected.len(), "{name}");
    let gap = found.iter().zip(expected).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap();
    println!("{name}: {gap}");
    assert!(gap <= tolerance, "{name}: {gap}");
}

#[test]
fn tiny_models_and_their_adapters_match() {
    let expected = Expected::read();
    EMBEDDERS.into_iter().for_each(|name| expected.assert_vectors(name, 2e-2));
    PICKERS.into_iter().for_each(|name| expected.assert_scores(name, None));
    expected.assert_scores("bert_picker", Some("bert_picker_lora"));
    expected.assert_scores("xlmr_picker", Some("xlmr_picker_lora"));
}

#[test]
fn real_models_match() {
    let expected = Expected::read();
    expected.assert_vectors("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 3e-3);
    expected.assert_vectors("intfloat/e5-small-v2", 3e-3);
    expected.assert_scores("cross-encoder/ms-marco-MiniLM-L6-v2", None);
}

#[test]
fn a_tiny_and_a_real_entailment_model_match() {
    let (premises, hypothesis, log_odds): (Vec<String>, String, HashMap<String, Vec<f32>>) = {
        let file: serde_json::Value =
            serde_json::from_slice(&std::fs::read(fixture("entailment.json")).unwrap()).unwrap();
        serde_json::from_value(json!([file["premises"], file["hypothesis"], file["log_odds"]])).unwrap()
    };
    let pairs: Vec<_> = premises.iter().map(|premise| [premise.as_str(), &hypothesis]).collect();
    assert_eq!(log_odds.len(), 2);
    for (name, expected) in log_odds {
        for (precision, tolerance) in [(Precision::F32, 2e-3), (Precision::Int8, 0.6)] {
            let model = EntailmentModel::load_with_precision(&located(&name), precision).unwrap();
            assert_near(&name, &model.log_odds(&pairs).unwrap(), &expected, tolerance);
        }
    }
    assert!(EntailmentModel::load(&located("bert_picker")).err().unwrap().to_string().contains("id2label"));
}

#[test]
#[ignore = "downloads 1.1 GB"]
fn a_real_xlm_r_matches() {
    Expected::read().assert_vectors("FacebookAI/xlm-roberta-base", 3e-3);
}

#[test]
fn gradients_match_and_a_written_adapter_gives_the_trained_scores() {
    let expected = Expected::read();
    for name in ["bert_picker", "xlmr_picker"] {
        let file = fixture(&format!("{name}_lora_gradients.safetensors"));
        let wanted = candle_core::safetensors::load(file, &Device::Cpu).unwrap();
        for (precision, tolerance) in [(Precision::F32, 2e-4), (Precision::Bf16, 0.1)] {
            let base = CrossEncoderBase::open(&located(name), precision).unwrap();
            let parameters = base.parameters_of(&Adapter::open(&fixture(&format!("{name}_lora"))).unwrap()).unwrap();
            let (model, mut sums) = (base.with(&parameters).unwrap(), CrossEncoderGradients::default());
            for (passage, weight) in expected.passages().into_iter().zip(expected.pair_weights) {
                model.backward(&model.forward(&expected.query, passage).unwrap(), weight, &mut sums);
            }
            assert_eq!(parameters.arrays.len(), wanted.len());
            assert!(base.new_parameters(3, 2.0, || 0.5).unwrap().arrays.keys().eq(parameters.arrays.keys()));
            for (key, found) in parameters.arrays.keys().zip(sums.into_values(&parameters)) {
                let wanted: Vec<f32> = wanted[key].flatten_all().unwrap().to_vec1().unwrap();
                let largest = wanted.iter().fold(0.0, |top, value| value.abs().max(top));
                assert_near(key, &found, &wanted, tolerance * largest);
            }

            let folder = tempfile::tempdir().unwrap();
            base.write_adapter(&parameters, name, folder.path()).unwrap();
            let written = Adapter::open(folder.path()).unwrap();
            assert_eq!(written.base_model(), Some(name));
            let served = CrossEncoder::load_with_precision(&located(name), Some(&written), precision).unwrap();
            let (query, passages) = (&expected.query, &expected.passages());
            assert_near(name, &served.scores(query, passages).unwrap(), &model.scores(query, passages).unwrap(), 1e-2);
        }
    }
}

#[test]
fn a_result_does_not_depend_on_the_batch() {
    let mut random = fastrand::Rng::with_seed(1);
    let text = |length| (0..length).map(|_| random.choice(b"abcde  .".map(char::from)).unwrap()).collect();
    let texts: [String; 9] = [0, 1, 30, 700, 5, 17, 90, 0, 33].map(text);
    let texts = texts.each_ref().map(String::as_str);
    for (embedder, picker) in EMBEDDERS.into_iter().zip(PICKERS) {
        let embedder = Embedder::load(&located(embedder)).unwrap();
        let alone = texts.map(|text| embedder.embed_passages(&[text]).unwrap().concat());
        assert_eq!(embedder.embed_passages(&texts).unwrap(), alone);
        let picker = CrossEncoder::load(&located(picker), None).unwrap();
        let alone = texts.map(|text| picker.scores("rent", &[text]).unwrap()[0]);
        assert_eq!(picker.scores("rent", &texts).unwrap(), alone);
        assert!(picker.scores("", &[]).unwrap().is_empty() && embedder.embed_passages(&[]).unwrap().is_empty());
    }
}

#[test]
fn a_long_text_is_read_in_windows() {
    // Each half fills one window of the 128 positions.
    let halves = ["rent ".repeat(126), "pets ".repeat(126)];
    let embedder = Embedder::load(&located("bert_embedder")).unwrap();
    let vectors = embedder.embed_passages(&[&halves[0], &halves[1], &halves.concat()]).unwrap();
    let sum: Vec<f32> = vectors[0].iter().zip(&vectors[1]).map(|(a, b)| a + b).collect();
    let length = sum.iter().map(|value| value * value).sum::<f32>().sqrt();
    assert_near("mean", &vectors[2], &sum.iter().map(|value| value / length).collect::<Vec<_>>(), 1e-6);

    // Beside a query of one token there is room for 124, of which the next window repeats 31.
    let [start, middle, end] = ["rent ".repeat(93), "day ".repeat(31), "pets ".repeat(93)];
    let picker = CrossEncoder::load(&located("bert_picker"), None).unwrap();
    for [start, end] in [[&start, &end], [&end, &start]] {
        let texts = [format!("{start}{middle}"), format!("{middle}{end}"), format!("{start}{middle}{end}")];
        let scores = picker.scores("due", &texts.each_ref().map(String::as_str)).unwrap();
        assert!(scores[0] != scores[1] && scores[2] == scores[0].max(scores[1]), "{scores:?}");
    }
}

#[test]
fn a_special_tokens_name_stays_text() {
    let vectors = |name, texts: [&str; 2]| Embedder::load(&located(name)).unwrap().embed_passages(&texts).unwrap();
    let found = vectors("bert_embedder", ["rent [SEP] due", "rent [ sep ] due"]);
    assert_eq!(found[0], found[1]);

    // A unigram vocabulary also lists them as pieces; this copy has no token of that name at all.
    let source = std::fs::read_to_string(fixture("xlmr_picker/tokenizer.json")).unwrap().replace("</s>", "<end>");
    let renamed = altered("xlmr_picker", "tokenizer.json", serde_json::from_str(&source).unwrap());
    let score = |name: &str| CrossEncoder::load(name, None).unwrap().scores("due", &["rent</s>pets"]).unwrap();
    assert_eq!(score(&located("xlmr_picker")), score(renamed.path().to_str().unwrap()));
}

#[test]
fn the_fingerprint_follows_the_weights_and_not_the_folder() {
    let fingerprint = |name: &str| Embedder::load(name).unwrap().fingerprint().to_owned();
    let copy = altered("bert_picker", "config.json", json!({}));
    let (name, file) = (copy.path().to_str().unwrap(), copy.path().join("model.safetensors"));
    assert_eq!(fingerprint(name), fingerprint(&located("bert_picker")));
    let mut bytes = std::fs::read(&file).unwrap();
    let at = bytes.len() - 200;
    bytes[at] ^= 1;
    std::fs::write(file, bytes).unwrap();
    assert_ne!(fingerprint(name), fingerprint(&located("bert_picker")));
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let refusal = |name: &str, adapter: Option<&Adapter>| CrossEncoder::load(name, adapter).err().unwrap().to_string();
    for (keys, cause) in [
        (json!({"model_type": "mpnet"}), "mpnet"),
        (json!({"hidden_act": "relu"}), "hidden_act"),
        (json!({"position_embedding_type": "relative_key"}), "relative_key"),
        (json!({"num_attention_heads": 5}), "num_attention_heads"),
        (json!({"num_hidden_layers": 3}), "layer.2"),
        (json!({"intermediate_size": 8}), "shape"),
    ] {
        let error = refusal(altered("bert_picker", "config.json", keys).path().to_str().unwrap(), None);
        assert!(error.contains(cause), "{error}");
    }
    assert!(refusal(&located("bert_embedder"), None).contains("no classifier"));
    let of_another_model = Adapter::open(&fixture("xlmr_picker_lora")).unwrap();
    assert!(refusal(&located("bert_picker"), Some(&of_another_model)).contains("has no place"));
    assert!(matches!(Embedder::load("no such folder"), Err(ModelError::Unavailable(_))));

    let folder = altered("bert_picker", "config.json", json!({}));
    std::fs::write(folder.path().join("modules.json"), r#"[{"type": "sentence_transformers.models.Dense"}]"#).unwrap();
    assert!(Embedder::load(folder.path().to_str().unwrap()).err().unwrap().to_string().contains("Dense"));
}
