//! The few operations that the transformer is written in, and their implementations.

mod backward;
mod candle;
mod candle_backward;
mod choices;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod precision;
mod quantized_cache;

use std::io::{Read, Write};

use candle_core::{DType, Device, Result, Tensor};

pub use backward::{Attended, Backward, Differentiable};
pub use candle::CandleBackend;
pub use choices::{Choice, TokenSet};
pub use cpu::CpuBackend;
#[cfg(feature = "cuda")]
pub use cuda::CudaBackend;
pub use precision::{Accuracy, Precision, PrecisionChoice};

use crate::{ModelConfig, ModelError, StoredTensor};

/// Work that can be done on any backend.
pub trait BackendUser {
    type Output;

    fn run<B: Differentiable>(self, backend: B) -> Self::Output;
}

/// Runs `user` on the fastest backend that this machine has for a model: on the GPU if there is one.
pub fn on_best_backend<U: BackendUser>(
    config: &ModelConfig,
    precision: Precision,
    user: U,
) -> std::result::Result<U::Output, ModelError> {
    let Some(gpu) = crate::gpu() else { return Ok(user.run(CpuBackend::new(precision)?)) };
    #[cfg(feature = "cuda")]
    if precision == Precision::Bf16
        && let Some(backend) = CudaBackend::new(&gpu, config.head_size)?
    {
        return Ok(user.run(backend));
    }
    tracing::debug!(head_size = config.head_size, "the GPU runs plain tensor operations");
    Ok(user.run(CandleBackend::new(gpu, precision)?))
}

/// The same with keys and values in 8 bits, which not every GPU has: see [`gpu_has_kernels`].
pub fn on_backend_with_int8_kv<U: BackendUser>(
    config: &ModelConfig,
    precision: Precision,
    user: U,
) -> std::result::Result<U::Output, ModelError> {
    let Some(_gpu) = crate::gpu() else { return Ok(user.run(CpuBackend::new(precision)?.with_int8_kv(true))) };
    #[cfg(feature = "cuda")]
    if precision == Precision::Bf16
        && let Some(backend) = CudaBackend::new(&_gpu, config.head_size)?
    {
        return Ok(user.run(backend.with_int8_kv(true)));
    }
    Err(ModelError::Failed(format!(
        "a KV in int8 needs a CPU, or bf16 on an NVIDIA GPU from Ampere on with a head size of 16, 32, 64 or 128; \
         this is {} with a head size of {}",
        precision.name(),
        config.head_size
    )))
}

/// Whether there is a GPU that our own kernels cover. Only they have a KV in 8 bits.
pub fn gpu_has_kernels(config: &ModelConfig, precision: Precision) -> bool {
    struct Nothing;
    impl BackendUser for Nothing {
        type Output = ();

        fn run<B: Differentiable>(self, _: B) {}
    }
    crate::gpu().is_some() && on_backend_with_int8_kv(config, precision, Nothing).is_ok()
}

/// Activations are tensors on `device`, of `dtype`, with a row for each token.
pub trait Backend: Send + Sync + 'static {
    type Matrix: Send + Sync;
    type Kv: LayerKv;

    /// Names all that shows in the numbers, so that a saved KV is used only where it was made.
    fn name(&self) -> String;
    fn device(&self) -> &Device;
    fn dtype(&self) -> DType;

    /// Takes in weights of `[output, input]`.
    fn matrix(&self, weight: &Tensor, accuracy: Accuracy) -> Result<Self::Matrix>;

    /// The same from a file, with the CRC-32 of the bytes there.
    fn stored_matrix(&self, stored: &StoredTensor, accuracy: Accuracy) -> Result<(Self::Matrix, u32)> {
        let (weight, checksum) = stored.tensor()?;
        Ok((self.matrix(&weight, accuracy)?, checksum))
    }

    fn linear(&self, x: &Tensor, matrix: &Self::Matrix) -> Result<Tensor>;
    fn embed(&self, tokens: &[u32], matrix: &Self::Matrix) -> Result<Tensor>;
    /// Over the last dimension.
    fn rms_norm(&self, x: &Tensor, weight: &Tensor, epsilon: f64) -> Result<Tensor>;
    /// `x` is `[token, head, dimension]`; `cos` and `sin` are `[token, dimension / 2]`.
    fn rope(&self, x: &Tensor, cos: &Tensor, sin: &Tensor) -> Result<Tensor>;
    fn swiglu(&self, gate: &Tensor, up: &Tensor) -> Result<Tensor>;

    fn new_kv(&self, heads: usize, head_size: usize) -> Self::Kv;
    /// All three are `[token, head, dimension]`, and hold so many tokens of each sequence in turn.
    /// Adds the keys and values to their sequences, then attends causally within each.
    fn attend(&self, qkv: [&Tensor; 3], sequences: &mut [(&mut Self::Kv, usize)]) -> Result<Tensor>;
}

/// One layer's keys and values. A clone is cheap, and shares memory with its source.
pub trait LayerKv: Clone + Send + Sync {
    fn bytes_per_token(&self) -> usize;
    fn truncate(&mut self, length: usize) -> Result<()>;
    fn write(&self, file: &mut dyn Write) -> Result<()>;
    /// Replaces the content with `length` tokens as `write` left them.
    fn read(&mut self, file: &mut dyn Read, length: usize) -> Result<()>;
}
