//! Qwen3 (dense and MoE), Qwen2.5 and Llama: one definition, on any [`Backend`].

mod adapter;
mod kv_cache;
mod layers;
mod loading;
mod mixture;
mod rope;
mod spec;

use candle_core::{DType, Result, Tensor};

pub use adapter::Adapter;
pub use kv_cache::KvCache;
pub use layers::Weights;

use crate::backend::Backend;
use crate::config::ModelConfig;
use layers::{Attention, Builder, Linear, Mlp};
use mixture::Mixture;
use spec::Spec;

const EMBEDDING: &str = "model.embed_tokens";
const HEAD: &str = "lm_head";

pub struct Transformer<B: Backend> {
    backend: B,
    config: ModelConfig,
    spec: Spec,
    embedding: B::Matrix,
    layers: Vec<Layer<B>>,
    norm: Tensor,
    /// None if it is the embedding.
    head: Option<Linear<B>>,
    fingerprint: String,
}

struct Layer<B: Backend> {
    attention_norm: Tensor,
    attention: Attention<B>,
    feed_norm: Tensor,
    feed: Feed<B>,
}

enum Feed<B: Backend> {
    Dense(Mlp<B>),
    Sparse(Mixture<B>),
}

/// One sequence's part of a batch.
pub struct Segment<'a, K> {
    /// What follows the tokens in `kv`, and is added to it. Not empty.
    pub tokens: &'a [u32],
    pub kv: &'a mut KvCache<K>,
    /// For how many of the last tokens logits are wanted.
    pub logits: usize,
}

impl<B: Backend> Transformer<B> {
    pub fn new(backend: B, config: ModelConfig, weights: &mut dyn Weights) -> Result<Self> {
        let spec = Spec::new(&config).map_err(|cause| candle_core::Error::Msg(format!("config.json: {cause}")))?;
        let mut builder = Builder { backend: &backend, config: &config, spec: &spec, weights };
        // The largest tensors come first, while there is most room for their unpacked copies.
        let table = [config.vocabulary_size, config.hidden_size];
        let embedding = backend.matrix(&builder.weights.tensor(&format!("{EMBEDDING}.weight"), &table)?, false)?;
        let head = (!spec.is_tied).then(|| builder.linear(HEAD, table, false)).transpose()?;
        let layers = (0..config.layers).map(|number| Layer::new(&mut builder, number)).collect::<Result<_>>()?;
        let norm = builder.vector("model.norm.weight", config.hidden_size)?;
        Ok(Self { backend, config, spec, embedding, layers, norm, head, fingerprint: String::new() })
    }

    pub fn backend(&self) -> &B {
        &self.backend
    }

    pub fn config(&self) -> &ModelConfig {
        &self.config
    }

    /// Differs between loaded models whose KV may differ: by weights, adapter, configuration or backend.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    pub fn new_kv(&self) -> KvCache<B::Kv> {
        let layer = self.backend.new_kv(self.config.kv_heads, self.config.head_size);
        KvCache { layers: vec![layer; self.layers.len()], tokens: 0 }
    }

    /// Runs several sequences as one batch. Returns the wanted logits in order, as f32 `[row, vocabulary]`.
    /// After an error the segments' KV is of no use.
    pub fn forward(&self, segments: &mut [Segment<B::Kv>]) -> Result<Tensor> {
        let (backend, device) = (&self.backend, self.backend.device());
        let (mut tokens, mut positions, mut wanted) = (Vec::new(), Vec::new(), Vec::new());
        for segment in segments.iter_mut() {
            tokens.extend(segment.tokens);
            positions.extend(segment.kv.tokens..segment.kv.tokens + segment.tokens.len());
            wanted.extend((tokens.len() - segment.logits..tokens.len()).map(|row| row as u32));
            segment.kv.tokens += segment.tokens.len();
        }
        let (cos, sin) = self.spec.rope.tables(positions.into_iter());
        let table = |values| Tensor::from_vec(values, (tokens.len(), ()), device)?.to_dtype(backend.dtype());
        let rope = [table(cos)?, table(sin)?];

        let mut x = backend.embed(&tokens, &self.embedding)?;
        for (number, layer) in self.layers.iter().enumerate() {
            let mut sequences: Vec<_> =
                segments.iter_mut().map(|segment| (&mut segment.kv.layers[number], segment.tokens.len())).collect();
            let normed = backend.rms_norm(&x, &layer.attention_norm, self.spec.epsilon)?;
            x = (x + layer.attention.forward(backend, &normed, &rope, &mut sequences)?)?;
            let normed = backend.rms_norm(&x, &layer.feed_norm, self.spec.epsilon)?;
            x = match &layer.feed {
                Feed::Dense(mlp) => x + mlp.forward(backend, &normed)?,
                Feed::Sparse(mixture) => x + mixture.forward(backend, &normed)?,
            }?;
        }
        if wanted.is_empty() {
            return Tensor::zeros((0, self.config.vocabulary_size), DType::F32, &candle_core::Device::Cpu);
        }
        let x = backend.rms_norm(&x.index_select(&Tensor::new(wanted, device)?, 0)?, &self.norm, self.spec.epsilon)?;
        match &self.head {
            Some(head) => head.forward(backend, &x)?,
            None => backend.linear(&x, &self.embedding)?,
        }
        .to_dtype(DType::F32)
    }
}

impl<B: Backend> Layer<B> {
    fn new(builder: &mut Builder<B>, number: usize) -> Result<Self> {
        let (name, spec, hidden) =
            (|part: &str| format!("model.layers.{number}.{part}"), builder.spec, builder.config.hidden_size);
        Ok(Self {
            attention_norm: builder.vector(&name("input_layernorm.weight"), hidden)?,
            attention: builder.attention(&name("self_attn"))?,
            feed_norm: builder.vector(&name("post_attention_layernorm.weight"), hidden)?,
            feed: match spec.mixture.as_ref().filter(|mixture| mixture.holds(number)) {
                Some(mixture) => Feed::Sparse(Mixture::new(builder, &name("mlp"), mixture)?),
                None => Feed::Dense(builder.mlp(&name("mlp"), spec.inner_size)?),
            },
        })
    }
}
