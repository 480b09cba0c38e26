//! The parts of a decoder layer, named as transformers names them.

use std::sync::Arc;

use candle_core::{Result, Tensor};

use super::mixture::Mixture;
use crate::backend::Backend;

pub struct Linear<B: Backend> {
    pub module: String,
    pub weight: Arc<B::Matrix>,
    pub bias: Option<Tensor>,
    /// Kept apart from the weights: merged into bf16, most of a small update would be rounded away.
    pub update: Option<[B::Matrix; 2]>,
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

/// The table of tokens, which is also the head if the two are tied.
pub struct Embedding<B: Backend> {
    pub table: Linear<B>,
    /// The first factor of the table's update, transposed.
    pub spread: Option<B::Matrix>,
}

impl<B: Backend> Embedding<B> {
    pub fn forward(&self, backend: &B, tokens: &[u32]) -> Result<Tensor> {
        let rows = backend.embed(tokens, &self.table.weight)?;
        match self.table.update.as_ref().zip(self.spread.as_ref()) {
            Some(([_, up], spread)) => rows + backend.linear(&backend.embed(tokens, up)?, spread)?,
            None => Ok(rows),
        }
    }
}

pub struct Norm {
    pub name: String,
    pub weight: Tensor,
    pub epsilon: f64,
}

impl Norm {
    pub fn forward(&self, backend: &impl Backend, x: &Tensor) -> Result<Tensor> {
        backend.rms_norm(x, &self.weight, self.epsilon)
    }
}

pub struct Mlp<B: Backend> {
    pub gate: Linear<B>,
    pub up: Linear<B>,
    pub down: Linear<B>,
}

impl<B: Backend> Mlp<B> {
    /// The outputs of `gate` and `up`.
    pub fn widen(&self, backend: &B, x: &Tensor) -> Result<[Tensor; 2]> {
        Ok([self.gate.forward(backend, x)?, self.up.forward(backend, x)?])
    }

    pub fn narrow(&self, backend: &B, [gate, up]: &[Tensor; 2]) -> Result<Tensor> {
        self.down.forward(backend, &backend.swiglu(gate, up)?)
    }
}

pub enum FeedForward<B: Backend> {
    Dense(Mlp<B>),
    Sparse(Mixture<B>),
}

pub struct Attention<B: Backend> {
    /// For queries, keys and values.
    pub inputs: [Linear<B>; 3],
    /// For queries and keys.
    pub norms: Option<[Norm; 2]>,
    pub output: Linear<B>,
    pub head_size: usize,
}

/// Each is `[token, head, dimension]`.
pub struct Heads {
    /// The queries and keys before their norms, if they have any.
    pub raw: Option<[Tensor; 2]>,
    pub qkv: [Tensor; 3],
}

pub struct Layer<B: Backend> {
    pub attention_norm: Norm,
    pub attention: Attention<B>,
    pub feed_norm: Norm,
    pub feed: FeedForward<B>,
}

/// Each half of a layer also returns what it worked out on the way, which training keeps.
impl<B: Backend> Layer<B> {
    pub fn attention_half(
        &self,
        backend: &B,
        x: &Tensor,
        [cos, sin]: &[Tensor; 2],
        attend: impl FnOnce([&Tensor; 3]) -> Result<Tensor>,
    ) -> Result<(Tensor, Heads)> {
        let Attention { inputs, norms, output, head_size } = &self.attention;
        let (tokens, normed) = (x.dim(0)?, self.attention_norm.forward(backend, x)?);
        let heads_of = |linear: &Linear<B>| linear.forward(backend, &normed)?.reshape((tokens, (), *head_size));
        let (mut queries, mut keys, mut raw) = (heads_of(&inputs[0])?, heads_of(&inputs[1])?, None);
        if let Some([query_norm, key_norm]) = norms {
            let [raw_queries, raw_keys] = raw.insert([queries, keys]);
            (queries, keys) = (query_norm.forward(backend, raw_queries)?, key_norm.forward(backend, raw_keys)?);
        }
        let qkv = [backend.rope(&queries, cos, sin)?, backend.rope(&keys, cos, sin)?, heads_of(&inputs[2])?];
        let mixed = attend(qkv.each_ref())?.reshape((tokens, ()))?;
        Ok(((x + output.forward(backend, &mixed)?)?, Heads { raw, qkv }))
    }

    pub fn feed_half(&self, backend: &B, x: &Tensor) -> Result<(Tensor, Option<[Tensor; 2]>)> {
        let normed = self.feed_norm.forward(backend, x)?;
        match &self.feed {
            FeedForward::Dense(mlp) => {
                let wide = mlp.widen(backend, &normed)?;
                Ok(((x + mlp.narrow(backend, &wide)?)?, Some(wide)))
            }
            FeedForward::Sparse(mixture) => Ok(((x + mixture.forward(backend, &normed)?)?, None)),
        }
    }
}
