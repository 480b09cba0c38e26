//! Products of bf16 on the tile registers of Intel's AMX.
//!
//! Every shape goes through the same instruction, a single row too, so a sum does not depend on the batch.

use std::arch::asm;
use std::arch::x86_64::{__cpuid_count, _MM_HINT_T0, _mm_prefetch};

use super::product::Product;
use super::simd::{LANES, Line};

/// The rows of a tile. Each is a line.
const SIDE: usize = 16;
/// How many lines ahead weights are asked for.
const PREFETCH_LINES: usize = 2 * SIDE;

/// Whether the CPU has the tiles, and the system lets this process use them.
pub fn is_granted() -> bool {
    const BF16_AND_TILES: u32 = 1 << 22 | 1 << 24;
    const ARCH_PRCTL: i64 = 158;
    const REQUEST_STATE: u64 = 0x1023;
    const TILE_DATA: u64 = 18;
    if !cfg!(target_os = "linux") || __cpuid_count(7, 0).edx & BF16_AND_TILES != BF16_AND_TILES {
        return false;
    }
    let status: i64;
    // SAFETY: the call touches no memory, and a kernel that does not know it returns an error.
    unsafe {
        asm!("syscall", inout("rax") ARCH_PRCTL => status, in("rdi") REQUEST_STATE, in("rsi") TILE_DATA,
            out("rcx") _, out("r11") _, options(nostack));
    }
    status == 0
}

/// Tiles 0 to 3 hold two by two sums, 4 and 5 the upper and lower rows of the left side, 6 and 7 two panels.
#[repr(C, align(64))]
struct Shapes {
    palette: [u8; 16],
    bytes: [u16; 16],
    rows: [u8; 16],
}

impl Shapes {
    fn of(rows: usize) -> Self {
        let (upper, lower) = (rows.min(SIDE), rows.saturating_sub(SIDE).max(1));
        let mut shapes = Self { palette: [0; 16], bytes: [0; 16], rows: [0; 16] };
        shapes.palette[0] = 1;
        shapes.bytes[..8].fill(size_of::<Line>() as u16);
        shapes.rows[..8]
            .copy_from_slice(&[upper, upper, lower, lower, upper, lower, SIDE, SIDE].map(|rows| rows as u8));
        shapes
    }
}

/// # Safety
/// As for `Product::run`, whose checks have passed; and `is_granted`.
pub unsafe fn multiply(product: &Product) {
    for row in (0..product.rows).step_by(2 * SIDE) {
        let rows = (product.rows - row).min(2 * SIDE);
        // SAFETY: the shapes are valid, and no block takes more rows or panels than are left.
        unsafe {
            asm!("ldtilecfg [{}]", in(reg) &Shapes::of(rows), options(nostack, readonly));
            for panel in (0..product.panels).step_by(2) {
                let block = Block { product, row, rows, panel, panels: (product.panels - panel).min(2) };
                block.run();
            }
        }
    }
    // SAFETY: nothing is left in the tiles. Released, they need not be saved when the thread is paused.
    unsafe { asm!("tilerelease", options(nostack, nomem)) };
}

/// Up to two tiles of rows by two panels, whose sums stay in the tiles along the whole depth.
struct Block<'a> {
    product: &'a Product<'a>,
    row: usize,
    rows: usize,
    panel: usize,
    panels: usize,
}

/// Moves a tile from or to rows that are `stride` words apart.
macro_rules! moved {
    ($instruction:literal, $start:expr, $stride:expr) => {
        asm!($instruction, in(reg) $start, in(reg) $stride * size_of::<f32>(), options(nostack))
    };
}

