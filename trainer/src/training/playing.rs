//! Samples groups of rollouts in a user's environment. Each is one conversation, whose KV is kept between turns.

use anyhow::{Context, anyhow};
use ear_core::{ChatFrame, TokenId, Tokenizer};
use ear_model::training::Parameters;
use ear_model::{Backend, ChatTemplate, Differentiable, LayerKv, ModelFiles, Transformer};
use ear_pipeline::ChatFrames;
use fastrand::Rng;
use rayon::prelude::*;
use serde_json::json;

use super::acting::{Act, ActionSampler};
use super::trace::{self, SequenceState};
use super::{Metrics, PromptFormat, State, Trainer, metrics, tree_size};
use crate::environment::{EnvironmentReply, Instance, Request};
use crate::recipe::Recipe;
use crate::trajectory::{Trajectory, TrajectoryGroup, Turn, state_of};

/// The environment's processes, and how the model talks to them.
pub struct EnvironmentPool<'a> {
    recipe: &'a Recipe,
    prompt_format: &'a PromptFormat,
    frame: ChatFrame,
    /// From the end of an action to the start of the next observation.
    between: Vec<TokenId>,
    sampler: ActionSampler<'a>,
    instances: Vec<Instance>,
}

pub struct Episode {
    pub trajectory: Trajectory,
    pub first_observation: String,
    is_cut: bool,
}

struct EpisodeState<K> {
    sequence_state: SequenceState<K>,
    random: Rng,
    /// The turn being written; None once the rollout has ended.
    act: Option<Act>,
    first_observation: String,
    state: u64,
    turns: Vec<Turn>,
    reward: f64,
    /// An error leaves the rollout out.
    success: anyhow::Result<bool>,
    /// Whether a turn or the whole rollout ran out of tokens.
    is_cut: bool,
}

impl<B: Differentiable> Trainer<'_, B> {
    /// Every rank draws all the tasks, and gets its own groups.
    pub(super) fn play(&mut self, state: &mut State, line: &mut Metrics) -> anyhow::Result<Vec<TrajectoryGroup>> {
        let (Recipe { rl, environment, .. }, random) = (self.recipe, &mut state.progress.fork_random());
        let draw = |_| (random.u32(..environment.tasks), (0..rl.rollouts).map(|_| random.u64(..)).collect::<Vec<_>>());
        let own = self.ranks.share((0..rl.batch).map(draw).collect(), rl.mini_batch, |_| 1);
        let starts: Vec<_> =
            own.iter().flat_map(|(_, (task, seeds))| seeds.iter().map(|&seed| (*task, seed))).collect();

        let group = |&(number, _): &(usize, _)| TrajectoryGroup {
            number,
            task: String::new(),
            answers: None,
            trajectories: Vec::new(),
        };
        let (mut groups, mut cut): (Vec<_>, _) = (own.iter().map(group).collect(), 0);
        for (at, episode) in self.play_all(&state.policy.parameters, &starts)?.into_iter().enumerate() {
            let Some(Episode { trajectory, first_observation, is_cut }) = episode else { continue };
            let group = &mut groups[at / rl.rollouts];
            group.trajectories.push(trajectory);
            (group.task, cut) = (first_observation, cut + usize::from(is_cut));
        }
        let size = |group: &TrajectoryGroup| tree_size(&group.sequences());
        self.tokens.update(|tokens| tokens + groups.iter().map(size).sum::<usize>());
        line.extend(metrics(json!({"rollouts_cut": self.ranks.total(cut)?})));
        Ok(groups)
    }

    /// Plays each task from its seed. A rollout whose environment fails is None, with a warning.
    pub fn play_all(&mut self, policy: &Parameters, starts: &[(u32, u64)]) -> anyhow::Result<Vec<Option<Episode>>> {
        let (model, environments) = (self.base.model(policy)?, self.environments.as_mut().context("no environment")?);
        let mut episodes = Vec::new();
        for wave in starts.chunks(self.recipe.environment.processes) {
            for (episode, (task, _)) in environments.play(&model, wave)?.into_iter().zip(wave) {
                let warn = |error| eprintln!("warning: a rollout of task {task} is left out: {error:#}");
                episodes.push(episode.finish().map_err(warn).ok());
            }
        }
        Ok(episodes)
    }
}

impl<'a> EnvironmentPool<'a> {
    pub fn new(files: &ModelFiles, recipe: &'a Recipe, prompt_format: &'a PromptFormat) -> anyhow::Result<Self> {
        let (template, settings) = (ChatTemplate::read(&files.folder)?, &recipe.environment);
        Ok(Self {
            frame: ChatFrames::with_system(&settings.instructions, &[], &template, &prompt_format.planner.tokenizer)?
                .frame(false)
                .clone(),
            between: prompt_format.planner.tokenizer.encode_markup(&template.between_turns()?),
            sampler: ActionSampler::new(
                &prompt_format.planner.tokenizer,
                recipe.rl.temperature as f32,
                recipe.rl.max_tokens,
            ),
            instances: (0..settings.processes).map(|_| Instance::default()).collect(),
            recipe,
            prompt_format,
        })
    }

