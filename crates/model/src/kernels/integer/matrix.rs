//! A linear layer's quantised weights, in memory or mapped from a file.

use std::convert::Infallible;
use std::fs::File;
use std::io;
use std::sync::OnceLock;

use memmap2::{Mmap, MmapOptions};
use rayon::prelude::*;

use super::activations::{Rounded, Rounding};
use super::layout::{BLOCK, Bits, QuantizedRow};
use super::product::{MOST_PANELS, Product, Sums};
use crate::kernels::SharedOutput;
use crate::kernels::isa::Isa;
use crate::kernels::simd::{LANES, Line};

/// A task's sums, and one block of its rows, stay in the first-level cache.
const TASK_ROWS: usize = 96;
/// Fewer weights than this, times rows, are not worth waking a thread for.
const PARALLEL_WORK: usize = 1 << 17;
const RUNS_A_THREAD: usize = 16;

enum Lines {
    Owned(Vec<Line>),
    Mapped(Mmap),
}

pub struct IntegerMatrix {
    bits: Bits,
    outputs: usize,
    inputs: usize,
    lines: Lines,
    transposed: OnceLock<Box<Self>>,
}

impl IntegerMatrix {
    /// `fill` is given an output's number, and sets its weights.
    pub fn new<E: Send>(
        [outputs, inputs]: [usize; 2],
        bits: Bits,
        fill: impl Fn(usize, &mut QuantizedRow) -> Result<(), E> + Sync,
    ) -> Result<Self, E> {
        let mut lines = vec![Line::default(); outputs.div_ceil(LANES) * panel_lines(bits, inputs)];
        lines.par_chunks_mut(panel_lines(bits, inputs)).enumerate().try_for_each(|(number, panel)| {
            let mut row = QuantizedRow::new(bits, inputs);
            (number * LANES..outputs.min((number + 1) * LANES))
                .try_for_each(|output| fill(output, &mut row).map(|()| row.put(panel, output % LANES)))
        })?;
        Ok(Self { bits, outputs, inputs, lines: Lines::Owned(lines), transposed: OnceLock::new() })
    }

    /// From a file that starts with another's `bytes`. It may be replaced or removed meanwhile, but not written to.
    pub fn map([outputs, inputs]: [usize; 2], bits: Bits, file: &File) -> io::Result<Self> {
        let length = Self::size([outputs, inputs], bits);
        if file.metadata()?.len() < length as u64 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        // SAFETY: any bytes are valid lines, and the caller's files are complete before they get their names.
        let mapped = unsafe { MmapOptions::new().len(length).populate().map(file) }?;
        Ok(Self { bits, outputs, inputs, lines: Lines::Mapped(mapped), transposed: OnceLock::new() })
    }

