//! Makes a transformer's parts from named weights.

use std::collections::HashMap;
use std::sync::Arc;

use candle_core::{Result, Tensor};

use super::layers::{Attention, Embedding, FeedForward, Layer, Linear, Mlp, Norm};
use super::mixture::Mixture;
use super::spec::{MixtureSpec, Spec};
use super::training::Parameters;
use crate::backend::Backend;
use crate::config::ModelConfig;

/// Where a transformer gets its weights.
pub trait WeightSource {
    /// The tensor `name`, which must have this shape.
    fn tensor(&mut self, name: &str, shape: &[usize]) -> Result<Tensor>;

    /// Low-rank factors `[rank, inputs]` and `[outputs, rank]` whose product is added to a linear layer.
    fn update(&mut self, _module: &str, _shape: [usize; 2]) -> Result<Option<[Tensor; 2]>> {
        Ok(None)
    }
}

/// Weights that have been loaded, for further models on the same base to share.
pub struct Frozen<B: Backend> {
    matrices: HashMap<String, Arc<B::Matrix>>,
    vectors: HashMap<String, Tensor>,
}

impl<B: Backend> Default for Frozen<B> {
    fn default() -> Self {
        Self { matrices: HashMap::new(), vectors: HashMap::new() }
    }
}

pub struct Builder<'a, B: Backend> {
    pub backend: &'a B,
    pub config: &'a ModelConfig,
    pub spec: &'a Spec,
    pub weights: &'a mut dyn WeightSource,
    pub frozen: &'a mut Frozen<B>,
    /// Takes the place of `weights` in all that it holds.
    pub trained: Option<&'a Parameters>,
}

impl<B: Backend> Builder<'_, B> {
    pub fn layer(&mut self, number: usize) -> Result<Layer<B>> {
        let (name, spec) = (|part: &str| format!("model.layers.{number}.{part}"), self.spec);
        Ok(Layer {
            attention_norm: self.norm(&name("input_layernorm"), self.config.hidden_size)?,
            attention: self.attention(&name("self_attn"))?,
            feed_norm: self.norm(&name("post_attention_layernorm"), self.config.hidden_size)?,
            feed: match spec.mixture.as_ref().filter(|mixture| mixture.holds(number)) {
                Some(mixture) => FeedForward::Sparse(self.mixture(&name("mlp"), mixture)?),
                None => FeedForward::Dense(self.mlp(&name("mlp"), spec.inner_size)?),
            },
        })
    }

    pub fn embedding(&mut self, module: &str, shape: [usize; 2]) -> Result<Embedding<B>> {
        let (weight, mut update, mut spread) = (self.matrix(module, shape)?, None, None);
        if let Some([down, up]) = self.trained.map_or(Ok(None), |trained| trained.update(module, shape))? {
            spread = Some(self.backend.matrix(&down.t()?.contiguous()?, true)?);
            update = Some([self.backend.matrix(&down, true)?, self.backend.matrix(&up, true)?]);
        }
        Ok(Embedding { table: Linear { module: module.into(), weight, bias: None, update }, spread })
    }

    pub fn norm(&mut self, module: &str, size: usize) -> Result<Norm> {
        let name = format!("{module}.weight");
        Ok(Norm { weight: self.vector(&name, size)?, name, epsilon: self.spec.epsilon })
    }

    pub fn linear(&mut self, module: &str, shape: [usize; 2], bias: bool) -> Result<Linear<B>> {
        let weight = self.matrix(module, shape)?;
        let bias = bias.then(|| self.vector(&format!("{module}.bias"), shape[0])).transpose()?;
        let factors = match self.trained {
            Some(trained) => trained.update(module, shape)?,
            None => self.weights.update(module, shape)?,
        };
        let update = match factors {
            Some([down, up]) => Some([self.backend.matrix(&down, true)?, self.backend.matrix(&up, true)?]),
            None => None,
        };
        Ok(Linear { module: module.into(), weight, bias, update })
    }

    fn matrix(&mut self, module: &str, shape: [usize; 2]) -> Result<Arc<B::Matrix>> {
        // A router's few weights decide which experts run at all.
        let (name, is_router) = (format!("{module}.weight"), module.ends_with(".gate"));
        if let Some(weight) = self.trained.and_then(|trained| trained.tensor(&name, &shape)) {
            return self.backend.matrix(&weight?, is_router).map(Arc::new);
        }
        if !self.frozen.matrices.contains_key(&name) {
            let matrix = self.backend.matrix(&self.weights.tensor(&name, &shape)?, is_router)?;
            self.frozen.matrices.insert(name.clone(), Arc::new(matrix));
        }
        Ok(self.frozen.matrices[&name].clone())
    }

    fn vector(&mut self, name: &str, size: usize) -> Result<Tensor> {
        let placed = |vector: Tensor| vector.to_dtype(self.backend.dtype())?.to_device(self.backend.device());
        if let Some(vector) = self.trained.and_then(|trained| trained.tensor(name, &[size])) {
            return placed(vector?);
        }
        if !self.frozen.vectors.contains_key(name) {
            self.frozen.vectors.insert(name.into(), placed(self.weights.tensor(name, &[size])?)?);
        }
        Ok(self.frozen.vectors[name].clone())
    }

    fn mlp(&mut self, module: &str, inner: usize) -> Result<Mlp<B>> {
        let (hidden, bias) = (self.config.hidden_size, self.spec.mlp_bias);
        Ok(Mlp {
            gate: self.linear(&format!("{module}.gate_proj"), [inner, hidden], bias)?,
            up: self.linear(&format!("{module}.up_proj"), [inner, hidden], bias)?,
            down: self.linear(&format!("{module}.down_proj"), [hidden, inner], bias)?,
        })
    }

    fn mixture(&mut self, module: &str, spec: &MixtureSpec) -> Result<Mixture<B>> {
        let router = self.linear(&format!("{module}.gate"), [spec.experts, self.config.hidden_size], false)?;
        let experts = (0..spec.experts).map(|number| self.mlp(&format!("{module}.experts.{number}"), spec.inner_size));
        Ok(Mixture {
            router,
            experts: experts.collect::<Result<_>>()?,
            chosen: spec.chosen,
            renormalise: spec.renormalise,
        })
    }

    fn attention(&mut self, module: &str) -> Result<Attention<B>> {
        let ModelConfig { hidden_size: hidden, heads, kv_heads, head_size, .. } = *self.config;
        let Spec { qkv_bias, output_bias, has_qk_norm, .. } = *self.spec;
        let mut norm = |name| self.norm(&format!("{module}.{name}"), head_size);
        let norms = if has_qk_norm { Some([norm("q_norm")?, norm("k_norm")?]) } else { None };
        let mut input = |name, heads| self.linear(&format!("{module}.{name}"), [heads * head_size, hidden], qkv_bias);
        Ok(Attention {
            inputs: [input("q_proj", heads)?, input("k_proj", kv_heads)?, input("v_proj", kv_heads)?],
            norms,
            output: self.linear(&format!("{module}.o_proj"), [hidden, heads * head_size], output_bias)?,
            head_size,
        })
    }
}
