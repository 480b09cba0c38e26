//! The supervised stage and reinforcement, a step at a time.

mod acting;
mod adam;
mod curriculum;
mod demonstration;
mod diagnostics;
mod groups;
mod judge;
mod judge_check;
mod picker_judge;
mod playing;
mod prompted_sample;
mod reinforce;
mod rewards;
mod rollouts;
#[cfg(test)]
mod same_as_served;
mod search_episodes;
mod sft_example;
mod state;
mod supervised;
mod surrogate;
mod trace;
mod update;

use std::cell::Cell;

use anyhow::ensure;
use ear_core::{ChatFrame, EAR_TAGS, Tokenizer};
use ear_model::training::{ActivationBudget, Base, Gradients, NewToken, TrainingSequence};
use ear_model::{ChatTemplate, Differentiable, ModelFiles, ModelTokenizer, Transformer};
use ear_pipeline::{ChatFrames, Planner, RemoteJudge, load_retriever};
use ear_retrieval::Retriever;
use serde_json::{Map, Value};

pub use adam::{Adam, schedule};
pub use curriculum::Curriculum;
pub use picker_judge::PickerJudge;
pub use playing::Episode;
pub use search_episodes::is_grounded;
pub use state::{FirstJudge, Learner, Progress, Start, State};

use crate::ranks::Ranks;
use crate::recipe::Recipe;
use playing::EnvironmentPool;

/// What a step reports: a line of `metrics.jsonl`.
pub type Metrics = Map<String, Value>;

/// The text side of a model, with the ten tags added if it lacks them.
pub struct PromptFormat {
    planner: Planner,
    new_tokens: Vec<NewToken>,
    judge_frame: ChatFrame,
}

impl PromptFormat {
    pub fn new(files: &ModelFiles, recipe: &Recipe) -> anyhow::Result<Self> {
        let plain = ModelTokenizer::of(files, None)?;
        let missing = EAR_TAGS.into_iter().filter(|tag| plain.vocabulary().control(tag).is_none());
        let new = |(name, id): (&str, u32)| NewToken { name: name.into(), id, spelling: plain.encode(name) };
        let new_tokens: Vec<_> = missing.zip(plain.vocabulary().tokens().len() as u32..).map(new).collect();
        let names: Vec<_> = new_tokens.iter().map(|token| (token.name.clone(), token.id)).collect();
        let (tokenizer, template) = (ModelTokenizer::with_added(files, &names)?, ChatTemplate::read(&files.folder)?);
        let judge_frame = ChatFrames::of_judge(&template, &plain)?.frame(false).clone();
        let frames = ChatFrames::new(&template, &tokenizer)?;
        let (retriever, context) = (retriever_of(recipe)?, files.config.positions);
        let planner =
            Planner { tokenizer, frames, retriever, grammars: Default::default(), context, longest_request: context };
        Ok(Self { planner, new_tokens, judge_frame })
    }
}

/// A recipe that never searches downloads no model for it.
fn retriever_of(recipe: &Recipe) -> anyhow::Result<Retriever> {
    if !recipe.has_read_budget() && recipe.best_sentences == 0 {
        return Ok(Retriever::default());
    }
    Ok(load_retriever(recipe.embedder.as_deref(), recipe.picker.as_deref())?)
}

/// Every rank draws the same questions and the same seeds, and puts its own share of them through the model.
pub struct Trainer<'a, B: Differentiable> {
    ranks: &'a Ranks,
    recipe: &'a Recipe,
    prompt_format: &'a PromptFormat,
    curriculum: &'a Curriculum<'a>,
    base: Base<B>,
    on_gpu: bool,
    picker_judge: Option<PickerJudge>,
    remote_judge: Option<RemoteJudge>,
    outcome_judge: Option<RemoteJudge>,
    environments: Option<EnvironmentPool<'a>>,
    /// How many tokens this rank has put through the model in this step.
    tokens: Cell<usize>,
}

impl<'a, B: Differentiable> Trainer<'a, B> {
    pub fn new(
        backend: B,
        files: &ModelFiles,
        recipe: &'a Recipe,
        prompt_format: &'a PromptFormat,
        curriculum: &'a Curriculum,
        ranks: &'a Ranks,
    ) -> anyhow::Result<Self> {
        let remote = |url: &Option<String>, model: &Option<String>| {
            url.as_deref()
                .filter(|_| recipe.rl.steps > 0)
                .map(|url| RemoteJudge::new(url, model.as_deref()))
                .transpose()
        };
        Ok(Self {
            on_gpu: !backend.device().is_cpu(),
            base: Base::new(backend, files, prompt_format.new_tokens.clone()),
            picker_judge: None,
            remote_judge: remote(&recipe.judge.url, &recipe.judge.model)?,
            outcome_judge: remote(&recipe.rl.outcome_judge_url, &recipe.rl.outcome_judge_model)?,
            environments: recipe
                .has_environment()
                .then(|| EnvironmentPool::new(files, recipe, prompt_format))
                .transpose()?,
            tokens: Cell::new(0),
            ranks,
            recipe,
            prompt_format,
            curriculum,
        })
    }

