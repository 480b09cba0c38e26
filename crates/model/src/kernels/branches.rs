//! Which keys a query sees when the tokens form a tree, laid out depth first.

use super::kv::BLOCK;

pub struct Branches<'a> {
    /// For each token, the first later one that does not descend from it.
    until: &'a [u32],
    /// The least and the most of `until` in each block.
    bounds: Vec<(u32, u32)>,
}

impl<'a> Branches<'a> {
    pub fn new(until: &'a [u32]) -> Self {
        Self { until, bounds: Self::bounds(until, BLOCK).collect() }
    }

    pub(super) fn bounds(until: &[u32], block: usize) -> impl Iterator<Item = (u32, u32)> {
        until
            .chunks(block)
            .map(|block| block.iter().fold((u32::MAX, 0), |(low, high), &at| (low.min(at), high.max(at))))
    }

    /// Whether no key of `block` is seen from `position` on.
    pub(super) fn hides(&self, block: usize, position: usize) -> bool {
        self.bounds[block].1 as usize <= position
    }

    /// Takes out the scores of the keys in `block` that are on other branches.
    #[inline(always)]
    pub(super) fn mask(&self, block: usize, position: usize, scores: &mut [f32]) {
        if self.bounds[block].0 as usize <= position {
            for (score, &until) in scores.iter_mut().zip(&self.until[block * BLOCK..]) {
                *score = if until <= position as u32 { f32::NEG_INFINITY } else { *score };
            }
        }
    }
}
