//! How the right side of a product is laid out.
//!
//! Its columns are cut into panels of sixteen. A panel is a run of lines, and a line holds one
//! word for each column: the column's next one, two or four values, the first in the low bits.

use half::bf16;

use super::simd::{LANES, Line};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    F32,
    Bf16,
    /// Whole numbers from -127 to 127; the scale is kept elsewhere.
    Int8,
}

impl Encoding {
    pub const fn per_word(self) -> usize {
        match self {
            Self::F32 => 1,
            Self::Bf16 => 2,
            Self::Int8 => 4,
        }
    }

    /// Sets value number `depth` of a column of `panel`.
    #[inline(always)]
    pub(super) fn put(self, panel: &mut [Line], column: usize, depth: usize, value: f32) {
        let (line, shift, mask, bits) = match self {
            Self::F32 => (depth, 0, u32::MAX, value.to_bits()),
            Self::Bf16 => (depth / 2, depth % 2 * 16, 0xFFFF, bf16::from_f32(value).to_bits().into()),
            Self::Int8 => (depth / 4, depth % 4 * 8, 0xFF, (value.round() as i8).cast_unsigned().into()),
        };
        let word = &mut panel[line].0[column % LANES];
        *word = *word & !(mask << shift) | bits << shift;
    }

    pub(super) fn get(self, panel: &[Line], column: usize, depth: usize) -> f32 {
        let word = panel[depth / self.per_word()].0[column % LANES];
        match self {
            Self::F32 => f32::from_bits(word),
            Self::Bf16 => f32::from_bits(word >> (depth % 2 * 16) << 16),
            Self::Int8 => f32::from((word >> (depth % 4 * 8)) as i8),
        }
    }
}

/// The bits of the nearest bf16.
#[inline(always)]
pub(super) fn round_to_bf16(value: f32) -> u32 {
    // Rounding would carry some NaNs over into zero, and hide damaged weights.
    let bits = if value.is_nan() { f32::NAN } else { value }.to_bits();
    (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
}

/// Rounds a row to bf16 in place: its first half then holds the pairs, as the bits of floats.
#[inline(always)]
pub(super) fn pair_up(row: &mut [f32]) {
    for start in (0..row.len()).step_by(2 * LANES) {
        let mut words = [0.0; LANES];
        let pairs = row[start..].as_chunks::<2>().0;
        let count = pairs.len().min(LANES);
        for (word, pair) in words.iter_mut().zip(pairs) {
            *word = f32::from_bits(round_to_bf16(pair[0]) | round_to_bf16(pair[1]) << 16);
        }
        row[start / 2..][..count].copy_from_slice(&words[..count]);
    }
}
