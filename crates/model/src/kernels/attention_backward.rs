//! Attention's gradients. The scores are worked out again, a tile at a time, so memory is linear in length.

use std::f32::consts::{LN_2, LOG2_E};
use std::ops::Range;

use rayon::prelude::*;

use super::SharedOutput;
use super::attention::TASK_ROWS;
use super::branches::Branches;
use super::elementwise::dot;
use super::format::Encoding;
use super::isa::{Isa, Kernel};
use super::kv::{BLOCK, PackedKv};
use super::product::Product;
use super::simd::{LANES, Line, Simd};

/// Each KV head's queries are dealt out to this many tasks, each with its own sums for the keys and
/// values. It is fixed, so that the result does not depend on the number of threads.
const PARTS: usize = 4;

/// `log_totals` is `[token, head]`, and the other slices are `[token, head, dimension]`.
#[derive(Clone, Copy)]
pub struct AttentionBackward<'a> {
    pub heads: usize,
    pub kv_heads: usize,
    pub head_size: usize,
    pub grad: &'a [f32],
    pub queries: &'a [f32],
    pub mixed: &'a [f32],
    pub log_totals: &'a [f32],
    pub branches: &'a Branches<'a>,
}

/// Gradients of one head's keys and values, each `[block, dimension, token]`.
type Sums = [Vec<f32>; 2];

impl AttentionBackward<'_> {
    /// The gradients of the queries, the keys and the values.
    pub fn run(self, isa: Isa, keys: &[f32], values: &[f32]) -> [Vec<f32>; 3] {
        let Self { kv_heads, head_size: size, .. } = self;
        let packed = |first, second| {
            let mut kv = PackedKv::new(Encoding::F32, kv_heads, size);
            kv.append(first, second);
            kv
        };
        // Between them, the two hold both keys and values in both layouts.
        let (straight, crossed) = rayon::join(|| packed(keys, values), || packed(values, keys));
        let mut of_queries = vec![0.0; self.queries.len()];
        let out = SharedOutput(of_queries.as_mut_ptr());
        let run_task = |task: usize| {
            let mut sums = [(); 2].map(|()| vec![0.0; straight.length.next_multiple_of(BLOCK) * size]);
            let (head, part) = (task / PARTS, task % PARTS);
            isa.run(Task { all: self, isa, straight: &straight, crossed: &crossed, head, part, out, sums: &mut sums });
            sums
        };
        let sums: Vec<Sums> = (0..kv_heads * PARTS).into_par_iter().with_max_len(1).map(run_task).collect();

        // The queries were scaled for powers of two, and the keys' gradients inherit that.
        let [of_keys, of_values] = [(0, LN_2), (1, 1.0)].map(|(which, factor)| {
            let mut result = vec![0.0; keys.len()];
            result.par_chunks_mut(BLOCK * kv_heads * size).enumerate().for_each(|(block, result)| {
                for (task, sums) in sums.iter().enumerate() {
                    let sums = &sums[which][block * size * BLOCK..][..size * BLOCK];
                    for (token, row) in result.chunks_mut(kv_heads * size).enumerate() {
                        let row = &mut row[task / PARTS * size..][..size];
                        row.iter_mut().zip(sums.chunks(BLOCK)).for_each(|(out, sums)| *out += sums[token] * factor);
                    }
                }
            });
            result
        });
        [of_queries, of_keys, of_values]
    }
}

struct Task<'a> {
    all: AttentionBackward<'a>,
    isa: Isa,
    straight: &'a PackedKv,
    crossed: &'a PackedKv,
    head: usize,
    part: usize,
    out: SharedOutput,
    sums: &'a mut Sums,
}

impl Kernel for Task<'_> {
    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S) {
        let (length, step) = (self.straight.length, (TASK_ROWS * self.all.kv_heads / self.all.heads).max(1));
        for start in (self.part * step..length).step_by(PARTS * step) {
            self.run_tile(simd, start..length.min(start + step));
        }
    }
}

