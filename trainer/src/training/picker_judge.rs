//! A judge that starts as a picker, and learns through the F1 that it expects of each set.

use std::path::Path;

use anyhow::Context;
use ear_model::training::Parameters;
use ear_model::{CrossEncoderBase, CrossEncoderGradients, Precision, TrainingCrossEncoder};
use ear_pipeline::{ExpectedF1, PickerParts};
use rayon::prelude::*;

use super::judge::{JudgeInput, JudgeScore, Judgement};
use super::{FirstJudge, Learner};
use crate::ranks::Ranks;
use crate::run::export::lasting_name;

/// For a picker that has no adapter yet: those of the built-in one.
const RANK: usize = 16;
const ALPHA: f32 = 32.0;

pub struct PickerJudge {
    /// A hub name, or an absolute path.
    name: String,
    base: CrossEncoderBase,
}

impl PickerJudge {
    pub fn open(name: &str) -> anyhow::Result<Self> {
        let base = CrossEncoderBase::open(name, Precision::Bf16)
            .with_context(|| format!("the judge cannot start from {name}; `judge.base = \"model\"` does without it"))?;
        Ok(Self { name: lasting_name(name)?, base })
    }

    pub fn first(picker: &PickerParts, seed: u64) -> anyhow::Result<FirstJudge> {
        let (Self { name, base }, mut random) = (Self::open(&picker.base)?, fastrand::Rng::with_seed(seed));
        let parameters = match &picker.adapter {
            Some(adapter) => base.parameters_of(adapter)?,
            None => base.new_parameters(RANK, ALPHA, || random.f32())?,
        };
        Ok(FirstJudge { parameters, cross_encoder: Some(name) })
    }

    pub fn write_adapter(&self, parameters: &Parameters, folder: &Path) -> anyhow::Result<()> {
        Ok(self.base.write_adapter(parameters, &self.name, folder)?)
    }

    pub(super) fn scores(
        &self,
        parameters: &Parameters,
        inputs: &[&JudgeInput],
    ) -> anyhow::Result<Vec<Vec<JudgeScore>>> {
        let model = self.base.with(parameters)?;
        let of_input = |input: &&JudgeInput| {
            let prompt = input.prompt();
            let quotes: Vec<&str> = prompt.quotes().iter().map(String::as_str).collect();
            let sets = ExpectedF1::of_sets(&prompt, &model.scores(prompt.question(), &quotes)?);
            Ok(prompt.set_of().iter().map(|&set| sets[set].score().into()).collect())
        };
        inputs.par_iter().map(of_input).collect()
    }

    /// A step on the mean squared error of the scores that are kept, each as a share of their range. Every rank passes
    /// the whole batch. Returns the loss.
    pub(super) fn teach(
        &self,
        judge: &mut Learner,
        judgements: &[Judgement],
        rate: f64,
        ranks: &Ranks,
    ) -> anyhow::Result<f64> {
        let share = (judgements.iter().flat_map(|own| own.scores.iter().flatten()).count() as f32).recip();
        let own = ranks.share(judgements.iter().collect(), usize::MAX, |own| own.input.bytes());
        let model = self.base.with(&judge.parameters)?;
        let parts: Vec<_> = own.par_iter().map(|(_, judgement)| learn(&model, judgement, share)).collect();
        let (mut loss, mut gradients) = (0.0, CrossEncoderGradients::default());
        // Summed in one order, so that a resumed run repeats an unbroken one.
        for part in parts {
            let (own_loss, own_gradients) = part?;
            loss += f64::from(own_loss);
            gradients.add(own_gradients);
        }
        let mut gradients = gradients.into_values(&judge.parameters);
        ranks.add_up(&mut gradients)?;
        judge.adam.step(&mut judge.parameters, &gradients, rate)?;
        ranks.sum(loss)
    }
}

/// One judgement's part of the loss, in which each score counts for `share`.
fn learn(
    model: &TrainingCrossEncoder,
    Judgement { input, scores }: &Judgement,
    share: f32,
) -> anyhow::Result<(f32, CrossEncoderGradients)> {
    let prompt = input.prompt();
    let pairs = prompt.quotes().iter().map(|quote| model.forward(prompt.question(), quote));
    let pairs = pairs.collect::<Result<Vec<_>, _>>()?;
    let sets = ExpectedF1::of_sets(&prompt, &pairs.iter().map(|pair| pair.logit).collect::<Vec<_>>());
    let kept = prompt.set_of().iter().zip(scores).filter_map(|(&set, score)| Some((&sets[set], (*score)?)));
    let errors: Vec<_> = kept.map(|(set, score)| (set, (set.score() - f32::from(score)) / 4.0)).collect();
    let mut gradients = CrossEncoderGradients::default();
    for (quote, pair) in pairs.iter().enumerate() {
        model.backward(
            pair,
            errors.iter().map(|(set, error)| 2.0 * share * error * set.grads[quote]).sum(),
            &mut gradients,
        );
    }
    Ok((errors.iter().map(|(_, error)| share * error * error).sum(), gradients))
}
