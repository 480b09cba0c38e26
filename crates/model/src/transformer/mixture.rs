//! A mixture of experts: each token goes through the few that its router likes best.

use candle_core::{DType, Result, Tensor};

use super::layers::{Builder, Linear, Mlp};
use super::spec::MixtureSpec;
use crate::backend::Backend;

pub struct Mixture<B: Backend> {
    router: Linear<B>,
    experts: Vec<Mlp<B>>,
    chosen: usize,
    renormalise: bool,
}

impl<B: Backend> Mixture<B> {
    pub fn new(builder: &mut Builder<B>, module: &str, spec: &MixtureSpec) -> Result<Self> {
        let router = builder.linear(&format!("{module}.gate"), [spec.experts, builder.config.hidden_size], false)?;
        let experts =
            (0..spec.experts).map(|number| builder.mlp(&format!("{module}.experts.{number}"), spec.inner_size));
        Ok(Self {
            router,
            experts: experts.collect::<Result<_>>()?,
            chosen: spec.chosen,
            renormalise: spec.renormalise,
        })
    }

    pub fn forward(&self, backend: &B, x: &Tensor) -> Result<Tensor> {
        let (tokens, device) = (x.dim(0)?, x.device());
        let logits = self.router.forward(backend, x)?.to_dtype(DType::F32)?;
        // A slot is one of a token's choices.
        let expert_of: Vec<u32> = logits.to_vec2()?.iter().flat_map(|logits| self.choose(logits)).collect();
        let likings = logits.broadcast_sub(&logits.max_keepdim(1)?)?.exp()?;
        let shares = likings.gather(&Tensor::from_slice(&expert_of, (tokens, self.chosen), device)?, 1)?;
        let shares = shares.broadcast_div(&if self.renormalise { &shares } else { &likings }.sum_keepdim(1)?)?;

        let mut slots: Vec<usize> = (0..expert_of.len()).collect();
        slots.sort_by_key(|&slot| expert_of[slot]);
        let mut outputs = Vec::new();
        for slots in slots.chunk_by(|&a, &b| expert_of[a] == expert_of[b]) {
            let rows = Tensor::from_iter(slots.iter().map(|slot| (slot / self.chosen) as u32), device)?;
            outputs.push(self.experts[expert_of[slots[0]] as usize].forward(backend, &x.index_select(&rows, 0)?)?);
        }
        let mut row_of = vec![0_u32; slots.len()];
        slots.iter().zip(0..).for_each(|(&slot, row)| row_of[slot] = row);
        let by_slot = Tensor::cat(&outputs, 0)?.index_select(&Tensor::new(row_of, device)?, 0)?;
        by_slot.reshape((tokens, self.chosen, ()))?.broadcast_mul(&shares.to_dtype(x.dtype())?.unsqueeze(2)?)?.sum(1)
    }

    fn choose(&self, logits: &[f32]) -> Vec<u32> {
        let mut experts: Vec<u32> = (0..logits.len() as u32).collect();
        experts.sort_by(|&a, &b| logits[b as usize].total_cmp(&logits[a as usize]));
        experts.truncate(self.chosen);
        experts
    }
}
