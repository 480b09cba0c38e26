//! The product itself. A block of weights is unpacked once, and then meets every row.

use std::hint::black_box;
use std::time::Instant;

use super::activations::{Rounded, as_shorts, parts};
use super::layout::{Bits, LOW_MASK, STEPS};
use super::simd::{Dot, IntegerKernel, IntegerSimd, Words};
use crate::kernels::isa::Isa;
use crate::kernels::simd::{LANES, Line, Simd};

/// Up to so many rows, as in writing, are bound by memory. That gives one stream faster than several, so each panel is
/// then finished before the next.
const STREAMING_ROWS: usize = 6;
/// How many lines ahead weights are asked for: in that one stream, and else in each panel.
const STREAM_PREFETCH_LINES: usize = 96;
const PREFETCH_LINES: usize = 32;

/// The most panels of one product.
pub const MOST_PANELS: usize = 4;

/// One row's results.
pub type Sums = [Line; MOST_PANELS];

/// Adds the products of some rows with some panels to `sums`.
pub struct Product<'a> {
    pub bits: Bits,
    /// `[block, row]`.
    pub left: &'a [Rounded],
    /// Whole panels.
    pub right: &'a [Line],
    pub panels: usize,
    pub panel_lines: usize,
    pub sums: &'a mut [Sums],
}

impl IntegerKernel for Product<'_> {
    #[inline(always)]
    fn run<I: IntegerSimd>(self, simd: I) {
        match self.bits {
            Bits::Four => self.by_blocks::<I, 4>(simd),
            Bits::Five => self.by_blocks::<I, 5>(simd),
            Bits::Six => self.by_blocks::<I, 6>(simd),
            Bits::Eight => self.by_blocks::<I, 8>(simd),
        }
    }
}

impl Product<'_> {
    #[inline(always)]
    fn by_blocks<I: IntegerSimd, const BITS: usize>(mut self, simd: I) {
        let (panels, zero) = (self.panels, simd.floats().splat(0.0));
        let mut blocks = [Unpacked::<I, BITS> { levels: [zero; 2 * STEPS], factors: [zero; 4] }; 2];
        let numbers = 0..self.left.len() / (self.sums.len() * Unpacked::<I, BITS>::PARTS);
        if self.sums.len() <= STREAMING_ROWS {
            for panel in 0..panels {
                for number in numbers.clone() {
                    self.by_rows(simd, std::array::from_mut(&mut blocks[0]), number, panel);
                }
            }
            return;
        }
        for number in numbers {
            let mut panel = 0;
            while panel < panels {
                panel += match <I::Floats as Simd>::IS_WIDE && panel + 2 <= panels {
                    true => self.by_rows(simd, &mut blocks, number, panel),
                    false => self.by_rows(simd, std::array::from_mut(&mut blocks[0]), number, panel),
                };
            }
        }
    }

    /// One block of `PANELS` panels, which share each load of a row's numbers.
    #[inline(always)]
    fn by_rows<I: IntegerSimd, const BITS: usize, const PANELS: usize>(
        &mut self,
        simd: I,
        blocks: &mut [Unpacked<I, BITS>; PANELS],
        number: usize,
        first: usize,
    ) -> usize {
        let (floats, lines) = (simd.floats(), const { Bits::of(BITS).block_lines() });
        let (rows, parts) = (self.sums.len(), Unpacked::<I, BITS>::PARTS);
        let ahead = if rows <= STREAMING_ROWS { STREAM_PREFETCH_LINES } else { PREFETCH_LINES };
        for panel in 0..PANELS {
            let packed = &self.right[(first + panel) * self.panel_lines + number * lines..][..lines];
            for line in 0..lines {
                floats.prefetch(packed.as_ptr().wrapping_add(line + ahead));
            }
            blocks[panel].fill(simd, packed);
        }
        let mut row = 0;
        while row < rows {
            let (left, sums) = (&self.left[(number * rows + row) * parts..], (&mut self.sums[row..], first));
            row += match rows - row {
                1 => Unpacked::multiply::<1, PANELS>(blocks, simd, left, sums),
                2 => Unpacked::multiply::<2, PANELS>(blocks, simd, left, sums),
                3 | 5 => Unpacked::multiply::<3, PANELS>(blocks, simd, left, sums),
                4 | 7 | 8 => Unpacked::multiply::<4, PANELS>(blocks, simd, left, sums),
                _ => Unpacked::multiply::<6, PANELS>(blocks, simd, left, sums),
            };
        }
        PANELS
    }
}

/// A panel's block, as the instructions take it.
#[derive(Clone, Copy)]
struct Unpacked<I: IntegerSimd, const BITS: usize> {
    levels: [Words<I>; 2 * STEPS],
    /// The groups' scales, and then any offsets.
    factors: [Words<I>; 4],
}

impl<I: IntegerSimd, const BITS: usize> Unpacked<I, BITS> {
    const BITS: Bits = Bits::of(BITS);
    const AS_SHORTS: bool = as_shorts(I::DOT, Self::BITS);
    const PARTS: usize = parts(I::DOT, Self::BITS);

