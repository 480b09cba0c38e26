//! The steps between the products.

use rayon::prelude::*;

use super::isa::{Isa, Kernel};
use super::simd::{LANES, Simd};

/// Floats that are worth a task of their own.
const TASK: usize = 1 << 14;

/// Fills a buffer row by row, in parallel if there are many.
fn by_rows(length: usize, width: usize, fill: impl Fn(usize, &mut [f32]) + Sync) -> Vec<f32> {
    let mut result = vec![0.0; length];
    result.par_chunks_mut(width).enumerate().with_min_len(TASK.div_ceil(width)).for_each(|(row, out)| fill(row, out));
    result
}

/// Keeps a sum for each lane, since the compiler may not reorder a single one.
#[inline(always)]
pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; LANES];
    for (a, b) in a.chunks(LANES).zip(b.chunks(LANES)) {
        sums.iter_mut().zip(a).zip(b).for_each(|((sum, &a), &b)| *sum += a * b);
    }
    sums.iter().sum()
}

pub fn rms_norm_backward(grad: &[f32], x: &[f32], weight: &[f32], epsilon: f32) -> Vec<f32> {
    let width = weight.len();
    by_rows(x.len(), width, |row, out| {
        let x = &x[row * width..][..width];
        out.iter_mut().zip(&grad[row * width..]).zip(weight).for_each(|((out, grad), weight)| *out = grad * weight);
        let variance = dot(x, x) / width as f32 + epsilon;
        let (along, scale) = (dot(out, x) / width as f32 / variance, variance.sqrt().recip());
        out.iter_mut().zip(x).for_each(|(out, value)| *out = (*out - value * along) * scale);
    })
}

pub fn rms_norm(x: &[f32], weight: &[f32], epsilon: f32) -> Vec<f32> {
    let width = weight.len();
    by_rows(x.len(), width, |row, out| {
        let x = &x[row * width..][..width];
        let scale = (dot(x, x) / width as f32 + epsilon).sqrt().recip();
        out.iter_mut().zip(x).zip(weight).for_each(|((out, value), weight)| *out = value * scale * weight);
    })
}

/// `x` is `[token, head, 2 * half]`; `cos` and `sin` are `[token, half]`.
pub fn rope(x: &[f32], heads: usize, half: usize, cos: &[f32], sin: &[f32]) -> Vec<f32> {
    by_rows(x.len(), 2 * half, |row, out| {
        let (low, high) = x[row * 2 * half..][..2 * half].split_at(half);
        let (cos, sin) = (&cos[row / heads * half..][..half], &sin[row / heads * half..][..half]);
        let (out_low, out_high) = out[..2 * half].split_at_mut(half);
        for index in 0..half {
            out_low[index] = low[index] * cos[index] - high[index] * sin[index];
            out_high[index] = high[index] * cos[index] + low[index] * sin[index];
        }
    })
}

pub fn swiglu(isa: Isa, gate: &[f32], up: &[f32]) -> Vec<f32> {
    by_rows(gate.len(), TASK, |part, out| isa.run(Swiglu { gate: &gate[part * TASK..], up: &up[part * TASK..], out }))
}

/// The gradients of `gate` and of `up`.
pub fn swiglu_backward(isa: Isa, grad: &[f32], gate: &[f32], up: &[f32]) -> [Vec<f32>; 2] {
    let (mut of_gate, mut of_up) = (vec![0.0; gate.len()], vec![0.0; gate.len()]);
    of_gate.par_chunks_mut(TASK).zip(of_up.par_chunks_mut(TASK)).enumerate().for_each(|(part, (of_gate, of_up))| {
        let [grad, gate, up] = [grad, gate, up].map(|all| &all[part * TASK..][..of_up.len()]);
        isa.run(SwigluBackward { grad, gate, up, of_gate, of_up });
    });
    [of_gate, of_up]
}

struct SwigluBackward<'a> {
    grad: &'a [f32],
    gate: &'a [f32],
    up: &'a [f32],
    of_gate: &'a mut [f32],
    of_up: &'a mut [f32],
}

impl Kernel for SwigluBackward<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { grad, gate, up, of_gate, of_up } = self;
        let (whole, rest) = of_up.as_chunks_mut::<LANES>();
        for (out, gate) in whole.iter_mut().zip(gate.as_chunks().0) {
            *out = simd.to_array(one_over_sigmoid(simd, simd.load(gate)));
        }
        for (out, gate) in rest.iter_mut().zip(gate.as_chunks::<LANES>().1) {
            *out = 1.0 + (-gate).exp();
        }
        for ((((of_gate, of_up), grad), gate), up) in of_gate.iter_mut().zip(of_up).zip(grad).zip(gate).zip(up) {
            let sigmoid = 1.0 / *of_up;
            *of_gate = grad * up * sigmoid * (1.0 + gate * (1.0 - sigmoid));
            *of_up = grad * gate * sigmoid;
        }
    }
}

struct Swiglu<'a> {
    gate: &'a [f32],
    up: &'a [f32],
    out: &'a mut [f32],
}

impl Kernel for Swiglu<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (whole, rest) = self.out.as_chunks_mut::<LANES>();
        let done = whole.len() * LANES;
        for ((out, gate), up) in whole.iter_mut().zip(self.gate.as_chunks().0).zip(self.up.as_chunks().0) {
            *out = gated(simd, gate, up);
        }
        let (mut gate, mut up) = ([0.0; LANES], [0.0; LANES]);
        gate[..rest.len()].copy_from_slice(&self.gate[done..][..rest.len()]);
        up[..rest.len()].copy_from_slice(&self.up[done..][..rest.len()]);
        rest.copy_from_slice(&gated(simd, &gate, &up)[..rest.len()]);
    }
}

#[inline(always)]
fn gated<S: Simd>(simd: S, gate: &[f32; LANES], up: &[f32; LANES]) -> [f32; LANES] {
    let gate = simd.load(gate);
    simd.to_array(simd.div(simd.mul(gate, simd.load(up)), one_over_sigmoid(simd, gate)))
}

#[inline(always)]
fn one_over_sigmoid<S: Simd>(simd: S, x: S::V) -> S::V {
    let exponent = simd.max(simd.mul(x, simd.splat(std::f32::consts::LOG2_E)), simd.splat(-100.0));
    simd.add(simd.splat(1.0), simd.exp2(simd.mul(exponent, simd.splat(-1.0))))
}
