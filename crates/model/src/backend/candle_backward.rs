//! Training's operations in plain tensors.

use std::f64::consts::{LN_2, LOG2_E};
use std::ops::Range;

use candle_core::{D, DType, Result, Tensor};

use super::candle::PIECE;
use super::{Attended, Backward, CandleBackend};

impl Backward for CandleBackend {
    fn linear_backward(&self, grad: &Tensor, matrix: &Tensor) -> Result<Tensor> {
        grad.matmul(matrix)
    }

    fn rms_norm_backward(&self, grad: &Tensor, x: &Tensor, weight: &Tensor, epsilon: f64) -> Result<Tensor> {
        let (weighted, x) = (grad.broadcast_mul(weight)?.to_dtype(DType::F32)?, x.to_dtype(DType::F32)?);
        let variance = (x.sqr()?.mean_keepdim(D::Minus1)? + epsilon)?;
        let along = ((&weighted * &x)?.mean_keepdim(D::Minus1)? / &variance)?;
        (weighted - x.broadcast_mul(&along)?)?.broadcast_div(&variance.sqrt()?)?.to_dtype(grad.dtype())
    }

    fn swiglu_backward(&self, grad: &Tensor, gate: &Tensor, up: &Tensor) -> Result<[Tensor; 2]> {
        let sigmoid = (gate.neg()?.exp()? + 1.0)?.recip()?;
        let (through, bend) = ((grad * &sigmoid)?, ((gate * (1.0 - &sigmoid)?)? + 1.0)?);
        Ok([((&through * up)? * bend)?, (through * gate)?])
    }

    fn attend_tree(&self, qkv: [&Tensor; 3], until: &[u32]) -> Result<Attended> {
        let (tiles, mut mixed, mut log_totals) = (Tiles::new(qkv, until)?, Vec::new(), Vec::new());
        for queries in tiles.pieces() {
            let mut log_total = Tensor::full(-1e30_f32, (qkv[0].dim(1)?, queries.len(), 1), qkv[0].device())?;
            let mut sum = part(&tiles.qkv[0], &queries)?.zeros_like()?;
            for keys in tiles.pieces().take_while(|keys| keys.start < queries.end) {
                let scores = tiles.scores(&queries, &keys)?;
                let top = log_total.maximum(&scores.max_keepdim(2)?)?;
                let (weights, earlier) = (scores.broadcast_sub(&top)?.exp()?, (log_total - &top)?.exp()?);
                let total = (weights.sum_keepdim(2)? + &earlier)?;
                let added = weights.matmul(&part(&tiles.qkv[2], &keys)?)?;
                sum = (sum.broadcast_mul(&earlier)? + added)?.broadcast_div(&total)?;
                log_total = (total.log()? + top)?;
            }
            mixed.push(sum);
            log_totals.push((log_total * LOG2_E)?);
        }
        Ok(Attended {
            mixed: by_token(&mixed)?.to_dtype(qkv[0].dtype())?,
            log_totals: by_token(&log_totals)?.squeeze(2)?,
        })
    }

    fn attend_tree_backward(
        &self,
        grad: &Tensor,
        qkv: [&Tensor; 3],
        attended: &Attended,
        until: &[u32],
    ) -> Result<[Tensor; 3]> {
        let (tiles, grad) = (Tiles::new(qkv, until)?, by_head(grad, 1)?);
        let means = (&grad * by_head(&attended.mixed, 1)?)?.sum_keepdim(2)?;
        let log_totals = (by_head(&attended.log_totals.unsqueeze(2)?, 1)? * LN_2)?;
        let zeros = tiles.pieces().map(|piece| part(&grad, &piece)?.zeros_like()).collect::<Result<Vec<_>>>()?;
        let [mut of_q, mut of_k, mut of_v] = [zeros.clone(), zeros.clone(), zeros];
        for (i, queries) in tiles.pieces().enumerate() {
            for (j, keys) in tiles.pieces().enumerate().take(i + 1) {
                let weights = tiles.scores(&queries, &keys)?.broadcast_sub(&part(&log_totals, &queries)?)?.exp()?;
                let grad = part(&grad, &queries)?;
                let gains = grad.matmul(&part(&tiles.qkv[2], &keys)?.t()?)?.broadcast_sub(&part(&means, &queries)?)?;
                let of_scores = ((&weights * gains)? * tiles.scale)?;
                of_q[i] = (&of_q[i] + of_scores.matmul(&part(&tiles.qkv[1], &keys)?)?)?;
                of_k[j] = (&of_k[j] + of_scores.t()?.matmul(&part(&tiles.qkv[0], &queries)?)?)?;
                of_v[j] = (&of_v[j] + weights.t()?.matmul(&grad)?)?;
            }
        }
        let summed = |pieces: &[Tensor], like: &Tensor| {
            let (tokens, heads, size) = like.dims3()?;
            by_token(pieces)?.reshape((tokens, heads, (), size))?.sum(2)?.to_dtype(like.dtype())
        };
        Ok([summed(&of_q, qkv[0])?, summed(&of_k, qkv[1])?, summed(&of_v, qkv[2])?])
    }
}

/// Queries, keys and values as f32 `[query head, token, dimension]`.
struct Tiles {
    qkv: [Tensor; 3],
    until: Tensor,
    scale: f64,
}

impl Tiles {
    fn new([q, k, v]: [&Tensor; 3], until: &[u32]) -> Result<Self> {
        let (group, scale) = (q.dim(1)? / k.dim(1)?, (q.dim(2)? as f64).sqrt().recip());
        let qkv = [by_head(q, 1)?, by_head(k, group)?, by_head(v, group)?];
        Ok(Self { qkv, until: Tensor::new(until, q.device())?, scale })
    }

    fn pieces(&self) -> impl Iterator<Item = Range<usize>> {
        let length = self.until.elem_count();
        (0..length).step_by(PIECE).map(move |start| start..length.min(start + PIECE))
    }

    fn scores(&self, queries: &Range<usize>, keys: &Range<usize>) -> Result<Tensor> {
        let numbers = |range: &Range<usize>| Tensor::arange(range.start as u32, range.end as u32, self.until.device());
        let (at, until) = (numbers(queries)?.unsqueeze(1)?, self.until.narrow(0, keys.start, keys.len())?);
        let hidden = at.broadcast_lt(&numbers(keys)?)?.maximum(&at.broadcast_ge(&until)?)?;
        let scores = (part(&self.qkv[0], queries)?.matmul(&part(&self.qkv[1], keys)?.t()?)? * self.scale)?;
        scores.broadcast_add(&(hidden.to_dtype(DType::F32)? * -1e35)?)
    }
}

/// From `[token, head, dimension]`, with each head so many times.
fn by_head(x: &Tensor, times: usize) -> Result<Tensor> {
    let (tokens, heads, size) = x.dims3()?;
    let turned = x.to_dtype(DType::F32)?.transpose(0, 1)?.unsqueeze(1)?;
    turned.broadcast_as((heads, times, tokens, size))?.reshape((heads * times, tokens, size))
}

fn by_token(pieces: &[Tensor]) -> Result<Tensor> {
    Tensor::cat(pieces, 1)?.transpose(0, 1)?.contiguous()
}

fn part(x: &Tensor, tokens: &Range<usize>) -> Result<Tensor> {
    x.narrow(1, tokens.start, tokens.len())?.contiguous()
}
