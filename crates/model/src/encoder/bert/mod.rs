//! BERT, XLM-R and DeBERTa on the CPU kernels. Texts are packed without padding, and each pack runs on one thread.

mod backward;
mod files;
mod layer;
mod loader;
mod relative;

use rayon::prelude::*;

pub use backward::GradientSums;
pub use files::{BertConfig, BertFiles, CLASSIFIER};
pub use loader::{Loader, parameters_of};

use super::Result;
use super::frame::Input;
use super::sentence_config::Pooling;
use crate::ModelError;
use crate::kernels::{Arithmetic, Dense, LayerNorm, TextRows};
use crate::weights::RowReader;
use layer::{Layer, LayerActivations, Linear};

/// Short texts share a pass over the weights up to this many tokens. More would leave the second-level cache.
const PACK_TOKENS: usize = 192;

pub struct Bert {
    arithmetic: Arithmetic,
    /// Stays in its file: a multilingual table is most of a model, and few of its rows are ever used.
    words: RowReader,
    /// The rows of positions, and those of segments. DeBERTa has neither.
    places: Option<[Dense; 2]>,
    first_position: usize,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

impl Bert {
    pub fn load(loader: &Loader) -> Result<Self> {
        let BertFiles { config, root, .. } = loader.files;
        let (table, width) = (|kind: &str| format!("{root}.embeddings.{kind}_embeddings.weight"), config.hidden_size);
        let layers = (0..config.num_hidden_layers).into_par_iter().map(|number| Layer::load(loader, number));
        let places = || -> Result<_> {
            let positions = loader.matrix(&table("position"), &[config.max_position_embeddings, width])?;
            Ok([positions, loader.matrix(&table("token_type"), &[config.type_vocab_size, width])?])
        };
        Ok(Self {
            arithmetic: loader.arithmetic,
            words: loader.files.tensor(&table("word"), &[config.vocab_size, width])?.row_reader()?,
            places: config.relative.is_none().then(places).transpose()?,
            first_position: config.first_position,
            norm: loader.norm(&format!("{root}.embeddings.LayerNorm"))?,
            layers: layers.collect::<Result<_>>()?,
        })
    }

    /// A vector for each input, of any length.
    pub fn pooled(&self, inputs: &[Input], pooling: Pooling) -> Result<Vec<Vec<f32>>> {
        by_packs(inputs, |pack| {
            let states = self.forward(pack, pooling == Pooling::First, None)?;
            let pool = |TextRows { queries: rows, .. }| {
                let mut sum = vec![0.0; states.columns()];
                for row in if pooling == Pooling::Last { rows.end - 1..rows.end } else { rows } {
                    sum.iter_mut().zip(states.row(row)).for_each(|(sum, value)| *sum += value);
                }
                sum
            };
            Ok(text_rows(pack, pooling == Pooling::First).into_iter().map(pool).collect())
        })
    }

    /// The last layer's rows. With `first_only`, that layer works on each input's first token alone.
    fn forward(
        &self,
        pack: &[Input],
        first_only: bool,
        mut saved: Option<&mut Vec<LayerActivations>>,
    ) -> Result<Dense> {
        let mut x = self.embed(pack)?;
        for (layer, number) in self.layers.iter().zip(1..) {
            x = layer.forward(x, text_rows(pack, first_only && number == self.layers.len()), saved.as_deref_mut());
        }
        Ok(x)
    }

    fn embed(&self, pack: &[Input]) -> Result<Dense> {
        let mut x = Dense::zeros(pack.iter().map(Vec::len).sum(), self.norm.weight.columns());
        for (row, (position, token)) in pack.iter().flat_map(|input| input.iter().enumerate()).enumerate() {
            x.row_mut(row).copy_from_slice(&self.words.row(token.id as usize)?);
            let Some([positions, segments]) = &self.places else { continue };
            let position = positions.row(self.first_position + position);
            let segment = segments.row((token.segment as usize).min(segments.rows() - 1));
            for ((out, segment), position) in x.row_mut(row).iter_mut().zip(segment).zip(position) {
                *out = *out + segment + position;
            }
        }
        self.arithmetic.layer_norm(&mut x, &self.norm);
        Ok(x)
    }
}

/// An encoder with a head that turns its first token's row into a logit for each label.
pub struct Classifier {
    bert: Bert,
    hidden: Linear,
    output: Linear,
}

/// What the backward pass needs of one input's forward pass.
pub struct Activations {
    layers: Vec<LayerActivations>,
    state: Dense,
    hidden: Dense,
}

impl Classifier {
    pub fn load(loader: &Loader, labels: usize) -> Result<Self> {
        let ([hidden, output], width) = (loader.files.head, loader.files.config.hidden_size);
        if !loader.has(&format!("{output}.weight")) {
            return Err(ModelError::Failed("it has no classifier, so it is not a cross-encoder".into()));
        }
        let classifier = Self {
            hidden: loader.linear(hidden, [width, width], loader.arithmetic.exact())?,
            output: loader.linear(output, [labels, width], loader.arithmetic.exact())?,
            bert: Bert::load(loader)?,
        };
        loader.check_all_used().map(|()| classifier)
    }

    /// Input by input.
    pub fn logits(&self, inputs: &[Input]) -> Result<Vec<f32>> {
        by_packs(inputs, |pack| Ok(self.head(&self.bert.forward(pack, true, None)?).1))
    }

    pub fn forward_saving(&self, input: &Input) -> Result<(f32, Activations)> {
        let mut layers = Vec::new();
        let state = self.bert.forward(std::slice::from_ref(input), true, Some(&mut layers))?;
        let (hidden, logits) = self.head(&state);
        Ok((logits[0], Activations { layers, state, hidden }))
    }

    fn head(&self, states: &Dense) -> (Dense, Vec<f32>) {
        let mut hidden = self.hidden.forward(states);
        if self.bert.places.is_some() {
            (0..hidden.rows()).for_each(|row| hidden.row_mut(row).iter_mut().for_each(|value| *value = value.tanh()));
        } else {
            self.bert.arithmetic.gelu(&mut hidden);
        }
        let logits = self.output.forward(&hidden).to_values();
        (hidden, logits)
    }
}

fn text_rows(pack: &[Input], first_only: bool) -> Vec<TextRows> {
    let mut end = 0;
    let rows = |(number, input): (usize, &Input)| {
        let keys = end..end + input.len();
        end = keys.end;
        TextRows { queries: if first_only { number..number + 1 } else { keys.clone() }, keys }
    };
    pack.iter().enumerate().map(rows).collect()
}

/// Shares runs of inputs out among the threads, and joins their results in order.
fn by_packs<T: Send>(mut inputs: &[Input], run: impl Fn(&[Input]) -> Result<Vec<T>> + Sync) -> Result<Vec<T>> {
    let share = inputs.iter().map(Vec::len).sum::<usize>().div_ceil(rayon::current_num_threads());
    let mut packs = Vec::new();
    while !inputs.is_empty() {
        let mut tokens = 0;
        let fitting = inputs.iter().take_while(|input| {
            tokens += input.len();
            tokens <= PACK_TOKENS.min(share)
        });
        let (pack, rest) = inputs.split_at(fitting.count().max(1));
        packs.push(pack);
        inputs = rest;
    }
    let results = packs.into_par_iter().with_max_len(1).map(&run).collect::<Result<Vec<_>>>()?;
    Ok(results.into_iter().flatten().collect())
}
