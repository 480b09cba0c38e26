//! The supervised stage and reinforcement, a step at a time.

mod acting;
mod adam;
mod curriculum;
mod demonstration;
mod diagnostics;
mod episodes;
mod groups;
mod judge;
mod lessons;
mod playing;
mod problem;
mod reader;
mod reinforce;
mod rewards;
mod rollouts;
mod state;
mod supervised;
mod surrogate;
mod trace;
mod update;

use std::cell::Cell;

use anyhow::ensure;
use ear_core::{ChatFrame, EAR_TAGS, Tokenizer};
use ear_engine::{Framing, RemoteJudge};
use ear_model::training::{Base, Gradients, Memory, NewToken, Sequence};
use ear_model::{ChatTemplate, Checkpoint, Differentiable, ModelTokenizer, Transformer};
use serde_json::{Map, Value};

pub use adam::Adam;
pub use curriculum::Curriculum;
pub use reader::is_grounded;
pub use state::{Learner, Progress, Start, State};

use crate::ranks::Ranks;
use crate::recipe::Recipe;
use playing::Arena;

/// What a step reports: a line of `metrics.jsonl`.
pub type Metrics = Map<String, Value>;

/// The text side of a model, with the ten tags added if it lacks them.
pub struct Voice {
    pub tokenizer: ModelTokenizer,
    pub new_tokens: Vec<NewToken>,
    pub positions: usize,
    framing: Framing,
    judge_frame: ChatFrame,
}

impl Voice {
    pub fn new(checkpoint: &Checkpoint) -> anyhow::Result<Self> {
        let plain = ModelTokenizer::of(checkpoint, None)?;
        let missing = EAR_TAGS.into_iter().filter(|tag| plain.vocabulary().control(tag).is_none());
        let new = |(name, id): (&str, u32)| NewToken { name: name.into(), id, spelling: plain.encode(name) };
        let new_tokens: Vec<_> = missing.zip(plain.vocabulary().tokens().len() as u32..).map(new).collect();
        let names: Vec<_> = new_tokens.iter().map(|token| (token.name.clone(), token.id)).collect();
        let (tokenizer, template) =
            (ModelTokenizer::with_added(checkpoint, &names)?, ChatTemplate::read(&checkpoint.folder)?);
        let judge_frame = Framing::of_judge(&template, &plain)?.frame(false).clone();
        let framing = Framing::new(&template, &tokenizer)?;
        Ok(Self { tokenizer, new_tokens, positions: checkpoint.config.positions, framing, judge_frame })
    }
}

/// Every rank draws the same problems and the same seeds, and puts its own share of them through the model.
pub struct Trainer<'a, B: Differentiable> {
    ranks: &'a Ranks,
    recipe: &'a Recipe,
    voice: &'a Voice,
    curriculum: &'a Curriculum<'a>,
    base: Base<B>,
    on_gpu: bool,
    remote_judge: Option<RemoteJudge>,
    outcome_judge: Option<RemoteJudge>,
    arena: Option<Arena<'a>>,
    /// How many tokens this rank has put through the model in this step.
    tokens: Cell<usize>,
}

impl<'a, B: Differentiable> Trainer<'a, B> {
    pub fn new(
        backend: B,
        checkpoint: &Checkpoint,
        recipe: &'a Recipe,
        voice: &'a Voice,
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
            base: Base::new(backend, checkpoint, voice.new_tokens.clone()),
            remote_judge: remote(&recipe.judge.url, &recipe.judge.model)?,
            outcome_judge: remote(&recipe.rl.outcome_judge_url, &recipe.rl.outcome_judge_model)?,
            arena: recipe.has_environment().then(|| Arena::new(checkpoint, recipe, voice)).transpose()?,
            tokens: Cell::new(0),
            ranks,
            recipe,
            voice,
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
        bundles: &[Vec<&Sequence>],
        [rate, temperature]: [f64; 2],
        term: &mut dyn FnMut([usize; 3], f32) -> [f32; 2],
    ) -> anyhow::Result<[f64; 2]> {
        let (model, settings) = (self.base.model(&learner.parameters)?, &self.recipe.memory);
        let memory = Memory { activation_bytes: settings.activation_bytes(self.on_gpu), offload: settings.offload };
        let (mut gradients, mut loss) = (Gradients::new(&learner.parameters), 0.0);
        for pass in self.passes(bundles) {
            let places: Vec<_> =
                pass.flat_map(|bundle| (0..bundles[bundle].len()).map(move |own| [bundle, own])).collect();
            let sequences: Vec<_> = places.iter().map(|&[bundle, own]| bundles[bundle][own]).collect();
            model.learn(&sequences, temperature as f32, memory, &mut gradients, &mut |[sequence, choice], score| {
                let [part, slope] = term([places[sequence][0], places[sequence][1], choice], score);
                loss += f64::from(part);
                slope
            })?;
        }
        drop(model);
        ensure!(loss.is_finite(), "the loss is {loss}");
        let mut gradients = gradients.into_values()?;
        self.ranks.add_up(&mut gradients)?;
        Ok([self.ranks.sum(loss)?, learner.adam.step(&mut learner.parameters, &gradients, rate)?])
    }

    /// A step on the mean negative log-probability of all choices. Every rank passes the whole batch.
    fn imitate(&mut self, learner: &mut Learner, bundles: &[Vec<&Sequence>], rate: f64) -> anyhow::Result<[f64; 2]> {
        let share = (bundles.iter().flatten().map(|sequence| sequence.choices.len()).sum::<usize>() as f32).recip();
        let own = self.ranks.share(bundles.to_vec(), usize::MAX, |bundle| tree_size(bundle));
        let own: Vec<_> = own.into_iter().map(|(_, bundle)| bundle).collect();
        self.descend(learner, &own, [rate, 1.0], &mut |_, score| [-score * share, -share])
    }

    /// For each sequence of the bundles in turn, its choices' log-probabilities.
    fn score(
        &self,
        model: &Transformer<B>,
        bundles: &[Vec<&Sequence>],
        temperature: f64,
    ) -> anyhow::Result<Vec<Vec<f32>>> {
        let mut scores = Vec::new();
        for pass in self.passes(bundles) {
            scores.extend(model.log_probabilities(&bundles[pass].concat(), temperature as f32)?);
        }
        Ok(scores)
    }

    fn passes(&self, bundles: &[Vec<&Sequence>]) -> Vec<std::ops::Range<usize>> {
        let sizes: Vec<_> = bundles.iter().map(|bundle| tree_size(bundle)).collect();
        self.tokens.update(|tokens| tokens + sizes.iter().sum::<usize>());
        runs_within(sizes.into_iter(), self.recipe.memory.pass_tokens(self.on_gpu))
    }
}

/// A bundle's tokens, with those that neighbours share counted once.
fn tree_size(bundle: &[&Sequence]) -> usize {
    let shared = |pair: &[&Sequence]| pair[0].tokens.iter().zip(&pair[1].tokens).take_while(|(a, b)| a == b).count();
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
