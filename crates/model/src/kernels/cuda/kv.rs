//! One layer's keys and values on the GPU, in tiles that are shared until written to.

use std::io::{Read, Write};
use std::ops::Range;
use std::sync::Arc;

use candle_core::Result;
use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::driver::{CudaSlice, CudaStream};

use super::tables::TILE;
use super::{Kernels, address};
use crate::backend::LayerKv;

/// A tile holds a row of keys for each of its tokens, then a row of values. Rows past the end are never used.
#[derive(Clone)]
pub struct CudaKv {
    stream: Arc<CudaStream>,
    pub(super) row_bytes: usize,
    pub(super) length: usize,
    tiles: Vec<Arc<CudaSlice<u8>>>,
}

impl Kernels {
    pub fn new_kv(&self, heads: usize) -> CudaKv {
        CudaKv { stream: self.stream.clone(), row_bytes: self.row_bytes(heads), length: 0, tiles: Vec::new() }
    }

    /// Of one token's keys, or of its values. `int8_kv.cuh` has the layout in 8 bits.
    pub(super) fn row_bytes(&self, heads: usize) -> usize {
        if self.has_int8_kv { (heads * (self.head_size + 4)).next_multiple_of(8) } else { 2 * heads * self.head_size }
    }
}

impl CudaKv {
    /// Makes room for one more token, and returns the address of its keys.
    pub(super) fn push(&mut self) -> Result<u64> {
        let (tile, row) = (self.length / TILE, self.length % TILE);
        if row == 0 {
            // SAFETY: any bits are valid bytes.
            self.tiles.push(Arc::new(unsafe { self.stream.alloc(2 * TILE * self.row_bytes) }.w()?));
        } else if Arc::strong_count(&self.tiles[tile]) > 1 {
            self.tiles[tile] = Arc::new(self.tiles[tile].try_clone().w()?);
        }
        self.length += 1;
        Ok(address(&self.tiles[tile]) + (row * self.row_bytes) as u64)
    }

    /// Of each tile's keys and values.
    pub(super) fn addresses(&self, tiles: Range<usize>) -> impl Iterator<Item = [u64; 2]> {
        self.tiles[tiles].iter().map(|tile| [0, TILE * self.row_bytes].map(|offset| address(tile) + offset as u64))
    }

    /// How many tiles the two begin with. None of those holds a new token, since `push` copies a tile that is shared.
    pub(super) fn tiles_shared_with(&self, other: &Self) -> usize {
        self.tiles.iter().zip(&other.tiles).take_while(|(own, others)| Arc::ptr_eq(own, others)).count()
    }
}

impl Drop for CudaKv {
    /// Any thread may drop a KV, and freeing fails on one that has not entered the GPU's context.
    fn drop(&mut self) {
        _ = self.stream.context().bind_to_thread();
    }
}

impl LayerKv for CudaKv {
    fn bytes_per_token(&self) -> usize {
        2 * self.row_bytes
    }

    fn truncate(&mut self, length: usize) -> Result<()> {
        self.stream.context().bind_to_thread().w()?;
        self.length = self.length.min(length);
        self.tiles.truncate(self.length.div_ceil(TILE));
        Ok(())
    }

    fn write(&self, file: &mut dyn Write) -> Result<()> {
        // On the model's own stream, each tile's copy would hold up the running generations.
        let copier = self.stream.context().new_stream().w()?;
        self.stream.synchronize().w()?;
        for (tile, first) in self.tiles.iter().zip((0..).step_by(TILE)) {
            let mut bytes = copier.clone_dtoh(&**tile).w()?;
            copier.synchronize().w()?;
            // What lies past the end may be another document's.
            let used = TILE.min(self.length - first) * self.row_bytes;
            bytes.chunks_mut(TILE * self.row_bytes).for_each(|half| half[used..].fill(0));
            file.write_all(&bytes)?;
        }
        Ok(())
    }

    fn read(&mut self, file: &mut dyn Read, length: usize) -> Result<()> {
        let mut bytes = vec![0; 2 * TILE * self.row_bytes];
        let read_tile = |_| {
            file.read_exact(&mut bytes)?;
            self.stream.clone_htod(&bytes).w().map(Arc::new)
        };
        self.tiles = (0..length.div_ceil(TILE)).map(read_tile).collect::<Result<_>>()?;
        self.length = length;
        Ok(())
    }
}