impl Task<'_> {
    #[inline(always)]
    fn run_tile<S: Simd>(&mut self, simd: S, positions: Range<usize>) {
        let AttentionBackward { heads, kv_heads, head_size: size, branches, .. } = self.all;
        let (group, padded, head) = (heads / kv_heads, size.next_multiple_of(LANES), self.head);
        let (rows, scale) = (positions.len() * group, (size as f32).sqrt().recip());
        let position_of = |row: usize| positions.start + row / group;
        let query_of = |row: usize| position_of(row) * heads + head * group + row % group;

        // The tile's rows as they are, and transposed.
        let gather = |all: &[f32], factor: f32| {
            let (mut plain, mut turned) = (vec![0.0; rows * size], vec![0.0; rows * size]);
            for row in 0..rows {
                for (dimension, value) in all[query_of(row) * size..][..size].iter().enumerate() {
                    (plain[row * size + dimension], turned[dimension * rows + row]) = (value * factor, value * factor);
                }
            }
            (plain, turned)
        };
        let (queries, turned_queries) = gather(self.all.queries, scale * LOG2_E);
        let (grads, turned_grads) = gather(self.all.grad, 1.0);
        let mean_of = |row: usize| dot(&grads[row * size..][..size], &self.all.mixed[query_of(row) * size..][..size]);
        let means: Vec<f32> = (0..rows).map(mean_of).collect();

        let mut of_queries = vec![0.0; rows * padded];
        let [mut scores, mut gains] = [(); 2].map(|()| vec![0.0; rows * BLOCK]);
        let [mut weights, mut of_scores] = [(); 2].map(|()| vec![Line::default(); rows * BLOCK / LANES]);
        for block in (0..positions.end.div_ceil(BLOCK)).filter(|&block| !branches.hides(block, positions.start)) {
            let visible_to = |row: usize| (position_of(row) + 1).saturating_sub(block * BLOCK).min(BLOCK);
            let panels = visible_to(rows - 1).div_ceil(LANES);
            let (keys, (values, turned_keys)) = (self.straight.tile(block, head).0, self.crossed.tile(block, head));
            for (left, right, out) in [(&queries, keys, &mut scores), (&grads, values, &mut gains)] {
                multiply(self.isa, (left, size), (right, size), [rows, size, panels], (out, BLOCK), false);
            }
            for row in 0..rows {
                let scores = &mut scores[row * BLOCK..][..panels * LANES];
                scores[visible_to(row)..].fill(f32::NEG_INFINITY);
                branches.mask(block, position_of(row), scores);
                let (shift, mean) = (simd.splat(-self.all.log_totals[query_of(row)]), simd.splat(-means[row]));
                let gains = gains[row * BLOCK..].as_chunks::<LANES>().0;
                for (panel, lanes) in scores.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                    let weight = simd.exp2(simd.add(simd.load(lanes), shift));
                    *lanes = simd.to_array(simd.mul(weight, simd.add(simd.load(&gains[panel]), mean)));
                    weights[panel * rows + row] = bytemuck::cast(simd.to_array(weight));
                    of_scores[panel * rows + row] = bytemuck::cast(*lanes);
                }
            }
            let shape = [rows, panels * LANES, padded / LANES];
            multiply(self.isa, (&scores, BLOCK), (turned_keys, BLOCK), shape, (&mut of_queries, padded), true);
            let factors = [(&turned_queries, &of_scores), (&turned_grads, &weights)];
            for ((left, right), sums) in factors.into_iter().zip(self.sums.iter_mut()) {
                let out = (&mut sums[block * size * BLOCK..], BLOCK);
                multiply(self.isa, (left, rows), (right, rows), [size, rows, panels], out, true);
            }
        }
        for (row, sums) in of_queries.chunks(padded).enumerate() {
            // SAFETY: the result is as long as the queries, and no other task has this row.
            let out = unsafe { std::slice::from_raw_parts_mut(self.out.at(query_of(row) * size), size) };
            out.iter_mut().zip(sums).for_each(|(out, sum)| *out = sum * scale);
        }
    }
}

/// A product in f32. Each operand comes with its stride. Inlined at each use, it would take minutes to compile.
#[inline(never)]
fn multiply(
    isa: Isa,
    (left, left_stride): (&[f32], usize),
    (right, panel_stride): (&[Line], usize),
    [rows, lines, panels]: [usize; 3],
    (out, out_stride): (&mut [f32], usize),
    accumulate: bool,
) {
    assert!((rows - 1) * out_stride + panels * LANES <= out.len());
    let (encoding, out) = (Encoding::F32, out.as_mut_ptr());
    let product =
        Product { left, left_stride, rows, right, encoding, panel_stride, lines, panels, out, out_stride, accumulate };
    struct Checked<'a>(Product<'a>);
    impl Kernel for Checked<'_> {
        #[inline(always)]
        fn run<S: Simd>(self, simd: S) {
            // SAFETY: the output is borrowed, and its bounds are checked above.
            unsafe { self.0.run(simd) };
        }
    }
    isa.run(Checked(product));
}
