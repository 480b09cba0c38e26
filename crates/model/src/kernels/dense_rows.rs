//! The encoders' steps between products: layer norm, GELU and softmax, and their gradients.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LOG2_E};

use super::dense::{Arithmetic, Dense, Lanes};
use super::isa::Kernel;
use super::simd::{LANES, Simd};

/// A layer norm's weights, each a single row.
pub struct LayerNorm {
    pub weight: Dense,
    pub bias: Dense,
    pub epsilon: f32,
}

impl Arithmetic {
    pub fn layer_norm(self, x: &mut Dense, norm: &LayerNorm) {
        self.isa.run(Normalize { x, norm });
    }

    /// Turns the gradient of the result into that of the input `x`.
    pub fn layer_norm_backward(self, grad: &mut Dense, x: &Dense, norm: &LayerNorm) {
        self.isa.run(NormalizeBackward { grad, x, norm });
    }

    pub fn gelu(self, x: &mut Dense) {
        self.isa.run(Gelu(x));
    }

    /// Turns the gradient of the result into that of the input `x`.
    pub fn gelu_backward(self, grad: &mut Dense, x: &Dense) {
        self.isa.run(GeluBackward { grad, x });
    }

    /// Of each row times `scale`.
    pub(super) fn softmax(self, x: &mut Dense, scale: f32) {
        self.isa.run(Softmax { x, scale });
    }

    /// Turns the gradient of the result, `weights`, into that of the input.
    pub(super) fn softmax_backward(self, grad: &mut Dense, weights: &Dense, scale: f32) {
        self.isa.run(SoftmaxBackward { grad, weights, scale });
    }
}

/// Joins the lanes by halves, which takes four steps in place of fifteen.
#[inline(always)]
fn across(mut lanes: Lanes, join: impl Fn(f32, f32) -> f32) -> f32 {
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] = join(lanes[lane], lanes[lane + half]);
        }
    }
    lanes[0]
}

#[inline(always)]
fn total<S: Simd>(simd: S, sums: S::V) -> f32 {
    across(simd.to_array(sums), |a, b| a + b)
}

/// The mean of a row of `columns` floats whose padding is zero, and one over its deviation.
#[inline(always)]
fn moments<S: Simd>(simd: S, row: &[Lanes], columns: usize, epsilon: f32) -> (f32, f32) {
    let (mut sums, mut squares) = (simd.splat(0.0), simd.splat(0.0));
    for lanes in row {
        sums = simd.add(sums, simd.load(lanes));
    }
    let mean = total(simd, sums) / columns as f32;
    for lanes in row {
        let centred = simd.add(simd.load(lanes), simd.splat(-mean));
        squares = simd.mul_add(centred, centred, squares);
    }
    let of_padding = (row.len() * LANES - columns) as f32 * mean * mean;
    (mean, ((total(simd, squares) - of_padding).abs() / columns as f32 + epsilon).sqrt().recip())
}

struct Normalize<'a> {
    x: &'a mut Dense,
    norm: &'a LayerNorm,
}

impl Kernel for Normalize<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (width, columns, LayerNorm { weight, bias, epsilon }) = (self.x.row_lines(), self.x.columns(), self.norm);
        for row in self.x.vectors_mut().chunks_mut(width) {
            let (mean, scale) = moments(simd, row, columns, *epsilon);
            for ((lanes, weight), bias) in row.iter_mut().zip(weight.vectors()).zip(bias.vectors()) {
                let normed = simd.mul(simd.add(simd.load(lanes), simd.splat(-mean)), simd.splat(scale));
                *lanes = simd.to_array(simd.mul_add(normed, simd.load(weight), simd.load(bias)));
            }
        }
    }
}

struct NormalizeBackward<'a> {
    grad: &'a mut Dense,
    x: &'a Dense,
    norm: &'a LayerNorm,
}

impl Kernel for NormalizeBackward<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (width, columns) = (self.x.row_lines(), self.x.columns());
        for (grad, x) in self.grad.vectors_mut().chunks_mut(width).zip(self.x.vectors().chunks(width)) {
            let (mean, scale) = moments(simd, x, columns, self.norm.epsilon);
            let (mut sums, mut along) = (simd.splat(0.0), simd.splat(0.0));
            for ((grad, x), weight) in grad.iter_mut().zip(x).zip(self.norm.weight.vectors()) {
                let weighted = simd.mul(simd.load(grad), simd.load(weight));
                sums = simd.add(sums, weighted);
                along = simd.mul_add(weighted, simd.add(simd.load(x), simd.splat(-mean)), along);
                *grad = simd.to_array(weighted);
            }
            let shift = simd.splat(-total(simd, sums) / columns as f32);
            let along = simd.splat(-total(simd, along) * scale * scale / columns as f32);
            for (grad, x) in grad.iter_mut().zip(x) {
                let centred = simd.add(simd.load(x), simd.splat(-mean));
                let unscaled = simd.mul_add(centred, along, simd.add(simd.load(grad), shift));
                *grad = simd.to_array(simd.mul(unscaled, simd.splat(scale)));
            }
        }
    }
}

