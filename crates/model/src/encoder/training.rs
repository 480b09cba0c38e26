//! Trains a BERT or XLM-R cross-encoder: LoRA on every linear map of its layers, and the whole classifier.

use std::collections::BTreeMap;
use std::path::Path;

use rayon::prelude::*;
use serde_json::json;

use super::bert::{Activations, BertFiles, CLASSIFIER, Classifier, GradientSums, Loader, parameters_of};
use super::frame::{Frame, Input};
use super::text_tokenizer::TextTokenizer;
use super::{Family, Result, check_finite};
use crate::model_files::locate;
use crate::training::{Array, DOWN, Parameters, UP};
use crate::{Adapter, ModelError, Precision, hub};

/// The frozen model. It need not have a classifier.
pub struct CrossEncoderBase {
    files: BertFiles,
    tokenizer: TextTokenizer,
    frame: Frame,
    precision: Precision,
}

impl CrossEncoderBase {
    /// `name` is a folder or a hub name.
    pub fn open(name: &str, precision: Precision) -> Result<Self> {
        let folder = locate(name, |name| hub::fetch(name, &super::check_config))?;
        let family = Family::of(&folder)?;
        if !matches!(family, Family::Bert | Family::Roberta) {
            return Err(ModelError::Failed("only BERT and XLM-R models can be trained as cross-encoders".into()));
        }
        let (files, tokenizer) = (BertFiles::open(&folder, family)?, TextTokenizer::read(&folder)?);
        Ok(Self { frame: tokenizer.frame(true, files.config.positions())?, files, tokenizer, precision })
    }

    /// Of its weights.
    pub fn checksum(&self) -> Result<u32> {
        self.files.checksum()
    }

    fn has_classifier(&self) -> bool {
        self.files.tensors.contains_key(&format!("{}.weight", self.files.head[1]))
    }

    /// An adapter that changes nothing yet. `random` gives numbers from 0 to 1.
    pub fn new_parameters(&self, rank: usize, alpha: f32, mut random: impl FnMut() -> f32) -> Result<Parameters> {
        let mut drawn = |shape: &[usize], bound: f32| {
            let values = (0..shape.iter().product()).map(|_| (random() * 2.0 - 1.0) * bound).collect();
            Array { shape: shape.into(), values }
        };
        let (files, mut arrays) = (&self.files, BTreeMap::new());
        for (name, [outputs, inputs]) in (0..files.config.num_hidden_layers).flat_map(|layer| files.linears(layer)) {
            arrays.insert(format!("{name}.{DOWN}"), drawn(&[rank, inputs], (inputs as f32).sqrt().recip()));
            arrays.insert(format!("{name}.{UP}"), drawn(&[outputs, rank], 0.0));
        }
        let width = files.config.hidden_size;
        for (name, outputs) in files.head.into_iter().zip([width, 1]).filter(|(name, _)| name.starts_with(CLASSIFIER)) {
            let parts = [("weight", &[outputs, width][..], (width as f32).sqrt().recip()), ("bias", &[outputs], 0.0)];
            for (part, shape, bound) in parts {
                let name = format!("{name}.{part}");
                let array = match self.has_classifier() {
                    true => Array { shape: shape.into(), values: files.tensor(&name, shape)?.floats()? },
                    false => drawn(shape, bound),
                };
                arrays.insert(name, array);
            }
        }
        Ok(Parameters { arrays, scale: alpha / rank as f32, tokens: Vec::new() })
    }

    /// The weights of an adapter whose factors have one rank, to be trained further.
    pub fn parameters_of(&self, adapter: &Adapter) -> Result<Parameters> {
        let mut parameters = parameters_of(adapter)?;
        let scale = adapter.scale(parameters.rank().unwrap_or(1)) as f32;
        let second_factors = parameters.arrays.iter_mut().filter(|(name, _)| name.ends_with(UP));
        second_factors.flat_map(|(_, array)| &mut array.values).for_each(|value| *value /= scale);
        Ok(Parameters { scale, ..parameters })
    }

