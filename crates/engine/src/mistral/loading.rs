//! Loads a checkpoint into mistralrs, sized for the device.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ear_model::{ModelFiles, Precision};
use mistralrs::{DeviceMapSetting, MemoryGpuConfig, Model, ModelDType, PagedAttentionMetaBuilder, TextModelBuilder};
use tokio::runtime::Runtime;

use super::cache::{BLOCK, GROWTH, Layout};
use super::staging;

const SHORTEST_CONTEXT: usize = 512;
/// On a GPU, for CUDA itself and for a step's activations.
const WORKING_BYTES: usize = 2 << 30;

pub struct Loaded {
    pub model: Model,
    pub layout: Layout,
    pub context: usize,
}

/// The context is `wanted`; unless `is_required`, it may be less if the memory holds no more.
pub fn load(runtime: &Runtime, files: &ModelFiles, wanted: usize, is_required: bool) -> Result<Loaded, String> {
    let (config, gpu) = (&files.config, ear_model::gpu());
    let wanted = match &gpu {
        Some(gpu) => {
            let (free, weights) = (ear_model::free_memory(gpu), Precision::Bf16.weight_bytes(files));
            let fitting = free.saturating_sub(weights + WORKING_BYTES) / (2 * config.kv_values_per_token());
            checked(wanted.min(fitting), wanted, is_required, free)?
        }
        None => wanted,
    };
    // The cache grows in whole units, and refuses to grow past the last position.
    let positions = wanted.next_multiple_of(GROWTH) + GROWTH;
    let on_gpu = gpu.is_some();
    let folder = staging::stage(files, &staging::rewrite(config, positions)?, on_gpu)
        .map_err(|error| format!("cannot lay it out in the temporary folder: {error}"))?;

    // The automatic mapping would move layers to the CPU in silence, and paged attention with them.
    let mut builder = TextModelBuilder::new(folder.path().display())
        .with_max_num_seqs(1)
        .with_device_mapping(DeviceMapSetting::dummy());
    if on_gpu {
        // The pool is rounded down to whole megabytes, and one block is reserved.
        let spare = GROWTH + (1 << 20) / config.kv_values_per_token();
        let pool = PagedAttentionMetaBuilder::default()
            .with_block_size(BLOCK)
            .with_gpu_memory(MemoryGpuConfig::ContextSize(wanted + spare));
        builder = builder.with_paged_attn(pool.build().map_err(|error| error.to_string())?);
    } else {
        // Half precision reads six times slower on a CPU.
        builder = builder.with_force_cpu().with_dtype(ModelDType::F32);
    }
    let model = catch_unwind(AssertUnwindSafe(|| runtime.block_on(builder.build())))
        .map_err(|_| "mistralrs crashed while loading it; the weights may not match config.json".to_owned())?
        .map_err(|error| format!("{error:#}").lines().next().unwrap_or_default().to_owned())?;

    let bytes_per_token = config.kv_values_per_token() * size_of::<f32>();
    let free = ear_model::free_memory(&mistralrs::Device::Cpu);
    let layout = if on_gpu {
        Layout::Paged { heads: config.heads }
    } else {
        Layout::Copies { budget: free / 3 * 2, bytes_per_token }
    };
    Ok(Loaded { context: checked(layout.longest_context(wanted), wanted, is_required, free)?, model, layout })
}

/// `context` is what `free` bytes hold.
fn checked(context: usize, wanted: usize, is_required: bool, free: usize) -> Result<usize, String> {
    if context < if is_required { wanted } else { SHORTEST_CONTEXT.min(wanted) } {
        let free = free >> 20;
        return Err(format!("a context of {wanted} tokens does not fit: the {free} MiB of free memory hold {context}"));
    }
    Ok(context)
}
