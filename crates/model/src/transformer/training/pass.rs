//! One pass over a batch, forward and backward, in memory that is linear in its length.

use candle_core::{Device, Result, Tensor, bail};

use super::grads::BackwardPass;
use super::parameters::Gradients;
use super::prefix_tree::PrefixTree;
use crate::ModelError;
use crate::backend::{Attended, Choice, Differentiable};
use crate::transformer::Transformer;
use crate::transformer::layers::{Heads, Layer};

/// Tokens whose feed-forward activations are held at once, in a layer that is not kept.
const FEED_ROWS: usize = 8192;
/// Choices whose logits are held at once.
const CPU_LOGIT_ROWS: usize = 192;
const GPU_LOGIT_ROWS: usize = 2048;

#[derive(Clone, Debug, Default)]
pub struct TrainingSequence {
    pub tokens: Vec<u32>,
    pub choices: Vec<Choice>,
}

/// What the forward pass keeps for the backward one.
#[derive(Clone, Copy, Debug, Default)]
pub struct ActivationBudget {
    /// Layers are kept whole as far as this goes. Of the others only the input is, and they run twice.
    pub activation_bytes: usize,
    /// Whether those inputs wait in main memory.
    pub offload: bool,
}

struct SavedLayer {
    input: Tensor,
    activations: Option<LayerActivations>,
}

struct LayerActivations {
    attention: (Heads, Attended),
    middle: Tensor,
    wide: Option<[Tensor; 2]>,
}

/// Sequences' shared starts, such as a group's prompt, go through the model once.
struct Pass<'a, B: Differentiable> {
    model: &'a Transformer<B>,
    tree: PrefixTree,
    rope: [Tensor; 2],
    /// Each with the numbers of its sequence and of itself in that.
    choices: Vec<(&'a Choice, [usize; 2])>,
    /// Where in the tree each choice is made.
    rows: Tensor,
}

impl<B: Differentiable> Transformer<B> {
    /// Of each choice of each sequence.
    pub fn log_probabilities(
        &self,
        sequences: &[&TrainingSequence],
        temperature: f32,
    ) -> std::result::Result<Vec<Vec<f32>>, ModelError> {
        let mut found = vec![Vec::new(); sequences.len()];
        let Some(pass) = Pass::new(self, sequences)? else { return Ok(found) };
        let last = self.norm.forward(self.backend(), &pass.forward(None)?.0)?;
        pass.score(&last, temperature, &mut |choices, _, scores, _| {
            choices.iter().zip(scores).for_each(|((_, [sequence, _]), score)| found[*sequence].push(score));
            Ok(())
        })?;
        Ok(found)
    }

    /// Adds a loss's gradient to `gradients`. `grad_of` is given the numbers of a sequence and of one of its
    /// choices, and that choice's log-probability; it returns the loss's derivative by it.
    pub fn learn(
        &self,
        sequences: &[&TrainingSequence],
        temperature: f32,
        budget: ActivationBudget,
        gradients: &mut Gradients,
        grad_of: &mut dyn FnMut([usize; 2], f32) -> f32,
    ) -> std::result::Result<(), ModelError> {
        let Some(pass) = Pass::new(self, sequences)? else { return Ok(()) };
        let (backend, device, tokens) = (self.backend(), self.backend.device(), &pass.tree.tokens);
        let (last, kept) = pass.forward(Some(budget))?;
        let unrope = [pass.rope[0].clone(), pass.rope[1].neg()?];
        let mut back = BackwardPass { backend, gradients, unrope, until: &pass.tree.until };

        let mut of_normed = Vec::new();
        pass.score(&self.norm.forward(backend, &last)?, temperature, &mut |choices, x, scores, of_logits| {
            let grads: Vec<f32> =
                choices.iter().zip(scores).map(|((_, which), score)| grad_of(*which, score)).collect();
            let grads = Tensor::from_vec(grads, (choices.len(), 1), device)?.to_dtype(backend.dtype())?;
            of_normed.push(back.linear(self.head(), x, &of_logits.broadcast_mul(&grads)?)?);
            Ok(())
        })?;
        let of_last = back.norm(&self.norm, &last, &Tensor::cat(&of_normed, 0)?)?;
        let mut grad = Tensor::zeros((tokens.len(), self.config.hidden_size), backend.dtype(), device)?;
        grad = grad.index_add(&pass.rows, &of_last, 0)?;

        for (layer, SavedLayer { input, activations }) in self.layers.iter().zip(kept).rev() {
            let input = input.to_device(device)?;
            let LayerActivations { attention, middle, wide } =
                activations.map_or_else(|| pass.attention_half(layer, &input), Ok)?;
            grad = match wide {
                Some(_) => back.feed_half(layer, &middle, wide, &grad)?,
                None => {
                    in_parts(&middle, |first, x| back.feed_half(layer, x, None, &grad.narrow(0, first, x.dim(0)?)?))?
                }
            };
            grad = back.attention_half(layer, &input, attention, &grad)?;
        }
        Ok(back.embedding(&self.embedding, tokens, self.config.vocabulary_size, &grad)?)
    }
}

