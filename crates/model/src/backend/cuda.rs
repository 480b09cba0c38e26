//! The operations on an NVIDIA GPU in bf16: cuBLAS for the products, and our kernels for the rest.

use candle_core::{DType, Device, Result, Tensor};

use super::{Attended, Backend, Backward, CandleBackend, Choice, Precision};
use crate::kernels::cuda::{CudaKv, Kernels};

pub struct CudaBackend {
    candle: CandleBackend,
    kernels: Kernels,
}

impl CudaBackend {
    /// None if the kernels do not cover this device or head size.
    pub fn new(device: &Device, head_size: usize) -> Result<Option<Self>> {
        let (Device::Cuda(cuda), candle) = (device, CandleBackend::new(device.clone(), Precision::Bf16)?) else {
            return Ok(None);
        };
        Ok(Kernels::load(cuda, head_size)?.map(|kernels| Self { candle, kernels }))
    }

    #[must_use]
    pub fn with_int8_kv(mut self, has_int8_kv: bool) -> Self {
        self.kernels.has_int8_kv = has_int8_kv;
        self
    }
}

impl Backend for CudaBackend {
    type Matrix = Tensor;
    type Kv = CudaKv;

    fn name(&self) -> String {
        if self.kernels.has_int8_kv { "fused bf16, int8 KV" } else { "fused bf16" }.into()
    }

    fn device(&self) -> &Device {
        self.candle.device()
    }

    fn dtype(&self) -> DType {
        DType::BF16
    }

    fn matrix(&self, weight: &Tensor, _: super::Accuracy) -> Result<Tensor> {
        weight.to_device(self.device())?.to_dtype(DType::BF16)
    }

    fn linear(&self, x: &Tensor, matrix: &Tensor) -> Result<Tensor> {
        self.candle.linear(x, matrix)
    }

    fn embed(&self, tokens: &[u32], matrix: &Tensor) -> Result<Tensor> {
        self.candle.embed(tokens, matrix)
    }

    fn rms_norm(&self, x: &Tensor, weight: &Tensor, epsilon: f64) -> Result<Tensor> {
        self.kernels.rms_norm(x, weight, epsilon)
    }

    fn rope(&self, x: &Tensor, cos: &Tensor, sin: &Tensor) -> Result<Tensor> {
        self.kernels.rope(x, cos, sin)
    }

    fn swiglu(&self, gate: &Tensor, up: &Tensor) -> Result<Tensor> {
        self.kernels.swiglu(gate, up)
    }

    fn new_kv(&self, heads: usize, _head_size: usize) -> CudaKv {
        self.kernels.new_kv(heads)
    }

    fn attend(&self, qkv: [&Tensor; 3], sequences: &mut [(&mut CudaKv, usize)]) -> Result<Tensor> {
        self.kernels.attend(qkv, sequences)
    }
}

impl Backward for CudaBackend {
    fn linear_backward(&self, grad: &Tensor, matrix: &Tensor) -> Result<Tensor> {
        self.candle.linear_backward(grad, matrix)
    }

    fn rms_norm_backward(&self, grad: &Tensor, x: &Tensor, weight: &Tensor, epsilon: f64) -> Result<Tensor> {
        self.kernels.rms_norm_backward(grad, x, weight, epsilon)
    }

    fn swiglu_backward(&self, grad: &Tensor, gate: &Tensor, up: &Tensor) -> Result<[Tensor; 2]> {
        self.kernels.swiglu_backward(grad, gate, up)
    }

    fn attend_tree(&self, qkv: [&Tensor; 3], until: &[u32]) -> Result<Attended> {
        self.kernels.attend_tree(qkv, until)
    }

    fn attend_tree_backward(
        &self,
        grad: &Tensor,
        qkv: [&Tensor; 3],
        attended: &Attended,
        until: &[u32],
    ) -> Result<[Tensor; 3]> {
        self.kernels.attend_tree_backward(grad, qkv, attended, until)
    }

    fn score(&self, logits: &Tensor, choices: &[&Choice], temperature: f32) -> Result<(Vec<f32>, Tensor)> {
        self.kernels.score(logits, choices, temperature)
    }
}
