//! One optimiser step.

use ear_model::{CrossEncoderBase, CrossEncoderGradients, TrainingCrossEncoder};
use fastrand::Rng;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::groups::{self, Group};
use super::questions::QuestionSet;
use super::recipe::PickerRecipe;
use crate::training::{Learner, schedule};

/// A text whose derivative, before the temperature, is under this has its backward pass only by that chance, and
/// then counts for this much. The expected gradient is the same, at about half the cost.
const LEAST_GRAD: f64 = 0.1;

pub struct Steps<'a> {
    recipe: &'a PickerRecipe,
    base: &'a CrossEncoderBase,
    sets: &'a [QuestionSet],
    order: Vec<(usize, usize)>,
}

#[derive(Default)]
struct Totals {
    groups: usize,
    loss: f64,
    right_first: usize,
    pairs: usize,
    backward_passes: usize,
    gradients: CrossEncoderGradients,
}

impl<'a> Steps<'a> {
    pub fn new(recipe: &'a PickerRecipe, base: &'a CrossEncoderBase, sets: &'a [QuestionSet]) -> Self {
        Self { recipe, base, sets, order: groups::order(recipe, sets) }
    }

    /// Takes step number `step`, from 0, and gives its metrics. All that is drawn follows from that number.
    pub fn take(&self, step: usize, learner: &mut Learner) -> anyhow::Result<Value> {
        let (recipe, model) = (self.recipe, self.base.with(&learner.parameters)?);
        let of_slot = |slot: usize| {
            let (set, question) = (&self.sets[self.order[slot].0].training, self.order[slot].1);
            let mut random = Rng::with_seed(Rng::with_seed(recipe.seed).u64(..) ^ slot as u64).fork();
            match groups::draw(set, &set.all[question], recipe.groups, &mut random)? {
                Some(group) => self.learn(&model, &group, &mut random),
                None => Ok(Totals::default()),
            }
        };
        let slots = (step * recipe.batch..(step + 1) * recipe.batch).into_par_iter().with_max_len(1);
        // Summed in one order, so that a resumed run repeats an unbroken one.
        let totals =
            slots.map(of_slot).collect::<anyhow::Result<Vec<_>>>()?.into_iter().fold(Totals::default(), Totals::plus);

        let (rate, gradients) =
            (recipe.learning_rate * schedule(step, recipe.steps), totals.gradients.into_values(&learner.parameters));
        let norm = learner.adam.step(&mut learner.parameters, &gradients, rate)?;
        let groups = totals.groups as f64;
        Ok(json!({
            "step": step + 1, "loss": totals.loss / groups, "accuracy": totals.right_first as f64 / groups,
            "groups_skipped": recipe.batch - totals.groups, "pairs": totals.pairs,
            "backward_passes": totals.backward_passes, "gradient_norm": norm, "learning_rate": rate,
        }))
    }

    fn learn(&self, model: &TrainingCrossEncoder, group: &Group, random: &mut Rng) -> anyhow::Result<Totals> {
        let pairs = group.texts.iter().map(|text| model.forward(&group.query, text)).collect::<Result<Vec<_>, _>>()?;
        let logits: Vec<f32> = pairs.iter().map(|pair| pair.logit).collect();
        let (loss, grads) = self.recipe.loss.of(&logits, group.positives);
        let (right, wrong) = logits.split_at(group.positives);
        let right_first = right.iter().any(|right| wrong.iter().all(|wrong| right > wrong)).into();
        let mut totals = Totals { groups: 1, loss, right_first, pairs: pairs.len(), ..Totals::default() };
        for (pair, grad) in pairs.iter().zip(grads) {
            let chance = (grad.abs() * self.recipe.loss.temperature / LEAST_GRAD).min(1.0);
            if random.f64() < chance {
                model.backward(pair, (grad / chance / self.recipe.batch as f64) as f32, &mut totals.gradients);
                totals.backward_passes += 1;
            }
        }
        Ok(totals)
    }
}

impl Totals {
    fn plus(mut self, other: Self) -> Self {
        self.groups += other.groups;
        self.loss += other.loss;
        self.right_first += other.right_first;
        self.pairs += other.pairs;
        self.backward_passes += other.backward_passes;
        self.gradients.add(other.gradients);
        self
    }
}
