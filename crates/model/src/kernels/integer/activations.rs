//! Rounds the left side of a product to whole numbers, with a scale for every 32.

use super::layout::{BLOCK, Bits, STEPS};
use super::rounding::ROUNDER;
use super::simd::{Dot, IntegerKernel, IntegerSimd};

const HALF: usize = BLOCK / 2;

/// One row's block, as the product reads it, with four bytes a word. `as_shorts`, a second one holds the rest of its words.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Rounded {
    pub words: [u32; STEPS],
    /// For each half.
    pub scales: [f32; 2],
    /// Each half's total, for the weights' offsets.
    pub totals: [f32; 2],
    /// What each group's sum starts from, so that a level counts from its zero.
    pub starts: [u32; 4],
}

/// Whether a step takes two words: its first and third number in 16 bits each, and then the others.
pub const fn as_shorts(dot: Dot, bits: Bits) -> bool {
    matches!((dot, bits), (Dot::Narrow, Bits::Eight))
}

/// How many `Rounded` a row's block takes.
pub const fn parts(dot: Dot, bits: Bits) -> usize {
    1 + as_shorts(dot, bits) as usize
}

/// Some rows become `[block, row]`.
pub struct Rounding<'a> {
    pub bits: Bits,
    pub rows: &'a [f32],
    pub stride: usize,
    pub inputs: usize,
    pub out: &'a mut Vec<Rounded>,
}

impl IntegerKernel for Rounding<'_> {
    #[inline(always)]
    fn run<I: IntegerSimd>(self, _: I) {
        match self.bits {
            Bits::Four => self.all::<I, 4>(),
            Bits::Five => self.all::<I, 5>(),
            Bits::Six => self.all::<I, 6>(),
            Bits::Eight => self.all::<I, 8>(),
        }
    }
}

impl Rounding<'_> {
    #[inline(always)]
    fn all<I: IntegerSimd, const BITS: usize>(self) {
        let (rows, parts) = (self.rows.len().div_ceil(self.stride), const { parts(I::DOT, Bits::of(BITS)) });
        self.out.resize(parts * rows * self.inputs.div_ceil(BLOCK), bytemuck::Zeroable::zeroed());
        for (row, values) in self.rows.chunks(self.stride).enumerate() {
            let (whole, rest) = values[..self.inputs].as_chunks::<BLOCK>();
            let mut last = [0.0; BLOCK];
            last[..rest.len()].copy_from_slice(rest);
            for block in 0..self.inputs.div_ceil(BLOCK) {
                let out = &mut self.out[(block * rows + row) * parts..][..parts];
                round::<I, BITS>(whole.get(block).unwrap_or(&last), out);
            }
        }
    }
}

#[inline(always)]
fn round<I: IntegerSimd, const BITS: usize>(values: &[f32; BLOCK], out: &mut [Rounded]) {
    let (bits, as_shorts) = const { (Bits::of(BITS), as_shorts(I::DOT, Bits::of(BITS))) };
    let top = if as_shorts { 32_000.0 } else { 127.0 };
    let mut numbers = [0_i32; BLOCK];
    for half in 0..2 {
        let (values, numbers) = (&values[half * HALF..][..HALF], &mut numbers[half * HALF..][..HALF]);
        // By their bits, so that a NaN is the largest, and spoils the result as it should.
        let mut largest = 0;
        for value in values {
            largest = largest.max(value.abs().to_bits());
        }
        let scale = f32::from_bits(largest) / top + f32::MIN_POSITIVE;
        let (factor, mut total) = (scale.recip(), 0_i32);
        for at in 0..HALF {
            numbers[at] = (values[at] * factor + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()).cast_signed();
            total = total.wrapping_add(numbers[at]);
        }
        (out[0].scales[half], out[0].totals[half]) = (scale, scale * total as f32);
    }

    if as_shorts {
        for half in 0..2 {
            let shorts: &mut [i16] = bytemuck::cast_slice_mut(&mut out[half].words);
            for at in (0..HALF).step_by(4) {
                for (to, from) in [0, 2, 1, 3].into_iter().enumerate() {
                    shorts[at + to] = numbers[half * HALF + at + from] as i16;
                }
            }
        }
    } else {
        let bytes: &mut [i8] = bytemuck::cast_slice_mut(&mut out[0].words);
        for at in 0..BLOCK {
            bytes[at] = numbers[at] as i8;
        }
    }

    let zero = if I::DOT == Dot::Signed && BITS == 8 { 0 } else { -i32::from(bits.zero()) };
    for group in 0..if zero == 0 { 0 } else { bits.groups() } {
        let mut sums = [0_i32; 4];
        for at in (0..bits.group()).step_by(4) {
            for part in 0..4 {
                sums[part] = sums[part].wrapping_add(numbers[group * bits.group() + at + part]);
            }
        }
        let [low, high] = [0, 2].map(|at| sums[at].wrapping_add(sums[at + 1]).wrapping_mul(zero).cast_unsigned());
        out[0].starts[group] =
            if I::DOT == Dot::Narrow && !as_shorts { low & 0xFFFF | high << 16 } else { low.wrapping_add(high) };
    }
}
