//! What training needs beyond a forward pass. A gradient is the loss's derivative by some tensor.

use candle_core::{Result, Tensor};

use super::{Backend, Choice};

/// A backend that can be trained on.
pub trait Differentiable: Backward {}

impl<B: Backward> Differentiable for B {}

pub struct Attended {
    pub mixed: Tensor,
    /// `[token, head]`, in f32: each softmax's total, as its logarithm to base two.
    pub log_totals: Tensor,
}

/// Each `_backward` takes the gradient of an operation's result, and gives the gradients of its inputs.
pub trait Backward: Backend {
    fn linear_backward(&self, grad: &Tensor, matrix: &Self::Matrix) -> Result<Tensor>;
    fn rms_norm_backward(&self, grad: &Tensor, x: &Tensor, weight: &Tensor, epsilon: f64) -> Result<Tensor>;
    fn swiglu_backward(&self, grad: &Tensor, gate: &Tensor, up: &Tensor) -> Result<[Tensor; 2]>;

    /// Attention in a tree of tokens: token `i` sees token `j` if `j <= i < until[j]`.
    fn attend_tree(&self, qkv: [&Tensor; 3], until: &[u32]) -> Result<Attended>;
    fn attend_tree_backward(
        &self,
        grad: &Tensor,
        qkv: [&Tensor; 3],
        attended: &Attended,
        until: &[u32],
    ) -> Result<[Tensor; 3]>;

    /// Given a row of logits for each choice: its log-probability, and that one's derivative by the logits.
    fn score(&self, logits: &Tensor, choices: &[&Choice], temperature: f32) -> Result<(Vec<f32>, Tensor)> {
        super::choices::score_on_host(logits, choices, temperature)
    }
}