    #[inline(always)]
    fn fill(&mut self, simd: I, packed: &[Line]) {
        let floats = simd.floats();
        for step in 0..STEPS {
            let words = floats.load_line(&packed[if BITS == 8 { step } else { step % 8 }]);
            if Self::AS_SHORTS {
                self.levels[2 * step] = simd.bits(words, 0, 0x00FF_00FF);
                self.levels[2 * step + 1] = simd.bits(words, 8, 0x00FF_00FF);
                continue;
            }
            let low = simd.bits(words, (step / 8 * 4) as i32, LOW_MASK);
            self.levels[step] = match BITS {
                8 if I::DOT == Dot::Signed => simd.xor(words, floats.splat(f32::from_bits(0x8080_8080))),
                8 => words,
                4 => low,
                _ => {
                    let (line, shift) = Self::BITS.high_bits(step);
                    let high = floats.load_line(&packed[line]);
                    simd.xor(low, simd.bits(high, shift.cast_signed() - 4, Self::BITS.high_mask() << 4))
                }
            };
        }
        let halves: &[[u16; LANES]] = bytemuck::cast_slice(&packed[Self::BITS.level_lines()..]);
        for slot in 0..2 * (Self::BITS.block_lines() - Self::BITS.level_lines()) {
            self.factors[slot] = simd.load_halves(&halves[slot]);
        }
    }

    #[inline(always)]
    fn multiply<const ROWS: usize, const PANELS: usize>(
        blocks: &[Self; PANELS],
        simd: I,
        left: &[Rounded],
        (sums, first): (&mut [Sums], usize),
    ) -> usize {
        let (floats, left, sums) = (simd.floats(), &left[..ROWS * Self::PARTS], &mut sums[..ROWS]);
        let (groups, zero) = (Self::BITS.groups(), floats.splat(0.0));
        let words = Self::PARTS * STEPS / groups;
        for group in 0..groups {
            let mut products = [[zero; PANELS]; ROWS];
            for row in 0..if BITS == 4 { 0 } else { ROWS } {
                products[row] = [floats.splat(f32::from_bits(left[row * Self::PARTS].starts[group])); PANELS];
            }
            for word in group * words..(group + 1) * words {
                for row in 0..ROWS {
                    let inputs = left[row * Self::PARTS + word / STEPS].words[word % STEPS];
                    let inputs = floats.splat(f32::from_bits(inputs));
                    for panel in 0..PANELS {
                        let (sum, levels) = (products[row][panel], blocks[panel].levels[word]);
                        products[row][panel] = match Self::AS_SHORTS {
                            true => simd.dot_shorts(sum, levels, inputs),
                            false => simd.dot_bytes(sum, levels, inputs),
                        };
                    }
                }
            }
            let half = group * 2 / groups;
            for row in 0..ROWS {
                let (left, sums) = (&left[row * Self::PARTS], &mut sums[row][first..][..PANELS]);
                for panel in 0..PANELS {
                    let (mut product, factors) = (products[row][panel], &blocks[panel].factors);
                    if I::DOT == Dot::Narrow && !Self::AS_SHORTS {
                        product = simd.dot_shorts(zero, product, floats.splat(f32::from_bits(0x0001_0001)));
                    }
                    let scale = floats.mul(factors[group], floats.splat(left.scales[half]));
                    let mut sum = floats.mul_add(simd.to_floats(product), scale, floats.load_line(&sums[panel]));
                    if Self::BITS.has_offsets() {
                        sum = floats.mul_add(factors[groups + group], floats.splat(left.totals[half]), sum);
                    }
                    sums[panel] = bytemuck::cast(floats.to_array(sum));
                }
            }
        }
        ROWS
    }
}

/// Products of 8-bit numbers that this thread can add to 32-bit sums, on registers alone. For benchmarks.
pub fn peak_products_a_second(isa: Isa) -> f64 {
    const TURNS: usize = 100_000_000;
    const SUMS: usize = 6;
    struct Peak<'a>(&'a mut usize);
    impl IntegerKernel for Peak<'_> {
        #[inline(always)]
        fn run<I: IntegerSimd>(self, simd: I) {
            let (mut sums, inputs) = black_box(([simd.floats().splat(1.0); 2 * SUMS], simd.floats().splat(3.0)));
            let count = if <I::Floats as Simd>::IS_WIDE { 2 * SUMS } else { SUMS };
            for _ in 0..TURNS {
                for at in 0..count {
                    // A sum is also a factor, or the product would be worked out once.
                    sums[at] = match I::DOT {
                        Dot::Narrow => simd.dot_shorts(sums[at], sums[(at + 1) % count], inputs),
                        _ => simd.dot_bytes(sums[at], inputs, inputs),
                    };
                }
            }
            black_box(sums);
            *self.0 = TURNS * count * LANES * if I::DOT == Dot::Narrow { 2 } else { 4 };
        }
    }
    let (started, mut products) = (Instant::now(), 0);
    isa.run_integers(Peak(&mut products));
    products as f64 / started.elapsed().as_secs_f64()
}