    /// In bytes.
    pub fn size([outputs, inputs]: [usize; 2], bits: Bits) -> usize {
        outputs.div_ceil(LANES) * panel_lines(bits, inputs) * size_of::<Line>()
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.lines {
            Lines::Owned(lines) => bytemuck::cast_slice(lines),
            Lines::Mapped(bytes) => bytes,
        }
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.outputs, self.inputs]
    }

    /// The weights of one output: a token's embedding.
    pub fn row(&self, output: usize) -> Vec<f32> {
        let mut row = QuantizedRow::new(self.bits, self.inputs);
        row.get(self.panels(output / LANES, 1), output % LANES);
        row.values().take(self.inputs).collect()
    }

    /// A second copy of the weights in 8 bits, made when training first needs it.
    pub fn transposed(&self, isa: Isa) -> &Self {
        self.transposed.get_or_init(|| {
            let rows: Vec<Vec<f32>> = (0..self.outputs).into_par_iter().map(|output| self.row(output)).collect();
            let Ok(matrix) = Self::new([self.inputs, self.outputs], Bits::Eight, |input, column| {
                column.round(isa, &rows.iter().map(|row| row[input]).collect::<Vec<_>>());
                Ok::<_, Infallible>(())
            });
            Box::new(matrix)
        })
    }

    /// Each row of `x` times the weights.
    pub fn apply(&self, isa: Isa, x: &[f32]) -> Vec<f32> {
        let rows = x.len() / self.inputs;
        let round = |rows| self.rounded(isa, rows, self.inputs);
        let tiles: Vec<_> = x.par_chunks(TASK_ROWS * self.inputs).with_max_len(1).map(round).collect();
        let mut result = Vec::with_capacity(rows * self.outputs);
        let out = SharedOutput(result.as_mut_ptr());
        let tasks = self.outputs.div_ceil(MOST_PANELS * LANES) * tiles.len();
        // Neighbouring tasks on one thread read the weights as one stream.
        let together = (PARALLEL_WORK / (rows * self.inputs * MOST_PANELS * LANES).max(1)).max(1);
        // Cores differ in pace, and a thread cannot take over any of a run that another has begun.
        let longest = tasks.div_ceil(RUNS_A_THREAD * rayon::current_num_threads()).max(2 * together);
        (0..tasks).into_par_iter().with_min_len(together).with_max_len(longest).for_each_init(
            Vec::new,
            |sums, task| {
                let (tile, panel) = (task % tiles.len(), task / tiles.len() * MOST_PANELS);
                self.multiply(
                    isa,
                    (&tiles[tile], TASK_ROWS.min(rows - tile * TASK_ROWS)),
                    panel,
                    sums,
                    |row, output, values| {
                        let at = (tile * TASK_ROWS + row) * self.outputs + output;
                        // SAFETY: each task has its own rectangle of the result.
                        unsafe { out.at(at).copy_from_nonoverlapping(values.as_ptr(), values.len()) };
                    },
                );
            },
        );
        // SAFETY: the tasks have written every output of every row.
        unsafe { result.set_len(rows * self.outputs) };
        result
    }

    /// The same on this thread alone, added to `out`. Each slice has its distance between rows.
    pub(in crate::kernels) fn add_product(
        &self,
        isa: Isa,
        (x, stride): (&[f32], usize),
        (out, width): (&mut [f32], usize),
    ) {
        let mut sums = Vec::new();
        for (rows, out) in x.chunks(TASK_ROWS * stride).zip(out.chunks_mut(TASK_ROWS * width)) {
            let tile = self.rounded(isa, rows, stride);
            for panel in (0..self.outputs.div_ceil(LANES)).step_by(MOST_PANELS) {
                self.multiply(isa, (&tile, rows.len().div_ceil(stride)), panel, &mut sums, |row, output, values| {
                    out[row * width + output..].iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
                });
            }
        }
    }

    fn rounded(&self, isa: Isa, rows: &[f32], stride: usize) -> Vec<Rounded> {
        let mut out = Vec::new();
        isa.run_integers(Rounding { bits: self.bits, rows, stride, inputs: self.inputs, out: &mut out });
        out
    }

    /// One task. `take` is given a row, an output, and the results from there on.
    fn multiply(
        &self,
        isa: Isa,
        (left, rows): (&[Rounded], usize),
        first: usize,
        sums: &mut Vec<Sums>,
        mut take: impl FnMut(usize, usize, &[f32]),
    ) {
        let (output, panels) = (first * LANES, MOST_PANELS.min(self.outputs.div_ceil(LANES) - first));
        let (right, panel_lines) = (self.panels(first, panels), panel_lines(self.bits, self.inputs));
        sums.clear();
        sums.resize(rows, Sums::default());
        isa.run_integers(Product { bits: self.bits, left, right, panels, panel_lines, sums });
        for (row, sums) in sums.iter().enumerate() {
            let values: &[f32; MOST_PANELS * LANES] = bytemuck::cast_ref(sums);
            // Whole lines are copied without a call.
            match self.outputs - output {
                rest if rest < values.len() => take(row, output, &values[..rest]),
                _ => take(row, output, values),
            }
        }
    }

    fn panels(&self, first: usize, count: usize) -> &[Line] {
        let lines = panel_lines(self.bits, self.inputs);
        &bytemuck::cast_slice(self.bytes())[first * lines..][..count * lines]
    }
}

fn panel_lines(bits: Bits, inputs: usize) -> usize {
    inputs.div_ceil(BLOCK) * bits.block_lines()
}
