//! The parts of a decoder layer, named as transformers names them.

use candle_core::{Result, Tensor};

use super::spec::Spec;
use crate::backend::Backend;
use crate::config::ModelConfig;

/// Where a transformer gets its weights.
pub trait Weights {
    /// The tensor `name`, which must have this shape.
    fn tensor(&mut self, name: &str, shape: &[usize]) -> Result<Tensor>;

    /// Low-rank factors `[rank, inputs]` and `[outputs, rank]` whose product is added to a linear layer.
    fn update(&mut self, _module: &str, _shape: [usize; 2]) -> Result<Option<[Tensor; 2]>> {
        Ok(None)
    }
}

pub struct Builder<'a, B> {
    pub backend: &'a B,
    pub config: &'a ModelConfig,
    pub spec: &'a Spec,
    pub weights: &'a mut dyn Weights,
}

impl<B: Backend> Builder<'_, B> {
    pub fn vector(&mut self, name: &str, size: usize) -> Result<Tensor> {
        self.weights.tensor(name, &[size])?.to_dtype(self.backend.dtype())?.to_device(self.backend.device())
    }

    pub fn linear(&mut self, module: &str, shape: [usize; 2], bias: bool) -> Result<Linear<B>> {
        // A router's few weights decide which experts run at all.
        let is_router = module.ends_with(".gate");
        let weight = self.backend.matrix(&self.weights.tensor(&format!("{module}.weight"), &shape)?, is_router)?;
        let bias = bias.then(|| self.vector(&format!("{module}.bias"), shape[0])).transpose()?;
        let update = match self.weights.update(module, shape)? {
            Some([down, up]) => Some([self.backend.matrix(&down, true)?, self.backend.matrix(&up, true)?]),
            None => None,
        };
        Ok(Linear { weight, bias, update })
    }

    pub fn mlp(&mut self, module: &str, inner: usize) -> Result<Mlp<B>> {
        let (hidden, bias) = (self.config.hidden_size, self.spec.mlp_bias);
        Ok(Mlp {
            gate: self.linear(&format!("{module}.gate_proj"), [inner, hidden], bias)?,
            up: self.linear(&format!("{module}.up_proj"), [inner, hidden], bias)?,
            down: self.linear(&format!("{module}.down_proj"), [hidden, inner], bias)?,
        })
    }

    pub fn attention(&mut self, module: &str) -> Result<Attention<B>> {
        let ModelConfig { hidden_size: hidden, heads, kv_heads, head_size: size, .. } = *self.config;
        let Spec { qkv_bias, output_bias, has_qk_norm, epsilon, .. } = *self.spec;
        let mut norm = |name| has_qk_norm.then(|| self.vector(&format!("{module}.{name}.weight"), size)).transpose();
        Ok(Attention {
            query_norm: norm("q_norm")?,
            key_norm: norm("k_norm")?,
            query: self.linear(&format!("{module}.q_proj"), [heads * size, hidden], qkv_bias)?,
            key: self.linear(&format!("{module}.k_proj"), [kv_heads * size, hidden], qkv_bias)?,
            value: self.linear(&format!("{module}.v_proj"), [kv_heads * size, hidden], qkv_bias)?,
            output: self.linear(&format!("{module}.o_proj"), [hidden, heads * size], output_bias)?,
            head_size: size,
            epsilon,
        })
    }
}

pub struct Linear<B: Backend> {
    pub weight: B::Matrix,
    bias: Option<Tensor>,
    /// Kept apart from the weights: merged into bf16, most of a small update would be rounded away.
    update: Option<[B::Matrix; 2]>,
}

impl<B: Backend> Linear<B> {
    pub fn forward(&self, backend: &B, x: &Tensor) -> Result<Tensor> {
        let mut y = backend.linear(x, &self.weight)?;
        if let Some([down, up]) = &self.update {
            y = (y + backend.linear(&backend.linear(x, down)?, up)?)?;
        }
        self.bias.iter().try_fold(y, |y, bias| y.broadcast_add(bias))
    }
}

pub struct Mlp<B: Backend> {
    gate: Linear<B>,
    up: Linear<B>,
    down: Linear<B>,
}

impl<B: Backend> Mlp<B> {
    pub fn forward(&self, backend: &B, x: &Tensor) -> Result<Tensor> {
        self.down.forward(backend, &backend.swiglu(&self.gate.forward(backend, x)?, &self.up.forward(backend, x)?)?)
    }
}

pub struct Attention<B: Backend> {
    query: Linear<B>,
    key: Linear<B>,
    value: Linear<B>,
    output: Linear<B>,
    query_norm: Option<Tensor>,
    key_norm: Option<Tensor>,
    head_size: usize,
    epsilon: f64,
}

impl<B: Backend> Attention<B> {
    pub fn forward(
        &self,
        backend: &B,
        x: &Tensor,
        [cos, sin]: &[Tensor; 2],
        sequences: &mut [(&mut B::Kv, usize)],
    ) -> Result<Tensor> {
        let tokens = x.dim(0)?;
        let heads_of = |linear: &Linear<B>| linear.forward(backend, x)?.reshape((tokens, (), self.head_size));
        let rotated = |linear, norm: &Option<Tensor>| match norm {
            Some(norm) => backend.rope(&backend.rms_norm(&heads_of(linear)?, norm, self.epsilon)?, cos, sin),
            None => backend.rope(&heads_of(linear)?, cos, sin),
        };
        let (queries, keys) = (rotated(&self.query, &self.query_norm)?, rotated(&self.key, &self.key_norm)?);
        let attended = backend.attend([&queries, &keys, &heads_of(&self.value)?], sequences)?;
        self.output.forward(backend, &attended.reshape((tokens, ()))?)
    }
}
