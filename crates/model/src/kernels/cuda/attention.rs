//! Launches attention's kernels.
//!
//! SAFETY, for every launch here: the shapes are checked first, and the tables are made from them.

use candle_core::cuda::cudarc::driver::CudaSlice;
use candle_core::{Result, Tensor, bail};
use half::bf16;

use super::tables::{TILE, Tables};
use super::{Argument, CudaKv, Kernels, address, address_of, arguments, check};
use crate::backend::Attended;
use crate::kernels::Branches;

const THREADS: usize = 128;
const LEAST_KEYS_A_PART: usize = 512;

/// One of the kernels that take the same arguments.
pub(super) struct AttentionKernel {
    pub name: &'static str,
    /// Queries and threads in a block.
    rows: usize,
    threads: usize,
    /// How many blocks keep one of the GPU's processors busy.
    busy_blocks: usize,
}

const PLAIN: AttentionKernel = AttentionKernel { name: "attend", rows: TILE, threads: THREADS, busy_blocks: 3 };
const INT8: AttentionKernel = AttentionKernel { name: "attend_int8", busy_blocks: 2, ..PLAIN };
pub(super) const HOPPER: AttentionKernel =
    AttentionKernel { name: "attend_hopper", rows: 2 * TILE, threads: 3 * THREADS, busy_blocks: 1 };

/// Tables on the GPU, sent in one piece.
struct DeviceTables {
    _words: CudaSlice<u64>,
    task_count: usize,
    tasks: Argument<'static>,
    tiles: Argument<'static>,
}

impl Kernels {
    pub fn attend(&self, qkv: [&Tensor; 3], sequences: &mut [(&mut CudaKv, usize)]) -> Result<Tensor> {
        let tokens = sequences.iter().map(|(_, count)| count).sum();
        let [heads, kv_heads] = self.check_heads(qkv, tokens)?;
        self.append(qkv[1], qkv[2], sequences)?;
        let kernel = match self.functions.contains_key(HOPPER.name) {
            _ if self.has_int8_kv => INT8,
            true => HOPPER,
            false => PLAIN,
        };
        // Where tasks are few, each one's keys are dealt out over several blocks.
        let parts_of = |tables: &Tables| {
            let idle = kernel.busy_blocks * self.processors / (tables.tasks.len() * kv_heads);
            idle.min(tables.longest / LEAST_KEYS_A_PART).max(1)
        };
        let launches = Tables::of_sequences(sequences, kernel.rows, heads / kv_heads);
        let launches: Vec<_> = launches.iter().filter(|tables| tables.longest > 0).collect();
        let parts: usize = launches.iter().copied().map(parts_of).sum();

        let (all, mut first_row) = (self.results(qkv[0], parts)?, 0);
        for tables in launches {
            let (sent, rows) = (self.send(tables)?, parts_of(tables) * tokens);
            let own = |results: &Tensor| results.narrow(0, first_row, rows);
            let into = Attended { mixed: own(&all.mixed)?, log_totals: own(&all.log_totals)? };
            self.attend_in_parts(&kernel, &sent, 0_usize.into(), qkv, &into)?;
            first_row += rows;
        }
        if parts == 1 {
            return Ok(all.mixed);
        }
        let joined = self.like(qkv[0])?;
        let arguments = arguments![&all.mixed, &all.log_totals, &joined, parts];
        unsafe { self.launch("join_parts", [tokens * heads, 1, 1], self.head_size, arguments) }.map(|()| joined.clone())
    }

    pub fn attend_tree(&self, qkv: [&Tensor; 3], until: &[u32]) -> Result<Attended> {
        let ((sent, until), attended) = (self.send_tree(qkv, until)?, self.results(qkv[0], 1)?);
        self.attend_in_parts(&PLAIN, &sent, (&until).into(), qkv, &attended)?;
        Ok(attended)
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

    fn append(&self, keys: &Tensor, values: &Tensor, sequences: &mut [(&mut CudaKv, usize)]) -> Result<()> {
        let ((tokens, kv_heads, size), mut places) = (keys.dims3()?, Vec::new());
        for (kv, count) in sequences {
            if kv.row_bytes != self.row_bytes(kv_heads) {
                bail!("the KV is another model's");
            }
            for _ in 0..*count {
                places.push(kv.push()?);
            }
        }
        let (name, places) =
            (if self.has_int8_kv { "append_int8" } else { "append" }, self.device.clone_htod(&places)?);
        unsafe { self.launch(name, [tokens, 1, 1], THREADS, arguments![keys, values, &places, kv_heads * size]) }
    }

    /// Room for so many parts' results, one after another.
    fn results(&self, q: &Tensor, parts: usize) -> Result<Attended> {
        let (tokens, heads, size) = q.dims3()?;
        let mixed = self.unwritten::<bf16>((parts * tokens, heads, size))?;
        Ok(Attended { mixed, log_totals: self.unwritten::<f32>((parts * tokens, heads))? })
    }

    /// In as many parts as the results have room for.
    fn attend_in_parts(
        &self,
        kernel: &AttentionKernel,
        sent: &DeviceTables,
        until: Argument,
        [q, k, _]: [&Tensor; 3],
        Attended { mixed, log_totals }: &Attended,
    ) -> Result<()> {
        let (tokens, heads, _) = q.dims3()?;
        let arguments = arguments![sent.tasks, sent.tiles, until, q, mixed, log_totals, heads, tokens * heads];
        let blocks = [sent.task_count, k.dim(1)?, mixed.dim(0)? / tokens];
        unsafe { self.launch(kernel.name, blocks, kernel.threads, arguments) }
    }

    fn send_tree(&self, qkv: [&Tensor; 3], until: &[u32]) -> Result<(DeviceTables, CudaSlice<u32>)> {
        let [heads, kv_heads] = self.check_heads(qkv, until.len())?;
        let mut tables = Tables::new(PLAIN.rows, heads / kv_heads);
        tables.add_tasks(0..until.len(), 0, until.len());
        let (keys, values) = (address_of(qkv[1])?, address_of(qkv[2])?);
        for ((least, most), offset) in
            Branches::bounds(until, TILE).zip((0..).step_by(2 * TILE * kv_heads * self.head_size))
        {
            tables.tiles.push([keys + offset, values + offset, least.into(), most.min(until.len() as u32).into()]);
        }
        Ok((self.send(&tables)?, self.device.clone_htod(until)?))
    }

    fn send(&self, Tables { tasks, tiles, .. }: &Tables) -> Result<DeviceTables> {
        let words = self.device.clone_htod(&[tasks.as_flattened(), tiles.as_flattened()].concat())?;
        let [at_tasks, at_tiles] = [0, size_of_val(&tasks[..])].map(|at| Argument::Word(address(&words) + at as u64));
        Ok(DeviceTables { _words: words, task_count: tasks.len(), tasks: at_tasks, tiles: at_tiles })
    }

    /// The numbers of query heads and of KV heads.
    fn check_heads(&self, [q, k, v]: [&Tensor; 3], tokens: usize) -> Result<[usize; 2]> {
        let (heads, kv_heads) = (q.dim(1)?, k.dim(1)?);
        check(q, &[tokens, heads.next_multiple_of(kv_heads), self.head_size])?;
        [k, v].into_iter().try_for_each(|tensor| check(tensor, &[tokens, kv_heads, self.head_size]))?;
        Ok([heads, kv_heads])
    }
}
