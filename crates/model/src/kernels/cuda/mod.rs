//! Launches the GPU kernels in `source`. All tensors are bf16, but for softmax totals and scores. A KV may be int8.

mod attention;
mod kv;
mod rows;
mod tables;

use std::collections::HashMap;
use std::sync::Arc;

use candle_core::cuda::cudarc::driver::{
    CudaFunction, CudaSlice, CudaStream, DevicePtr, DeviceRepr, LaunchConfig, PushKernelArg, result, sys,
};
use candle_core::cuda::{CudaDType, CudaDevice, CudaStorage, WrapErr};
use candle_core::op::BackpropOp;
use candle_core::{DType, Result, Shape, Storage, Tensor, bail};
use half::bf16;

use attention::HOPPER;
pub use kv::CudaKv;

const NAMES: [&str; 13] = [
    "append",
    "append_int8",
    "attend",
    "attend_int8",
    "join_parts",
    "keys_backward",
    "queries_backward",
    "rms_norm",
    "rms_norm_backward",
    "rope",
    "score",
    "swiglu",
    "swiglu_backward",
];
/// Freed memory that the driver keeps for the next step. By default it gives all back at every wait.
const POOL_BYTES: u64 = 16 << 30;
/// The shared memory of `hopper.cuh`: the ring's slots, its barriers, and room to align them.
const HOPPER_SHARED_BYTES: u32 = 6 * (32 << 10) + 128 + 1024;

/// A kernel's parameter.
#[derive(Clone, Copy)]
enum Argument<'a> {
    Tensor(&'a Tensor),
    /// A count, an address, or the bits of a double.
    Word(u64),
}

impl<'a> From<&'a Tensor> for Argument<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl From<usize> for Argument<'_> {
    fn from(count: usize) -> Self {
        Self::Word(count as u64)
    }
}

impl From<f64> for Argument<'_> {
    fn from(value: f64) -> Self {
        Self::Word(value.to_bits())
    }
}

impl<T> From<&CudaSlice<T>> for Argument<'_> {
    fn from(slice: &CudaSlice<T>) -> Self {
        Self::Word(address(slice))
    }
}

macro_rules! arguments {
    ($($argument:expr),*) => { &[$(super::Argument::from($argument)),*] };
}
use arguments;

pub struct Kernels {
    device: CudaDevice,
    stream: Arc<CudaStream>,
    head_size: usize,
    /// The GPU's streaming multiprocessors.
    processors: usize,
    /// Whether the KV takes 8 bits. A tree of tokens has none.
    pub has_int8_kv: bool,
    functions: HashMap<&'static str, CudaFunction>,
}

impl Kernels {
    /// None if there are none for this head size, or the GPU is too old for bf16.
    pub fn load(device: &CudaDevice, head_size: usize) -> Result<Option<Self>> {
        let stream = device.cuda_stream();
        let context = stream.context();
        let capability = context.compute_capability().w()?;
        let is_for_hopper = (capability, head_size) == ((9, 0), 128);
        let code = match head_size {
            _ if capability.0 < 8 => return Ok(None),
            _ if is_for_hopper => include_str!(concat!(env!("OUT_DIR"), "/kernels-128-90a.ptx")),
            16 => include_str!(concat!(env!("OUT_DIR"), "/kernels-16-80.ptx")),
            32 => include_str!(concat!(env!("OUT_DIR"), "/kernels-32-80.ptx")),
            64 => include_str!(concat!(env!("OUT_DIR"), "/kernels-64-80.ptx")),
            128 => include_str!(concat!(env!("OUT_DIR"), "/kernels-128-80.ptx")),
            _ => return Ok(None),
        };
        let module = context.load_module(code.into()).w()?;
        let names = NAMES.into_iter().chain(is_for_hopper.then_some(HOPPER.name));
        let functions: HashMap<_, _> =
            names.map(|name| Ok((name, module.load_function(name).w()?))).collect::<Result<_>>()?;
        if let Some(function) = functions.get(HOPPER.name) {
            let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            function.set_attribute(limit, HOPPER_SHARED_BYTES as i32).w()?;
        }
        let processors =
            context.attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).w()? as usize;
        // SAFETY: all work is on the one default stream, which keeps it in order without events. `CudaKv::write`
        // waits for that stream before it reads on another.
        unsafe { device.disable_event_tracking() };
        if context.has_async_alloc() {
            let (threshold, mut bytes) = (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, POOL_BYTES);
            // SAFETY: the context keeps its device alive, and this attribute is a u64.
            unsafe {
                let pool = result::device::get_mem_pool(context.cu_device()).w()?;
                sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut bytes).cast()).result().w()?;
            }
        }
        Ok(Some(Self { device: device.clone(), functions, stream, head_size, processors, has_int8_kv: false }))
    }

    /// A tensor that the next kernel must fill.
    fn unwritten<T: CudaDType + DeviceRepr>(&self, shape: impl Into<Shape>) -> Result<Tensor> {
        let shape = shape.into();
        // SAFETY: any bits are a valid float.
        let slice = unsafe { self.device.alloc::<T>(shape.elem_count()) }?;
        let storage = Storage::Cuda(CudaStorage::wrap_cuda_slice(slice, self.device.clone()));
        Ok(Tensor::from_storage(storage, shape, BackpropOp::none(), false))
    }

    fn like(&self, tensor: &Tensor) -> Result<Tensor> {
        self.unwritten::<bf16>(tensor.shape())
    }

    /// # Safety
    /// The arguments must be those of the kernel, and large enough for the blocks.
    unsafe fn launch(&self, name: &str, blocks: [usize; 3], threads: usize, arguments: &[Argument]) -> Result<()> {
        let word = |argument: &Argument| match *argument {
            Argument::Tensor(tensor) => address_of(tensor),
            Argument::Word(word) => Ok(word),
        };
        let words = arguments.iter().map(word).collect::<Result<Vec<u64>>>()?;
        let mut launch = self.stream.launch_builder(&self.functions[name]);
        words.iter().for_each(|word| _ = launch.arg(word));
        let grid_dim = blocks.map(|count| count as u32).into();
        let shared_mem_bytes = if name == HOPPER.name { HOPPER_SHARED_BYTES } else { 0 };
        // SAFETY: the caller vouches for it. Memory is freed in the stream's order, so after the kernel.
        unsafe { launch.launch(LaunchConfig { grid_dim, block_dim: (threads as u32, 1, 1), shared_mem_bytes }) }.w()?;
        Ok(())
    }
}

fn address<T>(slice: &CudaSlice<T>) -> u64 {
    slice.device_ptr(slice.stream()).0
}

fn address_of(tensor: &Tensor) -> Result<u64> {
    let (storage, layout) = tensor.storage_and_layout();
    let (Storage::Cuda(storage), true) = (&*storage, layout.is_contiguous()) else {
        bail!("a kernel needs contiguous tensors on the GPU")
    };
    let start = match tensor.dtype() {
        DType::F32 => address(storage.as_cuda_slice::<f32>()?),
        _ => address(storage.as_cuda_slice::<bf16>()?),
    };
    Ok(start + (layout.start_offset() * tensor.dtype().size_in_bytes()) as u64)
}

/// Kernels trust their sizes, so each caller checks them with this.
fn check(tensor: &Tensor, shape: &[usize]) -> Result<()> {
    if tensor.dims() != shape || tensor.dtype() != DType::BF16 {
        bail!("a kernel needs bf16 of {shape:?}, and got {:?} of {:?}", tensor.dtype(), tensor.dims());
    }
    Ok(())
}
