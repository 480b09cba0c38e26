//! The steps between the products.
//!
//! SAFETY, for every launch here: the shapes are checked first, and the outputs are made to match.

use candle_core::{D, Result, Tensor};

use super::{Kernels, arguments, check};
use crate::backend::Choice;

const THREADS: usize = 256;

impl Kernels {
    pub fn rms_norm(&self, x: &Tensor, weight: &Tensor, epsilon: f64) -> Result<Tensor> {
        let ((blocks, threads), out) = (block_a_row(x, weight)?, self.like(x)?);
        unsafe { self.launch("rms_norm", blocks, threads, arguments![x, weight, &out, weight.elem_count(), epsilon]) }?;
        Ok(out)
    }

    pub fn rms_norm_backward(&self, grad: &Tensor, x: &Tensor, weight: &Tensor, epsilon: f64) -> Result<Tensor> {
        check(grad, x.dims())?;
        let ((blocks, threads), out) = (block_a_row(x, weight)?, self.like(x)?);
        let arguments = arguments![grad, x, weight, &out, weight.elem_count(), epsilon];
        unsafe { self.launch("rms_norm_backward", blocks, threads, arguments) }.map(|()| out.clone())
    }

    pub fn rope(&self, x: &Tensor, cos: &Tensor, sin: &Tensor) -> Result<Tensor> {
        let ((tokens, heads, _), pairs, out) = (x.dims3()?, x.elem_count() / 2, self.like(x)?);
        check(x, &[tokens, heads, self.head_size])?;
        [cos, sin].into_iter().try_for_each(|table| check(table, &[tokens, self.head_size / 2]))?;
        unsafe { self.launch("rope", blocks_for(pairs), THREADS, arguments![x, cos, sin, &out, heads, pairs]) }?;
        Ok(out)
    }

    pub fn swiglu(&self, gate: &Tensor, up: &Tensor) -> Result<Tensor> {
        check(up, gate.dims())?;
        let (count, out) = (gate.elem_count(), self.like(gate)?);
        unsafe { self.launch("swiglu", blocks_for(count), THREADS, arguments![gate, up, &out, count]) }?;
        Ok(out)
    }

    pub fn swiglu_backward(&self, grad: &Tensor, gate: &Tensor, up: &Tensor) -> Result<[Tensor; 2]> {
        [grad, up].into_iter().try_for_each(|other| check(other, gate.dims()))?;
        let (count, of_gate, of_up) = (gate.elem_count(), self.like(gate)?, self.like(gate)?);
        let arguments = arguments![grad, gate, up, &of_gate, &of_up, count];
        unsafe { self.launch("swiglu_backward", blocks_for(count), THREADS, arguments) }?;
        Ok([of_gate, of_up])
    }

    /// Each choice's token must be within the logits.
    pub fn score(&self, logits: &Tensor, choices: &[&Choice], temperature: f32) -> Result<(Vec<f32>, Tensor)> {
        let (rows, width) = (choices.len(), logits.dim(1)?);
        check(logits, &[rows, width])?;
        let (mut table, mut words, mut last) = (Vec::new(), vec![0_u32], None);
        for choice in choices {
            // Prose has the same set token after token.
            if let Some(set) = choice.among.as_ref().filter(|&set| last != Some(set)) {
                words.extend_from_slice(&set.0);
                last = Some(set);
            }
            let count = choice.among.as_ref().map_or(-1, |set| set.0.len() as i64);
            table.extend([i64::from(choice.token), words.len() as i64 - count, count]);
        }
        let (table, words) = (self.device.clone_htod(&table)?, self.device.clone_htod(&words)?);
        let (scores, out) = (self.unwritten::<f32>(rows)?, self.like(logits)?);
        let arguments = arguments![logits, &table, &words, &scores, &out, width, f64::from(temperature)];
        unsafe { self.launch("score", [rows, 1, 1], 1024, arguments) }?;
        Ok((scores.to_vec1()?, out))
    }
}

fn blocks_for(threads: usize) -> [usize; 3] {
    [threads.div_ceil(THREADS), 1, 1]
}

fn block_a_row(x: &Tensor, weight: &Tensor) -> Result<([usize; 3], usize)> {
    let width = x.dim(D::Minus1)?;
    check(weight, &[width])?;
    Ok(([x.elem_count() / width, 1, 1], (width / 4).next_multiple_of(32).clamp(32, THREADS)))
}
