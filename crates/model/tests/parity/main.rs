//! The transformer against transformers. `scripts/make_parity_fixtures.py` makes the expected values.

mod encoders;
mod gradients;
mod refusals;

use std::path::{Path, PathBuf};

use candle_core::{Device, Tensor};
use ear_model::{Adapter, Backend, CandleBackend, CpuBackend, ModelFiles, Precision, Segment, Transformer};

fn fixture(name: &str) -> PathBuf {
    // Cargo runs tests in their package's folder.
    Path::new("tests/parity/fixtures").join(name)
}

fn open(folder: &Path) -> ModelFiles {
    ModelFiles::open(folder.to_str().unwrap()).unwrap()
}

/// The largest difference from the expected logits, with the tokens read in uneven chunks.
fn gap<B: Backend>(backend: B, model_files: &ModelFiles, adapter: Option<&Adapter>, expected: &str) -> f32 {
    let expected = candle_core::safetensors::load(fixture(&format!("{expected}.safetensors")), &Device::Cpu).unwrap();
    let tokens: Vec<u32> = expected["tokens"].to_dtype(candle_core::DType::U32).unwrap().to_vec1().unwrap();
    let model = Transformer::load(backend, model_files, adapter).unwrap();
    let mut kv = model.new_kv();
    let chunks = [&tokens[..1], &tokens[1..140], &tokens[140..141], &tokens[141..]];
    let rows =
        chunks.map(|tokens| model.forward(&mut [Segment { tokens, kv: &mut kv, logits: tokens.len() }]).unwrap());

    let logits = Tensor::cat(&rows, 0).unwrap().to_device(&Device::Cpu).unwrap();
    let found = logits.index_select(&expected["positions"], 0).unwrap().index_select(&expected["columns"], 1).unwrap();
    let gaps: Vec<f32> =
        (found - &expected["logits"]).unwrap().abs().unwrap().flatten_all().unwrap().to_vec1().unwrap();
    gaps.into_iter().max_by(f32::total_cmp).unwrap()
}

/// The candle backend runs on the GPU where there is one.
#[track_caller]
fn assert_parity(model_files: &ModelFiles, adapter: Option<&Adapter>, expected: &str) {
    let candle = CandleBackend::new(ear_model::gpu().unwrap_or(Device::Cpu), Precision::F32).unwrap();
    let cpu = CpuBackend::new(Precision::F32).unwrap();
    let gaps = [gap(candle, model_files, adapter, expected), gap(cpu, model_files, adapter, expected)];
    println!("{expected}: {gaps:?}");
    assert!(gaps.iter().all(|&gap| gap < 1e-3), "{expected}: {gaps:?}");
}

#[test]
fn every_architecture_and_rope_matches() {
    for name in ["dense", "untied", "mixture", "half_mixture", "yarn", "qwen2", "llama3"] {
        assert_parity(&open(&fixture(name)), None, name);
    }
    assert!(open(&fixture("mixture")).weights.len() > 1, "one fixture should be sharded");
}

#[test]
fn a_wrong_rope_would_show() {
    for name in ["yarn", "qwen2", "llama3"] {
        let mut model_files = open(&fixture(name));
        model_files.config.rope_scaling = None;
        assert!(gap(CpuBackend::new(Precision::F32).unwrap(), &model_files, None, name) > 0.1, "{name}");
    }
}

#[test]
fn adapters_match() {
    for (name, base) in
        [("lora_rows", "dense"), ("lora_new_rows", "dense"), ("lora_tables", "dense"), ("lora_untied", "untied")]
    {
        assert_parity(&open(&fixture(base)), Some(&Adapter::open(&fixture(name)).unwrap()), name);
    }
}

#[test]
fn smollm2_matches_and_smaller_precisions_stay_near() {
    let model_files = ModelFiles::open("HuggingFaceTB/SmolLM2-135M-Instruct").unwrap();
    assert_parity(&model_files, None, "smollm2");
    for (precision, limit) in [(Precision::Bf16, 1.0), (Precision::Int8, 4.0)] {
        let gap = gap(CpuBackend::new(precision).unwrap(), &model_files, None, "smollm2");
        println!("{precision:?}: {gap}");
        assert!(gap < limit, "{precision:?}: {gap}");
    }
}
