//! A classifier's backward pass. The forward pass has LoRA merged in, so the factors are needed only here.

use std::collections::BTreeMap;

use super::layer::{Layer, LayerActivations, Linear, asking_rows};
use super::{Activations, Classifier};
use crate::kernels::Dense;
use crate::training::{DOWN, UP};

/// Gradients by the names of their tensors. LoRA's second factors' are transposed, and lack its scale.
#[derive(Default)]
pub struct GradientSums(pub BTreeMap<String, Dense>);

impl GradientSums {
    pub fn add(&mut self, name: String, gradient: Dense) {
        match self.0.get_mut(&name) {
            Some(sum) => sum.add(&gradient),
            None => _ = self.0.insert(name, gradient),
        }
    }
}

impl Classifier {
    /// `grad` is the loss's derivative by the logit.
    pub fn backward(&self, saved: &Activations, grad: f32, sums: &mut GradientSums) {
        let mut of_hidden = self.output.backward(&Dense::from_values(&[grad], 1), &saved.hidden, sums);
        of_hidden.row_mut(0).iter_mut().zip(saved.hidden.row(0)).for_each(|(grad, tanh)| *grad *= 1.0 - tanh * tanh);
        let mut grad = self.hidden.backward(&of_hidden, &saved.state, sums);
        for (layer, saved) in self.bert.layers.iter().zip(&saved.layers).rev() {
            grad = layer.backward(grad, saved, sums);
        }
    }
}

impl Layer {
    fn backward(&self, mut grad: Dense, saved: &LayerActivations, sums: &mut GradientSums) -> Dense {
        let LayerActivations { input, texts, qkv, mixed, middle, before: [before_middle, before_gelu, before_out] } =
            saved;
        let (arithmetic, mut wide) = (self.arithmetic, before_gelu.clone());
        arithmetic.gelu(&mut wide);
        arithmetic.layer_norm_backward(&mut grad, before_out, &self.output_norm);
        let mut of_wide = self.down.backward(&grad, &wide, sums);
        arithmetic.gelu_backward(&mut of_wide, before_gelu);
        grad.add(&self.up.backward(&of_wide, middle, sums));

        arithmetic.layer_norm_backward(&mut grad, before_middle, &self.attention_norm);
        let of_mixed = self.attention_output.backward(&grad, mixed, sums);
        let [of_q, of_k, of_v] = arithmetic.attend_both_ways_backward(&of_mixed, qkv, self.heads, texts);
        grad.add(&self.qkv[0].backward(&of_q, &asking_rows(input, texts), sums));
        let mut of_input = self.qkv[1].backward(&of_k, input, sums);
        of_input.add(&self.qkv[2].backward(&of_v, input, sums));
        for (query, key) in texts.iter().flat_map(|text| text.queries.clone().zip(text.keys.clone())) {
            of_input.row_mut(key).iter_mut().zip(grad.row(query)).for_each(|(sum, value)| *sum += value);
        }
        of_input
    }
}

impl Linear {
    /// Adds to the gradients of what is trained, and gives that of the input `x`.
    fn backward(&self, grad: &Dense, x: &Dense, sums: &mut GradientSums) -> Dense {
        let (arithmetic, name) = (self.arithmetic, &self.name);
        let packed = arithmetic.left(grad.view());
        if let Some([down, up]) = &self.factors {
            let (low, of_low) = (arithmetic.product(&arithmetic.left(x.view()), down), arithmetic.product(&packed, up));
            sums.add(format!("{name}.{DOWN}"), arithmetic.transposed_product(of_low.view(), x.view()));
            sums.add(format!("{name}.{UP}"), arithmetic.transposed_product(low.view(), grad.view()));
        }
        if self.is_trained_whole {
            let ones = Dense::from_values(&vec![1.0; grad.rows()], 1);
            sums.add(format!("{name}.weight"), arithmetic.transposed_product(grad.view(), x.view()));
            sums.add(format!("{name}.bias"), arithmetic.transposed_product(ones.view(), grad.view()));
        }
        arithmetic.product(&packed, self.untransposed.as_ref().expect("the model was loaded for training"))
    }
}
