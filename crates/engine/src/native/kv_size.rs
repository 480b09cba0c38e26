//! How much memory the KV gets, and in how many bits it is kept.

use ear_model::{ModelConfig, ModelFiles};

use super::NativeOptions;
use crate::wanted_context;

/// Of a GPU's free memory, for CUDA itself and for a step's activations.
const SPARE_GPU_BYTES: usize = 2 << 30;
/// Room beside the longest request, for cached instructions and for a reply's growth.
const SPARE_TOKENS: usize = 4096;

/// Whether it is asked for, or the GPU holds the context in no other way.
pub fn takes_int8_kv(files: &ModelFiles, options: &NativeOptions) -> bool {
    let is_needed = |gpu| {
        let free = ear_model::free_memory(&gpu).saturating_sub(options.precision.weight_bytes(files));
        let context = options.max_context.or_else(|| wanted_context(&files.config, None).ok()).unwrap_or(0);
        let wanted = bf16_bytes(&files.config, context + SPARE_TOKENS);
        options.kv_memory.unwrap_or(on_gpu(free, wanted)) < wanted
            && ear_model::gpu_has_kernels(&files.config, options.precision)
    };
    options.has_int8_kv || ear_model::gpu().is_some_and(is_needed)
}

/// `free` is what the weights leave. Other programs need main memory too, but a GPU is there for the model.
pub fn default_bytes(free: usize, is_on_gpu: bool, context: usize, bytes_per_token: usize) -> usize {
    if is_on_gpu { on_gpu(free, (context + SPARE_TOKENS) * bytes_per_token) } else { free / 2 }
}

fn on_gpu(free: usize, wanted: usize) -> usize {
    wanted.min(free.saturating_sub(SPARE_GPU_BYTES)).max(free / 2)
}

fn bf16_bytes(config: &ModelConfig, tokens: usize) -> usize {
    2 * config.kv_values_per_token() * tokens
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DEFAULT_CONTEXT;

    #[test]
    fn a_card_of_24_gb_holds_the_4b_models_context_in_8_bits_and_a_larger_one_in_16() {
        // Qwen3-4B has 36 layers, and 8 heads of 128 for both keys and values.
        let (weights, [bf16, int8]) = (8_045_000_000, [2 * 128, 128 + 4].map(|head| 36 * 2 * 8 * head));
        let holds = |mebibytes: usize, per_token| {
            default_bytes((mebibytes << 20) - weights, true, DEFAULT_CONTEXT, per_token) / per_token > DEFAULT_CONTEXT
        };
        // The smallest of those cards have 22.5 GiB, of which CUDA takes some.
        assert!(holds(22_000, int8) && !holds(24_000, bf16) && holds(32_000, bf16));
        assert!(!holds(16_000, int8));
        assert_eq!(default_bytes(20 << 30, false, DEFAULT_CONTEXT, bf16), 10 << 30);
    }
}