    /// The model as it would be served with these parameters.
    pub fn with(&self, parameters: &Parameters) -> Result<TrainingCrossEncoder<'_>> {
        let loader = Loader::new(&self.files, self.precision)?.merging(Some(parameters)).for_training();
        Ok(TrainingCrossEncoder { base: self, classifier: Classifier::load(&loader, 1)? })
    }

    /// As PEFT saves one, in bf16. `base_name` is how its users will find this model. The folder must exist.
    pub fn write_adapter(&self, parameters: &Parameters, base_name: &str, folder: &Path) -> Result<()> {
        let (rank, layer) = (parameters.rank().unwrap_or(1), self.files.in_layer(0, ""));
        let targets = self.files.linears(0).map(|(name, _)| name[layer.len()..].to_owned());
        let config = json!({
            "peft_type": "LORA", "task_type": "SEQ_CLS", "base_model_name_or_path": base_name, "r": rank,
            "lora_alpha": parameters.scale * rank as f32, "lora_dropout": 0.0, "bias": "none", "inference_mode": true,
            "target_modules": targets, "modules_to_save": [CLASSIFIER],
        });
        parameters.write_peft_files(&config, Default::default(), folder)
    }
}

pub struct TrainingCrossEncoder<'a> {
    base: &'a CrossEncoderBase,
    classifier: Classifier,
}

/// A query and a passage after the forward pass.
pub struct ScoredPair {
    pub logit: f32,
    activations: Activations,
}

impl TrainingCrossEncoder<'_> {
    /// As `CrossEncoder::scores`.
    pub fn scores(&self, query: &str, passages: &[&str]) -> Result<Vec<f32>> {
        let score = |passage: &&str| {
            let logits = self.classifier.logits(&self.windows(query, passage)?)?;
            check_finite(&logits).map(|()| logits.into_iter().fold(f32::MIN, f32::max))
        };
        passages.par_iter().map(score).collect()
    }

    /// Of the best window, if there are several.
    pub fn forward(&self, query: &str, passage: &str) -> Result<ScoredPair> {
        let windows = self.windows(query, passage)?;
        let logits = if windows.len() > 1 { self.classifier.logits(&windows)? } else { Vec::new() };
        let best = (0..logits.len()).max_by(|&a, &b| logits[a].total_cmp(&logits[b])).unwrap_or(0);
        let (logit, activations) = self.classifier.forward_saving(&windows[best])?;
        check_finite(&[logit]).map(|()| ScoredPair { logit, activations })
    }

    /// `grad` is the loss's derivative by the pair's logit.
    pub fn backward(&self, pair: &ScoredPair, grad: f32, gradients: &mut CrossEncoderGradients) {
        self.classifier.backward(&pair.activations, grad, &mut gradients.0);
    }

    fn windows(&self, query: &str, passage: &str) -> Result<Vec<Input>> {
        let CrossEncoderBase { tokenizer, frame, .. } = self.base;
        Ok(frame.pairs(&tokenizer.encode(query)?, &tokenizer.encode(passage)?))
    }
}

/// Sums over backward passes.
#[derive(Default)]
pub struct CrossEncoderGradients(GradientSums);

impl CrossEncoderGradients {
    pub fn add(&mut self, other: Self) {
        other.0.0.into_iter().for_each(|(name, gradient)| self.0.add(name, gradient));
    }

    /// One for each of the parameters' arrays, in their order.
    pub fn into_values(self, parameters: &Parameters) -> Vec<Vec<f32>> {
        let values = |(name, array): (&String, &Array)| match self.0.0.get(name) {
            None => vec![0.0; array.values.len()],
            Some(sum) if name.ends_with(UP) => {
                sum.view().transposed().to_values().into_iter().map(|value| value * parameters.scale).collect()
            }
            Some(sum) => sum.to_values(),
        };
        parameters.arrays.iter().map(values).collect()
    }
}