/// Takes some choices, their rows before the head, their log-probabilities, and those's derivatives by the logits.
type Scored<'a> = dyn FnMut(&[(&Choice, [usize; 2])], &Tensor, Vec<f32>, Tensor) -> Result<()> + 'a;

impl<'a, B: Differentiable> Pass<'a, B> {
    /// None if nothing was chosen.
    fn new(model: &'a Transformer<B>, sequences: &[&'a TrainingSequence]) -> Result<Option<Self>> {
        let (mut choices, mut inputs) = (Vec::new(), Vec::new());
        for (number, sequence) in sequences.iter().enumerate() {
            let (length, known) = (sequence.tokens.len(), model.config.vocabulary_size as u32);
            let fits = |choice: &Choice| (1..=length).contains(&choice.after) && choice.token < known;
            if !sequence.choices.iter().all(fits) || sequence.tokens.iter().any(|&token| token >= known) {
                bail!("a sequence has a choice outside it, or a token that is not among the model's {known}");
            }
            choices.extend(sequence.choices.iter().enumerate().map(|(index, choice)| (choice, [number, index])));
            inputs.push(&sequence.tokens[..sequence.choices.iter().map(|choice| choice.after).max().unwrap_or(0)]);
        }
        if choices.is_empty() {
            return Ok(None);
        }
        let tree = PrefixTree::new(&inputs);
        let rows = choices.iter().map(|(choice, [sequence, _])| tree.rows[*sequence][choice.after - 1]);
        let rows = Tensor::from_iter(rows, model.backend.device())?;
        Ok(Some(Self { model, rope: model.rope_tables(&tree.positions)?, tree, choices, rows }))
    }

    /// Returns the last layer's output for each choice.
    fn forward(&self, budget: Option<ActivationBudget>) -> Result<(Tensor, Vec<SavedLayer>)> {
        let Transformer { backend, layers, embedding, config, spec, .. } = self.model;
        let width = config.hidden_size + 3 * (config.heads + config.kv_heads) * config.head_size + 2 * spec.inner_size;
        let layer_bytes = self.tree.tokens.len() * width * backend.dtype().size_in_bytes();
        let whole_layers = budget.map_or(0, |budget| budget.activation_bytes / layer_bytes);

        let (mut x, mut kept) = (embedding.forward(backend, &self.tree.tokens)?, Vec::new());
        for (number, layer) in layers.iter().enumerate() {
            let (mut activations, input) = (self.attention_half(layer, &x)?, x);
            if number + whole_layers >= layers.len() {
                (x, activations.wide) = layer.feed_half(backend, &activations.middle)?;
                kept.push(SavedLayer { input, activations: Some(activations) });
                continue;
            }
            x = in_parts(&activations.middle, |_, x| Ok(layer.feed_half(backend, x)?.0))?;
            if let Some(budget) = budget {
                kept.push(SavedLayer {
                    input: if budget.offload { input.to_device(&Device::Cpu)? } else { input },
                    activations: None,
                });
            }
        }
        Ok((x.index_select(&self.rows, 0)?, kept))
    }

    fn attention_half(&self, layer: &Layer<B>, x: &Tensor) -> Result<LayerActivations> {
        let (backend, mut attended) = (self.model.backend(), None);
        let attend = |qkv: [&Tensor; 3]| Ok(attended.insert(backend.attend_tree(qkv, &self.tree.until)?).mixed.clone());
        let (middle, heads) = layer.attention_half(backend, x, &self.rope, attend)?;
        Ok(LayerActivations { attention: (heads, attended.expect("a layer attends")), middle, wide: None })
    }

    fn score(&self, normed: &Tensor, temperature: f32, take: &mut Scored) -> Result<()> {
        let backend = self.model.backend();
        let rows = if backend.device().is_cpu() { CPU_LOGIT_ROWS } else { GPU_LOGIT_ROWS };
        self.choices.chunks(rows).zip((0..).step_by(rows)).try_for_each(|(part, first)| {
            let x = normed.narrow(0, first, part.len())?;
            let choices: Vec<&Choice> = part.iter().map(|(choice, _)| *choice).collect();
            let (scores, of_logits) = backend.score(&self.model.head().forward(backend, &x)?, &choices, temperature)?;
            take(part, &x, scores, of_logits)
        })
    }
}

/// `work` is given each part's first row, and the part.
fn in_parts(x: &Tensor, mut work: impl FnMut(usize, &Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let rows = x.dim(0)?;
    let parts =
        (0..rows).step_by(FEED_ROWS).map(|first| work(first, &x.narrow(0, first, FEED_ROWS.min(rows - first))?));
    Tensor::cat(&parts.collect::<Result<Vec<_>>>()?, 0)
}
