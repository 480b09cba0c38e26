//! The small models that find passages and check claims, on BERT, XLM-R, DeBERTa or a Qwen3 decoder.

mod bert;
mod cross_encoder;
mod decoder;
mod embedder;
mod entailment;
mod frame;
mod sentence_config;
mod text_tokenizer;
mod training;
mod unigram;

use std::path::Path;

pub use cross_encoder::CrossEncoder;
pub use embedder::Embedder;
pub use entailment::EntailmentModel;
pub use training::{CrossEncoderBase, CrossEncoderGradients, ScoredPair, TrainingCrossEncoder};

use crate::error::{ModelError, read_json};

type Result<T> = std::result::Result<T, ModelError>;

/// 8 bits, but with AMX, which only the products of bf16 use.
fn served_precision() -> crate::Precision {
    let has_amx = crate::kernels::Isa::chosen().is_ok_and(|isa| isa.name() == "amx");
    if has_amx { crate::Precision::Bf16 } else { crate::Precision::Int8 }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Bert,
    /// BERT whose positions start after the padding token's id, and whose classifier has no pooler.
    Roberta,
    /// BERT that knows only how far apart tokens are.
    Deberta,
    Qwen3,
}

impl Family {
    fn of(folder: &Path) -> Result<Self> {
        let file = folder.join("config.json");
        let kind = &read_json(&file)?["model_type"];
        match kind.as_str() {
            Some("bert") => Ok(Self::Bert),
            Some("xlm-roberta" | "roberta") => Ok(Self::Roberta),
            Some("deberta-v2") => Ok(Self::Deberta),
            Some("qwen3") => Ok(Self::Qwen3),
            _ => {
                let cause =
                    format!("`model_type` is {kind}; supported are bert, xlm-roberta, roberta, deberta-v2 and qwen3");
                Err(ModelError::in_file(&file, cause))
            }
        }
    }
}

fn check_config(folder: &Path) -> Result<()> {
    match Family::of(folder)? {
        Family::Qwen3 => crate::ModelConfig::read(&folder.join("config.json")).map(drop),
        family => bert::BertConfig::read(folder, family).map(drop),
    }
}

fn check_finite(values: &[f32]) -> Result<()> {
    match values.iter().all(|value| value.is_finite()) {
        true => Ok(()),
        false => Err(ModelError::Failed("the model's output is not a number; its weights may be damaged".into())),
    }
}
