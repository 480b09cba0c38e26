//! The one matrix product under both the linear layers and attention.

use super::format::Encoding;
use super::simd::{LANES, Line, Simd};

/// How many lines ahead weights are asked for. Writing is bound by memory, and waits for them.
const PREFETCH_LINES: usize = 24;

/// `out = left x right`, or `out += left x right`.
#[derive(Clone, Copy)]
pub struct Product<'a> {
    /// Rows of floats; of bf16 pairs if the right side is bf16 and the instructions have `HAS_DOT`.
    pub left: &'a [f32],
    pub left_stride: usize,
    pub rows: usize,
    pub right: &'a [Line],
    pub encoding: Encoding,
    /// Lines from one panel to the next, and how many of them are used.
    pub panel_stride: usize,
    pub lines: usize,
    pub panels: usize,
    pub out: *mut f32,
    pub out_stride: usize,
    pub accumulate: bool,
}

/// A word of the right side holds this many values that are unpacked to f32; 0 stands for a
/// pair that the CPU multiplies as it is.
type Unpack = usize;
const AS_PAIRS: Unpack = 0;

impl Product<'_> {
    /// # Safety
    /// `out` must have `rows` rows of `panels * LANES` floats that nothing else uses meanwhile.
    #[inline(always)]
    pub unsafe fn run<S: Simd>(&self, simd: S) {
        let as_pairs = S::HAS_DOT && self.encoding == Encoding::Bf16;
        let left_words = self.lines * if as_pairs { 1 } else { self.encoding.per_word() };
        assert!(self.rows > 0 && (self.rows - 1) * self.left_stride + left_words <= self.left.len());
        assert!(self.panels > 0 && (self.panels - 1) * self.panel_stride + self.lines <= self.right.len());
        // SAFETY: the inputs' bounds are checked above, and the caller vouches for the output.
        unsafe {
            match self.encoding {
                Encoding::F32 => self.by_rows::<S, 1>(simd),
                #[cfg(target_arch = "x86_64")]
                Encoding::Bf16 if S::HAS_TILES => super::amx::multiply(self),
                Encoding::Bf16 if S::HAS_DOT => self.by_rows::<S, AS_PAIRS>(simd),
                Encoding::Bf16 => self.by_rows::<S, 2>(simd),
                Encoding::Int8 => self.by_rows::<S, 4>(simd),
            }
        }
    }

    #[inline(always)]
    unsafe fn by_rows<S: Simd, const UNPACK: Unpack>(&self, simd: S) {
        let mut row = 0;
        while row < self.rows {
            // SAFETY: no arm takes more rows than are left.
            row += unsafe {
                match self.rows - row {
                    1 => self.by_panels::<S, UNPACK, 1>(simd, row),
                    2 => self.by_panels::<S, UNPACK, 2>(simd, row),
                    3 => self.by_panels::<S, UNPACK, 3>(simd, row),
                    4 | 7 => self.by_panels::<S, UNPACK, 4>(simd, row),
                    5 => self.by_panels::<S, UNPACK, 5>(simd, row),
                    8.. if S::IS_WIDE => self.by_panels::<S, UNPACK, 8>(simd, row),
                    _ => self.by_panels::<S, UNPACK, 6>(simd, row),
                }
            };
        }
    }

    #[inline(always)]
    unsafe fn by_panels<S: Simd, const UNPACK: Unpack, const ROWS: usize>(&self, simd: S, row: usize) -> usize {
        let mut panel = 0;
        while panel < self.panels {
            // SAFETY: no arm takes more panels than are left.
            panel += unsafe {
                if (S::IS_WIDE || ROWS <= 2) && panel + 2 <= self.panels {
                    self.tile::<S, UNPACK, ROWS, 2>(simd, row, panel)
                } else {
                    self.tile::<S, UNPACK, ROWS, 1>(simd, row, panel)
                }
            };
        }
        ROWS
    }

    /// Keeps `ROWS x PANELS` sums in registers along the whole depth.
    #[inline(always)]
    unsafe fn tile<S: Simd, const UNPACK: Unpack, const ROWS: usize, const PANELS: usize>(
        &self,
        simd: S,
        row: usize,
        panel: usize,
    ) -> usize {
        let parts = if UNPACK == AS_PAIRS { 1 } else { UNPACK };
        // SAFETY: the tile lies within the bounds that `run` checked or was promised.
        unsafe {
            let mut left = [self.left.as_ptr(); ROWS];
            for r in 0..ROWS {
                left[r] = left[r].add((row + r) * self.left_stride);
            }
            // Else the compiler works each row's address out anew, in the innermost loop.
            let left = std::hint::black_box(left);
            let right = self.right.as_ptr().add(panel * self.panel_stride);
            let out = self.out.add(row * self.out_stride + panel * LANES);
            let mut sums = [[simd.splat(0.0); PANELS]; ROWS];
            if self.accumulate {
                for r in 0..ROWS {
                    for p in 0..PANELS {
                        sums[r][p] = simd.load(&*out.add(r * self.out_stride + p * LANES).cast());
                    }
                }
            }
            for line in 0..self.lines {
                for p in 0..PANELS {
                    simd.prefetch(right.wrapping_add(p * self.panel_stride + line + PREFETCH_LINES));
                }
                for part in 0..parts {
                    let mut weights = [simd.splat(0.0); PANELS];
                    for p in 0..PANELS {
                        let words = simd.load_line(&*right.add(p * self.panel_stride + line));
                        weights[p] = match (UNPACK, part) {
                            (2, 0) => simd.shift_left(words, 16),
                            (2, _) => simd.high_half(words),
                            (4, _) => simd.top_byte(simd.shift_left(words, 24 - 8 * part as i32)),
                            _ => words,
                        };
                    }
                    for r in 0..ROWS {
                        let value = simd.splat(*left[r].add(line * parts + part));
                        for p in 0..PANELS {
                            sums[r][p] = match UNPACK {
                                AS_PAIRS => simd.dot_pairs(value, weights[p], sums[r][p]),
                                _ => simd.mul_add(value, weights[p], sums[r][p]),
                            };
                        }
                    }
                }
            }
            for r in 0..ROWS {
                for p in 0..PANELS {
                    out.add(r * self.out_stride + p * LANES).cast::<[f32; LANES]>().write(simd.to_array(sums[r][p]));
                }
            }
        }
        PANELS
    }
}
