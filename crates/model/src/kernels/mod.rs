//! The tuned kernels. Each has a twin in `backend/candle.rs` or `backend/candle_backward.rs`, which is its oracle;
//! the encoders' and the integer kernels have theirs in their tests.
//!
//! On a CPU every output is summed in one fixed order, whatever else is in the batch. So batching, forced
//! tokens, drafts and cached prefixes change no bit of a sequence's logits.

// Vector intrinsics, CUDA launches, mapped files, and threads that write disjoint columns of one buffer.
#![allow(unsafe_code)]
// Constant bounds over arrays of registers: closures would lose the caller's target features.
#![allow(clippy::needless_range_loop)]

#[cfg(target_arch = "x86_64")]
mod amx;
mod attention;
mod attention_backward;
mod bidirectional;
mod branches;
#[cfg(feature = "cuda")]
pub mod cuda;
mod delta_rule;
mod dense;
mod dense_rows;
mod elementwise;
mod format;
mod integer;
mod isa;
mod kv;
mod matrix;
mod product;
mod simd;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod tests_backward;
#[cfg(test)]
mod tests_dense;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use attention::{attend, attend_within};
pub use attention_backward::AttentionBackward;
pub use bidirectional::{Distances, TextRows};
pub use branches::Branches;
pub use delta_rule::{DeltaStep, delta_rule};
pub use dense::{Arithmetic, Dense, Right};
pub use dense_rows::LayerNorm;
pub use elementwise::{rms_norm, rms_norm_backward, rope, swiglu, swiglu_backward};
pub use format::Encoding;
pub use integer::{Bits, IntegerMatrix, QuantizedRow, peak_products_a_second};
pub use isa::Isa;
pub use kv::PackedKv;
pub use matrix::PackedMatrix;

/// A buffer that several tasks write to, each in its own part.
#[derive(Clone, Copy)]
struct SharedOutput(*mut f32);

// SAFETY: the tasks that share one write disjoint elements, and end before the buffer is read.
unsafe impl Send for SharedOutput {}
unsafe impl Sync for SharedOutput {}

impl SharedOutput {
    fn at(self, offset: usize) -> *mut f32 {
        self.0.wrapping_add(offset)
    }
}
