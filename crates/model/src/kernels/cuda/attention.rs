//! Lays attention's work out in tables for its kernels.
//!
//! SAFETY, for every launch here: the shapes are checked first, and the tables are made from them.

use candle_core::cuda::cudarc::driver::CudaSlice;
use candle_core::{Result, Tensor, bail};
use half::bf16;

use super::{Argument, CudaKv, Kernels, address, address_of, arguments, check};
use crate::backend::Attended;
use crate::kernels::Branches;

/// Keys in a tile, and queries in a task.
pub(super) const TILE: usize = 64;
const THREADS: usize = 128;
const TASK_WORDS: usize = 5;
const TILE_WORDS: usize = 4;
/// With fewer blocks than this, each one's keys are dealt out over several.
const BUSY_BLOCKS: usize = 512;
const LEAST_TILES_A_PART: usize = 8;

/// The kernels' `Task`s and `KeyTile`s, and where new tokens go.
#[derive(Default)]
struct Tables {
    tasks: Vec<u64>,
    tiles: Vec<u64>,
    places: Vec<u64>,
}

/// The tables on the GPU, sent in one piece.
struct DeviceTables {
    _words: CudaSlice<u64>,
    task_count: usize,
    tasks: Argument<'static>,
    tiles: Argument<'static>,
    places: Argument<'static>,
}

impl Tables {
    /// The tasks of a sequence whose tiles come next. The longest are first, so that they do not end last.
    fn add_tasks(&mut self, first_token: usize, tokens: usize, position: usize, group: usize) {
        for row in (0..tokens * group).step_by(TILE).rev() {
            self.tasks
                .extend([first_token, tokens, position, self.tiles.len() / TILE_WORDS, row].map(|word| word as u64));
        }
    }
}

impl Kernels {
    pub fn attend(&self, qkv: [&Tensor; 3], sequences: &mut [(&mut CudaKv, usize)]) -> Result<Tensor> {
        let tokens = sequences.iter().map(|(_, count)| count).sum();
        let ([heads, kv_heads], mut tables) = (self.check_heads(qkv, tokens)?, Tables::default());
        let (width, mut longest) = (kv_heads * self.head_size, 0);
        for (kv, count) in sequences {
            if kv.row_bytes != self.row_bytes(kv_heads) {
                bail!("the KV is another model's");
            }
            tables.add_tasks(tables.places.len(), *count, kv.length, heads / kv_heads);
            for _ in 0..*count {
                tables.places.push(kv.push()?);
            }
            tables
                .tiles
                .extend(kv.addresses().flat_map(|[keys, values]| [keys, values, u32::MAX.into(), u32::MAX.into()]));
            longest = longest.max(kv.length.div_ceil(TILE));
        }
        let sent = self.send(tables)?;
        let [append, attend] = if self.has_int8_kv { ["append_int8", "attend_int8"] } else { ["append", "attend"] };
        unsafe { self.launch(append, [tokens, 1, 1], THREADS, arguments![qkv[1], qkv[2], sent.places, width]) }?;

        let parts = (BUSY_BLOCKS / (sent.task_count * kv_heads)).min(longest / LEAST_TILES_A_PART).max(1);
        let Attended { mixed, log_totals } =
            self.attend_in_parts(attend, &sent, 0_usize.into(), qkv[0], kv_heads, parts)?;
        if parts == 1 {
            return Ok(mixed);
        }
        let joined = self.like(qkv[0])?;
        let arguments = arguments![&mixed, &log_totals, &joined, parts];
        unsafe { self.launch("join_parts", [tokens * heads, 1, 1], self.head_size, arguments) }.map(|()| joined.clone())
    }

    pub fn attend_tree(&self, qkv: [&Tensor; 3], until: &[u32]) -> Result<Attended> {
        let (sent, until) = self.send_tree(qkv, until)?;
        self.attend_in_parts("attend", &sent, (&until).into(), qkv[0], qkv[1].dim(1)?, 1)
    }