impl Block<'_> {
    #[inline(always)]
    unsafe fn run(&self) {
        let &Product { left_stride, panel_stride, lines, out_stride, accumulate, .. } = self.product;
        let (has_lower, has_second) = (self.rows > SIDE, self.panels > 1);
        let left = &self.product.left[self.row * left_stride..];
        let right = &self.product.right[self.panel * panel_stride..];
        let upper = self.product.out.wrapping_add(self.row * out_stride + self.panel * LANES);
        let lower = upper.wrapping_add(SIDE * out_stride);
        let whole = lines - lines % SIDE;
        // SAFETY: a tile is moved only if the block has it, and its shape keeps it within the block.
        unsafe {
            asm!("tilezero tmm0", "tilezero tmm1", "tilezero tmm2", "tilezero tmm3", options(nostack, nomem));
            if accumulate {
                moved!("tileloadd tmm0, [{} + {}]", upper, out_stride);
                if has_second {
                    moved!("tileloadd tmm1, [{} + {}]", upper.add(LANES), out_stride);
                }
                if has_lower {
                    moved!("tileloadd tmm2, [{} + {}]", lower, out_stride);
                }
                if has_lower && has_second {
                    moved!("tileloadd tmm3, [{} + {}]", lower.add(LANES), out_stride);
                }
            }
            for line in (0..whole).step_by(SIDE) {
                self.add(left.as_ptr().add(line), left_stride, right.as_ptr().add(line), panel_stride);
            }
            if whole < lines {
                // The last lines are filled up with zeros, which change no sum.
                let (mut left_end, mut right_end) = ([[0.0; SIDE]; 2 * SIDE], [Line::default(); 2 * SIDE]);
                for row in 0..self.rows {
                    left_end[row][..lines - whole].copy_from_slice(&left[row * left_stride..][whole..lines]);
                }
                for panel in 0..self.panels {
                    right_end[panel * SIDE..][..lines - whole]
                        .copy_from_slice(&right[panel * panel_stride..][whole..lines]);
                }
                self.add(left_end.as_ptr().cast(), SIDE, right_end.as_ptr(), SIDE);
            }
            moved!("tilestored [{} + {}], tmm0", upper, out_stride);
            if has_second {
                moved!("tilestored [{} + {}], tmm1", upper.add(LANES), out_stride);
            }
            if has_lower {
                moved!("tilestored [{} + {}], tmm2", lower, out_stride);
            }
            if has_lower && has_second {
                moved!("tilestored [{} + {}], tmm3", lower.add(LANES), out_stride);
            }
        }
    }

    /// Adds the products of `SIDE` lines to the sums.
    #[inline(always)]
    unsafe fn add(&self, left: *const f32, left_stride: usize, right: *const Line, panel_stride: usize) {
        let (has_lower, has_second) = (self.rows > SIDE, self.panels > 1);
        // SAFETY: the caller has `SIDE` words of each row and lines of each panel. A prefetch may point anywhere.
        unsafe {
            // Later rows find the weights in the cache.
            if self.row == 0 {
                for panel in 0..self.panels {
                    for line in 0..SIDE {
                        _mm_prefetch::<_MM_HINT_T0>(
                            right.wrapping_add(panel * panel_stride + line + PREFETCH_LINES).cast(),
                        );
                    }
                }
            }
            moved!("tileloadd tmm4, [{} + {}]", left, left_stride);
            moved!("tileloadd tmm6, [{} + {}]", right, LANES);
            asm!("tdpbf16ps tmm0, tmm4, tmm6", options(nostack, nomem));
            if has_second {
                moved!("tileloadd tmm7, [{} + {}]", right.add(panel_stride), LANES);
                asm!("tdpbf16ps tmm1, tmm4, tmm7", options(nostack, nomem));
            }
            if has_lower {
                moved!("tileloadd tmm5, [{} + {}]", left.add(SIDE * left_stride), left_stride);
                asm!("tdpbf16ps tmm2, tmm5, tmm6", options(nostack, nomem));
            }
            if has_lower && has_second {
                asm!("tdpbf16ps tmm3, tmm5, tmm7", options(nostack, nomem));
            }
        }
    }
}
