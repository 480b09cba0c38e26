//! One layer's forward pass.

use std::borrow::Cow;
use std::iter::repeat_n;

use super::loader::Loader;
use crate::encoder::Result;
use crate::kernels::{Arithmetic, Dense, Distances, IntegerMatrix, LayerNorm, Right, TextRows};

pub enum Weight {
    Floats(Right),
    Integers(IntegerMatrix),
}

pub struct Linear {
    pub name: String,
    pub arithmetic: Arithmetic,
    pub weight: Weight,
    pub bias: Dense,
    /// In training, the weights as the backward pass multiplies by them.
    pub untransposed: Option<Right>,
    /// In training, LoRA's first factor transposed, and its second one scaled. Both are merged into `weight`.
    pub factors: Option<[Right; 2]>,
    pub is_trained_whole: bool,
}

impl Linear {
    pub fn forward(&self, x: &Dense) -> Dense {
        let (arithmetic, mut out) = (self.arithmetic, self.bias.select(repeat_n(0, x.rows())));
        match &self.weight {
            Weight::Floats(weight) => arithmetic.add_product(&mut out, &arithmetic.left(x.view()), weight),
            Weight::Integers(weight) => arithmetic.add_integer_product(&mut out, x, weight),
        }
        out
    }
}

pub struct Layer {
    pub arithmetic: Arithmetic,
    pub heads: usize,
    pub qkv: [Linear; 3],
    distances: Option<Distances>,
    pub attention_output: Linear,
    pub attention_norm: LayerNorm,
    pub up: Linear,
    pub down: Linear,
    pub output_norm: LayerNorm,
}

/// What a layer's backward pass needs of its forward pass.
pub struct LayerActivations {
    pub input: Dense,
    pub texts: Vec<TextRows>,
    pub qkv: [Dense; 3],
    pub mixed: Dense,
    pub middle: Dense,
    /// The inputs of the first norm, of GELU, and of the second norm.
    pub before: [Dense; 3],
}

impl Layer {
    pub fn load(loader: &Loader, number: usize) -> Result<Self> {
        let (files, arithmetic) = (loader.files, loader.arithmetic);
        let [query, key, value, output, up, down] =
            files.linears(number).map(|(name, shape)| loader.linear(&name, shape, arithmetic));
        let (query, key) = (query?, key?);
        Ok(Self {
            arithmetic,
            heads: files.config.num_attention_heads,
            distances: files.config.relative.map(|relative| relative.distances(loader, &query, &key)).transpose()?,
            qkv: [query, key, value?],
            attention_output: output?,
            attention_norm: loader.norm(&files.in_layer(number, "attention.output.LayerNorm"))?,
            up: up?,
            down: down?,
            output_norm: loader.norm(&files.in_layer(number, "output.LayerNorm"))?,
        })
    }

    /// Gives a row for each query of `texts`.
    pub fn forward(&self, input: Dense, texts: Vec<TextRows>, saved: Option<&mut Vec<LayerActivations>>) -> Dense {
        let keep = |x: &Dense| saved.is_some().then(|| x.clone());
        let (arithmetic, [query, key, value]) = (self.arithmetic, &self.qkv);
        let asking = asking_rows(&input, &texts);
        let qkv = [query.forward(&asking), key.forward(&input), value.forward(&input)];
        let mixed = match &self.distances {
            Some(distances) => arithmetic.attend_by_distance(&qkv, self.heads, &texts, distances),
            None => arithmetic.attend_both_ways(&qkv, self.heads, &texts),
        };

        let mut middle = self.attention_output.forward(&mixed);
        middle.add(&asking);
        let before_middle = keep(&middle);
        arithmetic.layer_norm(&mut middle, &self.attention_norm);

        let mut wide = self.up.forward(&middle);
        let before_gelu = keep(&wide);
        arithmetic.gelu(&mut wide);
        let mut out = self.down.forward(&wide);
        out.add(&middle);
        let before_out = keep(&out);
        arithmetic.layer_norm(&mut out, &self.output_norm);

        if let (Some(saved), Some(first), Some(second), Some(third)) = (saved, before_middle, before_gelu, before_out) {
            saved.push(LayerActivations { input, texts, qkv, mixed, middle, before: [first, second, third] });
        }
        out
    }
}

/// The rows of `x` that have a query: all, or each text's first.
pub fn asking_rows<'a>(x: &'a Dense, texts: &[TextRows]) -> Cow<'a, Dense> {
    match texts.iter().all(|text| text.queries == text.keys) {
        true => Cow::Borrowed(x),
        false => Cow::Owned(x.select(texts.iter().map(|text| text.keys.start))),
    }
}
