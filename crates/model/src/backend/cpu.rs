//! The operations on the tuned CPU kernels. Activations are f32 at every precision.

use std::io::{Read, Write};

use candle_core::{DType, Device, Result, Storage, Tensor, bail};

use super::{Attended, Backend, Backward, LayerKv, Precision};
use crate::kernels::{self, AttentionBackward, Branches, Encoding, Isa, PackedKv, PackedMatrix};

pub struct CpuBackend {
    precision: Precision,
    isa: Isa,
}

impl CpuBackend {
    /// Takes the best instructions that the CPU has, or those that `EAR_SIMD` names.
    pub fn new(precision: Precision) -> Result<Self> {
        Ok(Self::with_isa(precision, Isa::chosen().map_err(candle_core::Error::Msg)?))
    }

    pub(crate) fn with_isa(precision: Precision, isa: Isa) -> Self {
        Self { precision, isa }
    }
}

/// Calls a kernel on the floats of some tensors.
fn with_floats<const N: usize, T>(tensors: [&Tensor; N], kernel: impl FnOnce([&[f32]; N]) -> T) -> Result<T> {
    let tensors = tensors.into_iter().map(Tensor::contiguous).collect::<Result<Vec<_>>>()?;
    let storages: Vec<_> = tensors.iter().map(Tensor::storage_and_layout).collect();
    let mut slices = [&[][..]; N];
    for (slice, (storage, layout)) in slices.iter_mut().zip(&storages) {
        let Storage::Cpu(storage) = &**storage else { bail!("the tuned kernels run on the CPU only") };
        *slice = &storage.as_slice::<f32>()?[layout.start_offset()..][..layout.shape().elem_count()];
    }
    Ok(kernel(slices))
}

fn shaped_like(model: &Tensor, floats: Vec<f32>) -> Result<Tensor> {
    Tensor::from_vec(floats, model.shape(), &Device::Cpu)
}

impl Backend for CpuBackend {
    type Matrix = PackedMatrix;
    type Kv = PackedKv;

    fn name(&self) -> String {
        format!("{} {}", self.isa.name(), self.precision.name())
    }

    fn device(&self) -> &Device {
        &Device::Cpu
    }

    fn dtype(&self) -> DType {
        DType::F32
    }

    fn matrix(&self, weight: &Tensor, exact: bool) -> Result<PackedMatrix> {
        let encoding = match self.precision {
            Precision::Bf16 if !exact => Encoding::Bf16,
            Precision::Int8 if !exact => Encoding::Int8,
            _ => Encoding::F32,
        };
        let rows_at = |first, count| weight.narrow(0, first, count)?.to_dtype(DType::F32)?.flatten_all()?.to_vec1();
        PackedMatrix::new(weight.dims2()?.into(), encoding, rows_at)
    }

    fn linear(&self, x: &Tensor, matrix: &PackedMatrix) -> Result<Tensor> {
        let ((rows, width), [outputs, inputs]) = (x.dims2()?, matrix.shape());
        if width != inputs {
            bail!("rows of {width} do not fit a matrix of {inputs} inputs");
        }
        Tensor::from_vec(with_floats([x], |[x]| matrix.apply(self.isa, x))?, (rows, outputs), &Device::Cpu)
    }

    fn embed(&self, tokens: &[u32], matrix: &PackedMatrix) -> Result<Tensor> {
        let [rows, width] = matrix.shape();
        if let Some(token) = tokens.iter().find(|&&token| token as usize >= rows) {
            bail!("token {token} is not among the model's {rows}");
        }
        let floats: Vec<f32> = tokens.iter().flat_map(|&token| matrix.row(token as usize)).collect();
        Tensor::from_vec(floats, (tokens.len(), width), &Device::Cpu)
    }

    fn rms_norm(&self, x: &Tensor, weight: &Tensor, epsilon: f64) -> Result<Tensor> {
        shaped_like(x, with_floats([x, weight], |[x, weight]| kernels::rms_norm(x, weight, epsilon as f32))?)
    }

    fn rope(&self, x: &Tensor, cos: &Tensor, sin: &Tensor) -> Result<Tensor> {
        let (_, heads, size) = x.dims3()?;
        shaped_like(x, with_floats([x, cos, sin], |[x, cos, sin]| kernels::rope(x, heads, size / 2, cos, sin))?)
    }

    fn swiglu(&self, gate: &Tensor, up: &Tensor) -> Result<Tensor> {
        shaped_like(gate, with_floats([gate, up], |[gate, up]| kernels::swiglu(self.isa, gate, up))?)
    }