    /// Plays each task from its seed, side by side and turn by turn.
    fn play<B: Backend>(
        &mut self,
        model: &Transformer<B>,
        starts: &[(u32, u64)],
    ) -> anyhow::Result<Vec<EpisodeState<B::Kv>>> {
        let settings = &self.recipe.environment;
        for (instance, &(task, _)) in self.instances.iter_mut().zip(starts) {
            instance.send(settings, &Request::Reset { task })?;
        }
        let mut episodes = Vec::<EpisodeState<_>>::new();
        for (seat, &(_, seed)) in starts.iter().enumerate() {
            let mut episode = EpisodeState::new(SequenceState::new(self.frame.before.clone(), model.new_kv()), seed);
            let reply = self.instances[seat].receive(settings);
            self.observe(&mut episode, reply);
            // A group's start is read once.
            match episodes.last().filter(|last| {
                last.sequence_state.trace.sequence.tokens == episode.sequence_state.trace.sequence.tokens
            }) {
                Some(last) => episode.sequence_state.kv = last.sequence_state.kv.clone(),
                None => trace::read(model, &mut [&mut episode.sequence_state], 1)?,
            }
            episodes.push(episode);
        }
        while episodes.iter().any(|episode| episode.act.is_some()) {
            self.write_turns(model, &mut episodes)?;
            let mut asked = Vec::new();
            for (seat, episode) in episodes.iter_mut().enumerate() {
                let Some(act) = episode.act.take() else { continue };
                let (state, action) = (episode.state, act.text(&self.sampler));
                self.instances[seat].send(settings, &Request::Step { action: &action })?;
                episode.turns.push(Turn::new(state, action, act.tokens(), act.choices));
                episode.is_cut |= act.is_cut;
                asked.push(seat);
            }
            for seat in asked {
                let reply = self.instances[seat].receive(settings);
                self.observe(&mut episodes[seat], reply);
            }
        }
        Ok(episodes)
    }

    fn write_turns<B: Backend>(
        &self,
        model: &Transformer<B>,
        episodes: &mut [EpisodeState<B::Kv>],
    ) -> anyhow::Result<()> {
        loop {
            let mut writing: Vec<_> =
                episodes.iter_mut().filter(|episode| episode.act.as_ref().is_some_and(|act| !act.is_done)).collect();
            if writing.is_empty() {
                return Ok(());
            }
            let logits = trace::logits(
                model,
                &mut writing.iter_mut().map(|episode| &mut episode.sequence_state).collect::<Vec<_>>(),
            )?;
            let (rows, sampler) = (logits.par_chunks(model.config().vocabulary_size), &self.sampler);
            writing.into_par_iter().zip(rows).for_each(|(EpisodeState { sequence_state, act, random, .. }, logits)| {
                act.iter_mut().for_each(|act| act.advance(sequence_state, logits, sampler, random));
            });
        }
    }

    /// Ends the rollout, or begins its next turn.
    fn observe<K: LayerKv>(&self, episode: &mut EpisodeState<K>, reply: anyhow::Result<EnvironmentReply>) {
        let (Recipe { rl, environment, .. }, is_first) = (self.recipe, episode.turns.is_empty());
        let EnvironmentReply { observation, reward, done, milestone, success, actions } = match reply {
            Ok(reply) if is_first && reply.done => return episode.success = Err(anyhow!("it was done at its reset")),
            Ok(reply) => reply,
            Err(error) => return episode.success = Err(error.context("the environment failed")),
        };
        if let Some(turn) = episode.turns.last_mut() {
            (turn.milestone, episode.reward) = (milestone, episode.reward + reward);
            episode.success = Ok(success.unwrap_or(done && episode.reward > 0.0));
        }
        if done || episode.turns.len() == rl.max_turns {
            return;
        }
        // Encoded as text, an observation cannot spell the end of the user's turn.
        let between = if is_first { &[][..] } else { &self.between };
        let shown = [between, &self.prompt_format.planner.tokenizer.encode(&observation), &self.frame.after].concat();
        let tokens = &mut episode.sequence_state.trace.sequence.tokens;
        let (needed, context) = (
            tokens.len() + shown.len() + rl.max_tokens,
            environment.context_tokens.min(self.prompt_format.planner.context),
        );
        if needed <= context {
            tokens.extend(shown);
            episode.act =
                Some(Act::among(actions.filter(|_| environment.constrained).unwrap_or_default(), &self.sampler));
        } else if is_first {
            episode.success = Err(anyhow!("its first turn needs {needed} tokens, and the context holds {context}"));
        } else {
            episode.is_cut = true;
        }
        episode.state = state_of(&observation);
        if is_first {
            episode.first_observation = observation;
        }
    }
}

impl<K> EpisodeState<K> {
    fn new(sequence_state: SequenceState<K>, seed: u64) -> Self {
        Self {
            sequence_state,
            random: Rng::with_seed(seed),
            act: None,
            first_observation: String::new(),
            state: 0,
            turns: Vec::new(),
            reward: 0.0,
            success: Ok(false),
            is_cut: false,
        }
    }

    fn finish(self) -> anyhow::Result<Episode> {
        let Self { sequence_state, turns, reward, success, first_observation, is_cut, .. } = self;
        let trajectory = Trajectory { trace: sequence_state.trace, reward, success: success?, turns };
        Ok(Episode { trajectory, first_observation, is_cut })
    }
}