    pub fn attend_tree_backward(
        &self,
        grad: &Tensor,
        qkv: [&Tensor; 3],
        attended: &Attended,
        until: &[u32],
    ) -> Result<[Tensor; 3]> {
        let ([q, k, v], Attended { mixed, log_totals }) = (qkv, attended);
        [grad, mixed].into_iter().try_for_each(|tensor| check(tensor, q.dims()))?;
        let ((sent, until), (tokens, heads, _), kv_heads) = (self.send_tree(qkv, until)?, q.dims3()?, k.dim(1)?);
        let ([of_q, of_k, of_v], means) =
            ([self.like(q)?, self.like(k)?, self.like(v)?], self.unwritten::<f32>((tokens, heads))?);
        let arguments = arguments![sent.tasks, sent.tiles, &until, q, grad, mixed, log_totals, &means, &of_q, heads];
        unsafe { self.launch("queries_backward", [sent.task_count, kv_heads, 1], THREADS, arguments) }?;
        let arguments = arguments![sent.tiles, &until, q, k, v, grad, log_totals, &means, &of_k, &of_v, heads, tokens];
        unsafe { self.launch("keys_backward", [tokens.div_ceil(TILE), kv_heads, 1], THREADS, arguments) }?;
        Ok([of_q, of_k, of_v])
    }

    /// The parts' results stand one after another.
    fn attend_in_parts(
        &self,
        kernel: &str,
        sent: &DeviceTables,
        until: Argument,
        q: &Tensor,
        kv_heads: usize,
        parts: usize,
    ) -> Result<Attended> {
        let (tokens, heads, size) = q.dims3()?;
        let mixed = self.unwritten::<bf16>((parts * tokens, heads, size))?;
        let log_totals = self.unwritten::<f32>((parts * tokens, heads))?;
        let arguments = arguments![sent.tasks, sent.tiles, until, q, &mixed, &log_totals, heads, tokens * heads];
        unsafe { self.launch(kernel, [sent.task_count, kv_heads, parts], THREADS, arguments) }?;
        Ok(Attended { mixed, log_totals })
    }

    fn send_tree(&self, qkv: [&Tensor; 3], until: &[u32]) -> Result<(DeviceTables, CudaSlice<u32>)> {
        let ([heads, kv_heads], mut tables) = (self.check_heads(qkv, until.len())?, Tables::default());
        tables.add_tasks(0, until.len(), 0, heads / kv_heads);
        let (keys, values) = (address_of(qkv[1])?, address_of(qkv[2])?);
        for ((least, most), offset) in
            Branches::bounds(until, TILE).zip((0..).step_by(2 * TILE * kv_heads * self.head_size))
        {
            tables.tiles.extend([keys + offset, values + offset, least.into(), most.min(until.len() as u32).into()]);
        }
        Ok((self.send(tables)?, self.device.clone_htod(until)?))
    }

    fn send(&self, Tables { tasks, tiles, places }: Tables) -> Result<DeviceTables> {
        let words = self.device.clone_htod(&[&tasks[..], &tiles, &places].concat())?;
        let [at_tasks, at_tiles, at_places] =
            [0, tasks.len(), tasks.len() + tiles.len()].map(|word| Argument::Word(address(&words) + 8 * word as u64));
        Ok(DeviceTables {
            _words: words,
            task_count: tasks.len() / TASK_WORDS,
            tasks: at_tasks,
            tiles: at_tiles,
            places: at_places,
        })
    }

    /// The numbers of query heads and of KV heads.
    fn check_heads(&self, [q, k, v]: [&Tensor; 3], tokens: usize) -> Result<[usize; 2]> {
        let (heads, kv_heads) = (q.dim(1)?, k.dim(1)?);
        check(q, &[tokens, heads.next_multiple_of(kv_heads), self.head_size])?;
        [k, v].into_iter().try_for_each(|tensor| check(tensor, &[tokens, kv_heads, self.head_size]))?;
        Ok([heads, kv_heads])
    }
}
