//! One layer's keys and values, in blocks that are laid out for the product and shared until written to.

use std::io::{self, Read, Write};
use std::sync::Arc;

use rayon::prelude::*;

use super::format::Encoding;
use super::simd::{LANES, Line};

/// Tokens in a block.
pub const BLOCK: usize = 128;
/// Fewer tokens are not worth waking a thread for.
const PARALLEL_TOKENS: usize = 16;

/// For each head, a block holds the keys with a column for each token, then the values with a
/// column for each dimension. In `Int8` each token's scales follow, the keys' and then the values'.
/// Places past the end are zero.
#[derive(Clone)]
pub struct PackedKv {
    pub(super) encoding: Encoding,
    pub(super) heads: usize,
    pub(super) head_size: usize,
    pub(super) length: usize,
    blocks: Vec<Arc<Vec<Line>>>,
}

impl PackedKv {
    /// `head_size` must be a multiple of the values in a word.
    pub fn new(encoding: Encoding, heads: usize, head_size: usize) -> Self {
        Self { encoding, heads, head_size, length: 0, blocks: Vec::new() }
    }

    pub fn bytes_per_token(&self) -> usize {
        self.heads * self.head_lines() * size_of::<Line>() / BLOCK
    }

    /// Both are `[token, head, dimension]`.
    pub fn append(&mut self, mut keys: &[f32], mut values: &[f32]) {
        let width = self.heads * self.head_size;
        while !keys.is_empty() {
            if self.length.is_multiple_of(BLOCK) {
                self.blocks.push(Arc::new(self.empty_block()));
            }
            let tokens = (keys.len() / width).min(BLOCK - self.length % BLOCK);
            self.set(self.length, &keys[..tokens * width], &values[..tokens * width]);
            (keys, values) = (&keys[tokens * width..], &values[tokens * width..]);
            self.length += tokens;
        }
    }

    /// Leaves no trace of what is dropped, which may be another document's.
    pub fn truncate(&mut self, length: usize) {
        self.blocks.truncate(length.div_ceil(BLOCK));
        let (zeros, end) = (vec![0.0; self.heads * self.head_size], self.length.min(length.next_multiple_of(BLOCK)));
        (length..end).for_each(|position| self.set(position, &zeros, &zeros));
        self.length = self.length.min(length);
    }

    pub fn write(&self, file: &mut dyn Write) -> io::Result<()> {
        self.blocks.iter().try_for_each(|block| file.write_all(bytemuck::cast_slice(block)))
    }

    /// Replaces the content with `length` tokens as `write` left them.
    pub fn read(&mut self, file: &mut dyn Read, length: usize) -> io::Result<()> {
        let read_block = |_| {
            let mut block = self.empty_block();
            file.read_exact(bytemuck::cast_slice_mut(&mut block)).map(|()| Arc::new(block))
        };
        self.blocks = (0..length.div_ceil(BLOCK)).map(read_block).collect::<io::Result<_>>()?;
        self.length = length;
        Ok(())
    }

    /// The keys and the values of one head in one block.
    pub(super) fn tile(&self, block: usize, head: usize) -> (&[Line], &[Line]) {
        self.blocks[block][head * self.head_lines()..][..self.head_lines()].split_at(self.key_lines())
    }

    /// What a step of each of their tokens is worth; empty unless they are `Int8`.
    pub(super) fn scales(&self, block: usize, head: usize) -> (&[f32], &[f32]) {
        let lines = &self.blocks[block][(head + 1) * self.head_lines() - self.scale_lines()..][..self.scale_lines()];
        bytemuck::cast_slice(lines).split_at(lines.len() * LANES / 2)
    }

    /// Lines in a panel of keys, and in a panel of values.
    pub(super) fn panel_strides(&self) -> (usize, usize) {
        (self.head_size / self.encoding.per_word(), BLOCK / self.encoding.per_word())
    }

    fn key_lines(&self) -> usize {
        BLOCK / LANES * self.panel_strides().0
    }

    fn head_lines(&self) -> usize {
        self.key_lines() + self.head_size.div_ceil(LANES) * self.panel_strides().1 + self.scale_lines()
    }

    fn scale_lines(&self) -> usize {
        if self.encoding == Encoding::Int8 { 2 * BLOCK / LANES } else { 0 }
    }

    fn empty_block(&self) -> Vec<Line> {
        vec![Line::default(); self.heads * self.head_lines()]
    }

    /// Some tokens of one block, from `position` on.
    fn set(&mut self, position: usize, keys: &[f32], values: &[f32]) {
        let (head_lines, key_lines, (key_stride, value_stride)) =
            (self.head_lines(), self.key_lines(), self.panel_strides());
        let (value_lines, width) = (head_lines - key_lines - self.scale_lines(), self.heads * self.head_size);
        let Self { encoding, head_size, .. } = *self;
        let set_head = |(head, lines): (usize, &mut [Line])| {
            let (key_lines, rest) = lines.split_at_mut(key_lines);
            let (value_lines, scales) = rest.split_at_mut(value_lines);
            for (token, rows) in (position % BLOCK..).zip(keys.chunks(width).zip(values.chunks(width))) {
                let [key, value] = [rows.0, rows.1].map(|row| &row[head * head_size..][..head_size]);
                let mut factors = [1.0; 2];
                let scales = bytemuck::cast_slice_mut::<_, [f32; BLOCK]>(scales);
                for ((scales, factor), row) in scales.iter_mut().zip(&mut factors).zip([key, value]) {
                    // By their bits, so that a NaN is the largest.
                    let largest = row.iter().fold(0, |top, value| value.abs().to_bits().max(top));
                    scales[token] = f32::from_bits(largest) / 127.0;
                    *factor = (scales[token] + f32::MIN_POSITIVE).recip();
                }
                let key_panel = &mut key_lines[token / LANES * key_stride..];
                for (dimension, (&key, &value)) in key.iter().zip(value).enumerate() {
                    let value_panel = &mut value_lines[dimension / LANES * value_stride..];
                    encoding.put(key_panel, token, dimension, key * factors[0]);
                    encoding.put(value_panel, dimension, token, value * factors[1]);
                }
            }
        };
        let block = Arc::make_mut(&mut self.blocks[position / BLOCK]);
        if keys.len() < PARALLEL_TOKENS * width {
            block.chunks_mut(head_lines).enumerate().for_each(set_head);
        } else {
            block.par_chunks_mut(head_lines).enumerate().for_each(set_head);
        }
    }
}