    /// Takes the next step of whichever stage `state` is in. A reinforcement step also gives one of its groups.
    pub fn step(&mut self, state: &mut State) -> anyhow::Result<(Metrics, Option<Value>)> {
        let (mut line, group) = match state.progress.sft_steps < self.recipe.sft.steps {
            true => (self.supervised_step(state)?, None),
            false => self.reinforcement_step(state)?,
        };
        if self.ranks.count() > 1 {
            line.insert("rank_tokens".into(), self.ranks.all(self.tokens.take())?.into());
        }
        Ok((line, group))
    }

    /// One optimiser step on all ranks' `bundles`, each of which is sequences with a common start. `term` is given
    /// the numbers of a bundle, a sequence in it and a choice in that, and the choice's log-probability; it returns
    /// a part of the loss, and that part's derivative. Returns the loss and the gradient's norm.
    fn descend(
        &mut self,
        learner: &mut Learner,
        bundles: &[Vec<&TrainingSequence>],
        [rate, temperature]: [f64; 2],
        term: &mut dyn FnMut([usize; 3], f32) -> [f32; 2],
    ) -> anyhow::Result<[f64; 2]> {
        let (model, settings) = (self.base.model(&learner.parameters)?, &self.recipe.memory);
        let memory =
            ActivationBudget { activation_bytes: settings.activation_bytes(self.on_gpu), offload: settings.offload };
        let (mut gradients, mut loss) = (Gradients::new(&learner.parameters), 0.0);
        for pass in self.passes(bundles) {
            let positions: Vec<_> =
                pass.flat_map(|bundle| (0..bundles[bundle].len()).map(move |own| [bundle, own])).collect();
            let sequences: Vec<_> = positions.iter().map(|&[bundle, own]| bundles[bundle][own]).collect();
            model.learn(&sequences, temperature as f32, memory, &mut gradients, &mut |[sequence, choice], score| {
                let [part, grad] = term([positions[sequence][0], positions[sequence][1], choice], score);
                loss += f64::from(part);
                grad
            })?;
        }
        drop(model);
        ensure!(loss.is_finite(), "the loss is {loss}");
        let mut gradients = gradients.into_values()?;
        self.ranks.add_up(&mut gradients)?;
        Ok([self.ranks.sum(loss)?, learner.adam.step(&mut learner.parameters, &gradients, rate)?])
    }

    /// A step on the mean negative log-probability of all choices. Every rank passes the whole batch.
    fn imitate(
        &mut self,
        learner: &mut Learner,
        bundles: &[Vec<&TrainingSequence>],
        rate: f64,
    ) -> anyhow::Result<[f64; 2]> {
        let share = (bundles.iter().flatten().map(|sequence| sequence.choices.len()).sum::<usize>() as f32).recip();
        let own = self.ranks.share(bundles.to_vec(), usize::MAX, |bundle| tree_size(bundle));
        let own: Vec<_> = own.into_iter().map(|(_, bundle)| bundle).collect();
        self.descend(learner, &own, [rate, 1.0], &mut |_, score| [-score * share, -share])
    }

    /// For each sequence of the bundles in turn, its choices' log-probabilities.
    fn score(
        &self,
        model: &Transformer<B>,
        bundles: &[Vec<&TrainingSequence>],
        temperature: f64,
    ) -> anyhow::Result<Vec<Vec<f32>>> {
        let mut scores = Vec::new();
        for pass in self.passes(bundles) {
            scores.extend(model.log_probabilities(&bundles[pass].concat(), temperature as f32)?);
        }
        Ok(scores)
    }

    fn passes(&self, bundles: &[Vec<&TrainingSequence>]) -> Vec<std::ops::Range<usize>> {
        let sizes: Vec<_> = bundles.iter().map(|bundle| tree_size(bundle)).collect();
        self.tokens.update(|tokens| tokens + sizes.iter().sum::<usize>());
        runs_within(sizes.into_iter(), self.recipe.memory.pass_tokens(self.on_gpu))
    }
}

/// A bundle's tokens, with those that neighbours share counted once.
fn tree_size(bundle: &[&TrainingSequence]) -> usize {
    let shared =
        |pair: &[&TrainingSequence]| pair[0].tokens.iter().zip(&pair[1].tokens).take_while(|(a, b)| a == b).count();
    bundle.iter().map(|sequence| sequence.tokens.len()).sum::<usize>() - bundle.windows(2).map(shared).sum::<usize>()
}

/// Cuts items into runs whose sizes add up to at most `limit`. A larger item is a run of its own.
fn runs_within(sizes: impl Iterator<Item = usize>, limit: usize) -> Vec<std::ops::Range<usize>> {
    let (mut runs, mut used) = (Vec::<std::ops::Range<usize>>::new(), 0);
    for (index, size) in sizes.enumerate() {
        match runs.last_mut() {
            Some(run) if used + size <= limit => (run.end, used) = (index + 1, used + size),
            _ => {
                runs.push(index..index + 1);
                used = size;
            }
        }
    }
    runs
}

/// None of nothing.
fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0_u32), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}

/// The keys of a JSON object that are not null.
fn metrics(object: Value) -> Metrics {
    object
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}