/// `|x|`, the normal distribution's mass beyond it (Abramowitz and Stegun's 7.1.26), and `exp(-x * x / 2)`.
#[inline(always)]
fn normal_tail<S: Simd>(simd: S, x: S::V) -> [S::V; 3] {
    const TERMS: [f32; 5] = [1.061_405_4, -1.453_152_1, 1.421_413_8, -0.284_496_72, 0.254_829_6];
    let (size, one) = (simd.max(x, simd.mul(x, simd.splat(-1.0))), simd.splat(1.0));
    let t = simd.div(one, simd.mul_add(size, simd.splat(0.327_591_1 * FRAC_1_SQRT_2), one));
    let mut sum = simd.splat(TERMS[0] / 2.0);
    for term in &TERMS[1..] {
        sum = simd.mul_add(sum, t, simd.splat(term / 2.0));
    }
    // The floor keeps later products clear of subnormal numbers, which are slow.
    let bell = simd.exp2(simd.max(simd.mul(simd.mul(x, x), simd.splat(-LOG2_E / 2.0)), simd.splat(-50.0)));
    [size, simd.mul(simd.mul(sum, t), bell), bell]
}

struct Gelu<'a>(&'a mut Dense);

impl Kernel for Gelu<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        for lanes in self.0.vectors_mut() {
            let x = simd.load(lanes);
            let [size, tail, _] = normal_tail(simd, x);
            *lanes = simd.to_array(simd.mul_add(simd.mul(size, simd.splat(-1.0)), tail, simd.max(x, simd.splat(0.0))));
        }
    }
}

struct GeluBackward<'a> {
    grad: &'a mut Dense,
    x: &'a Dense,
}

impl Kernel for GeluBackward<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let half = simd.splat(0.5);
        for (grad, x) in self.grad.vectors_mut().iter_mut().zip(self.x.vectors()) {
            let x = simd.load(x);
            let [size, tail, bell] = normal_tail(simd, x);
            let sign = simd.div(x, simd.max(size, simd.splat(1e-20)));
            let below = simd.mul_add(sign, simd.mul_add(tail, simd.splat(-1.0), half), half);
            let density = simd.mul(bell, simd.splat(FRAC_2_SQRT_PI * FRAC_1_SQRT_2 / 2.0));
            *grad = simd.to_array(simd.mul(simd.load(grad), simd.mul_add(x, density, below)));
        }
    }
}

struct Softmax<'a> {
    x: &'a mut Dense,
    scale: f32,
}

impl Kernel for Softmax<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (width, columns, scale) = (self.x.row_lines(), self.x.columns(), self.scale * LOG2_E);
        let mut mask = [0.0; LANES];
        mask[columns - (width - 1) * LANES..].fill(f32::NEG_INFINITY);
        for row in self.x.vectors_mut().chunks_mut(width) {
            let mut top = simd.add(simd.load(&row[width - 1]), simd.load(&mask));
            row[width - 1] = simd.to_array(top);
            for lanes in &*row {
                top = simd.max(top, simd.load(lanes));
            }
            let shift = simd.splat(-scale * across(simd.to_array(top), |a, b| if a > b { a } else { b }));
            let mut sums = simd.splat(0.0);
            for lanes in &mut *row {
                let weights = simd.exp2(simd.mul_add(simd.load(lanes), simd.splat(scale), shift));
                sums = simd.add(sums, weights);
                *lanes = simd.to_array(weights);
            }
            let share = simd.splat(total(simd, sums).recip());
            for lanes in row {
                *lanes = simd.to_array(simd.mul(simd.load(lanes), share));
            }
        }
    }
}

struct SoftmaxBackward<'a> {
    grad: &'a mut Dense,
    weights: &'a Dense,
    scale: f32,
}

impl Kernel for SoftmaxBackward<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let width = self.weights.row_lines();
        for (grad, weights) in self.grad.vectors_mut().chunks_mut(width).zip(self.weights.vectors().chunks(width)) {
            let mut sums = simd.splat(0.0);
            for (grad, weights) in grad.iter().zip(weights) {
                sums = simd.mul_add(simd.load(grad), simd.load(weights), sums);
            }
            let shift = simd.splat(-total(simd, sums));
            for (grad, weights) in grad.iter_mut().zip(weights) {
                let scaled = simd.mul(simd.load(weights), simd.splat(self.scale));
                *grad = simd.to_array(simd.mul(simd.add(simd.load(grad), shift), scaled));
            }
        }
    }
}