    fn new_kv(&self, heads: usize, head_size: usize) -> PackedKv {
        PackedKv::new(if self.precision == Precision::F32 { Encoding::F32 } else { Encoding::Bf16 }, heads, head_size)
    }

    fn attend(&self, qkv: [&Tensor; 3], sequences: &mut [(&mut PackedKv, usize)]) -> Result<Tensor> {
        let (heads, width) = (qkv[0].dim(1)?, qkv[1].dim(1)? * qkv[1].dim(2)?);
        let attended = with_floats(qkv, |[queries, mut keys, mut values]| {
            for (kv, count) in sequences.iter_mut() {
                kv.append(&keys[..*count * width], &values[..*count * width]);
                (keys, values) = (&keys[*count * width..], &values[*count * width..]);
            }
            let sequences: Vec<_> = sequences.iter().map(|(kv, count)| (&**kv, *count)).collect();
            kernels::attend(self.isa, queries, heads, &sequences)
        })?;
        shaped_like(qkv[0], attended)
    }
}

impl Backward for CpuBackend {
    fn linear_backward(&self, grad: &Tensor, matrix: &PackedMatrix) -> Result<Tensor> {
        self.linear(grad, matrix.transposed())
    }

    fn rms_norm_backward(&self, grad: &Tensor, x: &Tensor, weight: &Tensor, epsilon: f64) -> Result<Tensor> {
        let back = |[grad, x, weight]: [&[f32]; 3]| kernels::rms_norm_backward(grad, x, weight, epsilon as f32);
        shaped_like(x, with_floats([grad, x, weight], back)?)
    }

    fn swiglu_backward(&self, grad: &Tensor, gate: &Tensor, up: &Tensor) -> Result<[Tensor; 2]> {
        let [of_gate, of_up] =
            with_floats([grad, gate, up], |[grad, gate, up]| kernels::swiglu_backward(self.isa, grad, gate, up))?;
        Ok([shaped_like(gate, of_gate)?, shaped_like(up, of_up)?])
    }

    fn attend_tree(&self, qkv: [&Tensor; 3], until: &[u32]) -> Result<Attended> {
        let ((tokens, heads, size), kv_heads) = (qkv[0].dims3()?, qkv[1].dim(1)?);
        let [mixed, log_totals] = with_floats(qkv, |[queries, keys, values]| {
            let mut kv = self.new_kv(kv_heads, size);
            kv.append(keys, values);
            kernels::attend_within(self.isa, queries, heads, &[(&kv, tokens)], Some(&Branches::new(until)))
        })?;
        let log_totals = Tensor::from_vec(log_totals, (tokens, heads), &Device::Cpu)?;
        Ok(Attended { mixed: shaped_like(qkv[0], mixed)?, log_totals })
    }

    fn attend_tree_backward(
        &self,
        grad: &Tensor,
        [q, k, v]: [&Tensor; 3],
        attended: &Attended,
        until: &[u32],
    ) -> Result<[Tensor; 3]> {
        let ((_, heads, head_size), kv_heads) = (q.dims3()?, k.dim(1)?);
        // The forward pass saw the keys and values as the KV keeps them.
        let kept = if self.precision == Precision::F32 { DType::F32 } else { DType::BF16 };
        let (k, v) = (k.to_dtype(kept)?.to_dtype(DType::F32)?, v.to_dtype(kept)?.to_dtype(DType::F32)?);
        let inputs = [grad, q, &k, &v, &attended.mixed, &attended.log_totals];
        let [of_q, of_k, of_v] = with_floats(inputs, |[grad, queries, keys, values, mixed, log_totals]| {
            let branches = &Branches::new(until);
            AttentionBackward { heads, kv_heads, head_size, grad, queries, mixed, log_totals, branches }
                .run(self.isa, keys, values)
        })?;
        Ok([shaped_like(q, of_q)?, shaped_like(&k, of_k)?, shaped_like(&v, of_v)?])
    }
}

impl LayerKv for PackedKv {
    fn bytes_per_token(&self) -> usize {
        self.bytes_per_token()
    }

    fn truncate(&mut self, length: usize) -> Result<()> {
        self.truncate(length);
        Ok(())
    }

    fn write(&self, file: &mut dyn Write) -> Result<()> {
        Ok(self.write(file)?)
    }

    fn read(&mut self, file: &mut dyn Read, length: usize) -> Result<()> {
        Ok(self.read(file, length)?)
    }
}
