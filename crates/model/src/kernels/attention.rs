//! Causal attention, one block of keys at a time, so that its memory does not grow with the context.

use std::ops::Range;

use rayon::prelude::*;

use super::SharedOutput;
use super::branches::Branches;
use super::format::{Encoding, pair_up};
use super::isa::{Isa, Kernel};
use super::kv::{BLOCK, PackedKv};
use super::product::Product;
use super::simd::{LANES, Simd};

/// Queries that share one pass over the keys, and those whose scores are held at once.
pub(super) const TASK_ROWS: usize = 96;
const TILE_ROWS: usize = 24;
/// A row's reference score is raised only when one passes it by this much, in powers of two.
const HEADROOM: f32 = 8.0;

/// `queries` is `[token, head, dimension]`: for each of `sequences` in turn, its last so many tokens.
pub fn attend(isa: Isa, queries: &[f32], heads: usize, sequences: &[(&PackedKv, usize)]) -> Vec<f32> {
    let [result, _] = attend_within(isa, queries, heads, sequences, None);
    result
}

/// Also gives each query's softmax total, as its logarithm to base two. `branches` needs a single, whole sequence.
pub fn attend_within(
    isa: Isa,
    queries: &[f32],
    heads: usize,
    sequences: &[(&PackedKv, usize)],
    branches: Option<&Branches>,
) -> [Vec<f32>; 2] {
    let tokens: usize = sequences.iter().map(|(_, count)| count).sum();
    let (mut result, mut totals) = (vec![0.0; queries.len()], vec![0.0; tokens * heads]);
    let (out, log_totals) = (SharedOutput(result.as_mut_ptr()), SharedOutput(totals.as_mut_ptr()));
    let mut tasks = Vec::new();
    let mut first = 0;
    for &(kv, count) in sequences {
        let (group, width) = (heads / kv.heads, heads * kv.head_size);
        let step = (TASK_ROWS / group).max(1);
        for (head, start) in (0..kv.heads).flat_map(|head| (0..count).step_by(step).map(move |start| (head, start))) {
            let offset = (first + start) * width + head * group * kv.head_size;
            let positions = kv.length - count + start..kv.length - count + count.min(start + step);
            tasks.push(Task { kv, head, group, positions, queries, branches, out, log_totals, offset, width });
        }
        first += count;
    }
    // Sequences on one document share blocks, which are then still in the cache.
    tasks.sort_by_key(|task| task.head);
    tasks.into_par_iter().with_max_len(1).for_each(|task| isa.run(task));
    [result, totals]
}

/// The `group` query heads that share one KV head, for some tokens.
struct Task<'a> {
    kv: &'a PackedKv,
    head: usize,
    group: usize,
    positions: Range<usize>,
    queries: &'a [f32],
    branches: Option<&'a Branches<'a>>,
    out: SharedOutput,
    log_totals: SharedOutput,
    /// Where its first row is in the queries and the result, and the distance between tokens there.
    offset: usize,
    width: usize,
}

/// A softmax that is under way.
#[derive(Clone, Copy)]
struct OnlineSoftmax {
    reference: f32,
    total: [f32; LANES],
}

impl Kernel for Task<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { kv, group, .. } = self;
        let (size, padded, rows) = (kv.head_size, kv.head_size.next_multiple_of(LANES), self.positions.len() * group);
        let as_pairs = S::HAS_DOT && kv.encoding == Encoding::Bf16;
        let place_of = |row: usize| self.offset + row / group * self.width + row % group * size;
        let position_of = |row: usize| self.positions.start + row / group;
        let scale = std::f32::consts::LOG2_E / (size as f32).sqrt();

        let mut queries = Vec::with_capacity(rows * size);
        for row in 0..rows {
            queries.extend(self.queries[place_of(row)..][..size].iter().map(|value| value * scale));
            if as_pairs {
                pair_up(&mut queries[row * size..]);
            }
        }
        let mut sums = vec![0.0; rows * padded];
        let mut running = vec![OnlineSoftmax { reference: f32::MIN, total: [0.0; LANES] }; rows];
        let mut scores = [0.0; TILE_ROWS * BLOCK];
        let (key_stride, value_stride) = kv.panel_strides();

        for block in 0..self.positions.end.div_ceil(BLOCK) {
            if self.branches.is_some_and(|branches| branches.hides(block, self.positions.start)) {
                continue;
            }
            let ((keys, values), (key_scales, value_scales)) = (kv.tile(block, self.head), kv.scales(block, self.head));
            let visible_to = |row: usize| (position_of(row) + 1).saturating_sub(block * BLOCK).min(BLOCK);
            let is_past = (block + 1) * BLOCK <= self.positions.start;
            for first in (0..rows).step_by(TILE_ROWS) {
                let count = TILE_ROWS.min(rows - first);
                let panels = visible_to(first + count - 1).div_ceil(LANES);
                if panels == 0 {
                    continue;
                }
                let scoring = Product {
                    left: &queries[first * size..],
                    left_stride: size,
                    rows: count,
                    right: keys,
                    encoding: kv.encoding,
                    panel_stride: key_stride,
                    lines: key_stride,
                    panels,
                    out: scores.as_mut_ptr(),
                    out_stride: BLOCK,
                    accumulate: false,
                };
                // SAFETY: `scores` has `TILE_ROWS` rows of a whole block.
                unsafe { scoring.run(simd) };
                for row in first..first + count {
                    let whole = &mut scores[(row - first) * BLOCK..][..BLOCK];
                    let scores = &mut whole[..panels * LANES];
                    scale_each(scores, key_scales);
                    if !is_past {
                        scores[visible_to(row)..].fill(f32::NEG_INFINITY);
                    }
                    if let Some(branches) = self.branches {
                        branches.mask(block, position_of(row), scores);
                    }
                    running[row].weigh(simd, scores, &mut sums[row * padded..][..padded]);
                    scale_each(scores, value_scales);
                    if as_pairs {
                        for at in 0..panels.div_ceil(2) {
                            let pairs = simd.to_pairs(&whole.as_chunks().0[at]);
                            whole.as_chunks_mut().0[at] = simd.to_array(pairs);
                        }
                    }
                }
                let mixing = Product {
                    left: &scores,
                    left_stride: BLOCK,
                    right: values,
                    panel_stride: value_stride,
                    lines: panels * LANES / kv.encoding.per_word(),
                    panels: padded / LANES,
                    out: sums[first * padded..].as_mut_ptr(),
                    out_stride: padded,
                    accumulate: true,
                    ..scoring
                };
                // SAFETY: `sums` has a padded row for each query.
                unsafe { mixing.run(simd) };
            }
        }

        for (row, (sums, running)) in sums.chunks(padded).zip(running).enumerate() {
            let total = running.total.iter().sum::<f32>();
            let share = total.recip();
            // SAFETY: there is a total for each query, and no other task has this one.
            unsafe { self.log_totals.at(place_of(row) / size).write(running.reference + total.log2()) };
            // SAFETY: the result is as long as the queries, and no other task has this row.
            let out = unsafe { std::slice::from_raw_parts_mut(self.out.at(place_of(row)), size) };
            out.iter_mut().zip(sums).for_each(|(out, sum)| *out = sum * share);
        }
    }
}

#[inline(always)]
fn scale_each(values: &mut [f32], scales: &[f32]) {
    for (value, scale) in values.iter_mut().zip(scales) {
        *value *= scale;
    }
}

impl OnlineSoftmax {
    /// Turns scores into weights, and rescales what was summed so far if the reference moves.
    #[inline(always)]
    fn weigh<S: Simd>(&mut self, simd: S, scores: &mut [f32], sums: &mut [f32]) {
        let scores = scores.as_chunks_mut::<LANES>().0;
        let mut top = simd.load(&scores[0]);
        for lanes in &scores[1..] {
            top = simd.max(top, simd.load(lanes));
        }
        if simd.any_above(top, self.reference + HEADROOM) {
            let top = simd.to_array(top).into_iter().fold(f32::MIN, f32::max);
            let factor = (self.reference - top).exp2();
            sums.iter_mut().for_each(|sum| *sum *= factor);
            self.total.iter_mut().for_each(|total| *total *= factor);
            self.reference = top;
        }
        let (shift, mut total) = (simd.splat(-self.reference), simd.load(&self.total));
        for lanes in scores {
            let weights = simd.exp2(simd.add(simd.load(lanes), shift));
            total = simd.add(total, weights);
            *lanes = simd.to_array(weights);
        }
        self.total = simd.to_array(total);
    }
}
