//! Samples groups of rollouts in a user's environment. Each is one conversation, whose KV is kept between turns.

use anyhow::{Context, anyhow};
use ear_core::{ChatFrame, TokenId, Tokenizer};
use ear_engine::Framing;
use ear_model::{Backend, ChatTemplate, Checkpoint, Differentiable, LayerKv, Transformer};
use fastrand::Rng;
use rayon::prelude::*;
use serde_json::json;

use super::acting::{Act, Manner};
use super::episodes::{Episode, Played, Turn, state_of};
use super::trace::{self, Pen};
use super::{Metrics, State, Trainer, Voice, metrics, tree_size};
use crate::environment::{Instance, Reply, Request};
use crate::recipe::Recipe;

/// The environment's processes, and how the model talks to them.
pub struct Arena<'a> {
    recipe: &'a Recipe,
    voice: &'a Voice,
    frame: ChatFrame,
    /// From the end of an action to the start of the next observation.
    between: Vec<TokenId>,
    manner: Manner<'a>,
    instances: Vec<Instance>,
}

struct Player<K> {
    pen: Pen<K>,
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
    pub(super) fn play(&mut self, state: &mut State, line: &mut Metrics) -> anyhow::Result<Vec<Played>> {
        let (Recipe { rl, environment, .. }, random) = (self.recipe, &mut state.progress.fork_random());
        let draw = |_| (random.u32(..environment.tasks), (0..rl.rollouts).map(|_| random.u64(..)).collect::<Vec<_>>());
        let own = self.ranks.share((0..rl.batch).map(draw).collect(), rl.mini_batch, |_| 1);
        let starts: Vec<_> =
            own.iter().flat_map(|(_, (task, seeds))| seeds.iter().map(|&seed| (*task, seed))).collect();

        let (model, arena) =
            (self.base.model(&state.policy.parameters)?, self.arena.as_mut().context("no environment")?);
        let group =
            |&(number, _): &(usize, _)| Played { number, task: String::new(), answers: None, episodes: Vec::new() };
        let (mut groups, mut cut): (Vec<_>, _) = (own.iter().map(group).collect(), 0);
        for (wave, first) in starts.chunks(environment.processes).zip((0..).step_by(environment.processes)) {
            for (player, at) in arena.play(&model, wave)?.into_iter().zip(first..) {
                let Player { pen, turns, reward, success, first_observation, is_cut, .. } = player;
                let group = &mut groups[at / rl.rollouts];
                match success {
                    Ok(success) => {
                        group.episodes.push(Episode { trace: pen.trace, reward, success, turns });
                        (group.task, cut) = (first_observation, cut + usize::from(is_cut));
                    }
                    Err(error) => eprintln!("warning: a rollout of task {} is left out: {error:#}", starts[at].0),
                }
            }
        }
        let size =
            |group: &Played| tree_size(&group.episodes.iter().map(|one| &one.trace.sequence).collect::<Vec<_>>());
        self.tokens.update(|tokens| tokens + groups.iter().map(size).sum::<usize>());
        line.extend(metrics(json!({"rollouts_cut": self.ranks.total(cut)?})));
        Ok(groups)
    }
}

impl<'a> Arena<'a> {
    pub fn new(checkpoint: &Checkpoint, recipe: &'a Recipe, voice: &'a Voice) -> anyhow::Result<Self> {
        let (template, settings) = (ChatTemplate::read(&checkpoint.folder)?, &recipe.environment);
        Ok(Self {
            frame: Framing::with_system(&settings.instructions, &template, &voice.tokenizer)?.frame(false).clone(),
            between: voice.tokenizer.encode_markup(&template.between_turns()?),
            manner: Manner::new(&voice.tokenizer, recipe.rl.temperature as f32, recipe.rl.max_tokens),
            instances: (0..settings.processes).map(|_| Instance::default()).collect(),
            recipe,
            voice,
        })
    }

    /// Plays each task from its seed, side by side and turn by turn.
    fn play<B: Backend>(
        &mut self,
        model: &Transformer<B>,
        starts: &[(u32, u64)],
    ) -> anyhow::Result<Vec<Player<B::Kv>>> {
        let settings = &self.recipe.environment;
        for (instance, &(task, _)) in self.instances.iter_mut().zip(starts) {
            instance.send(settings, &Request::Reset { task })?;
        }
        let mut players = Vec::<Player<_>>::new();
        for (seat, &(_, seed)) in starts.iter().enumerate() {
            let mut player = Player::new(Pen::new(self.frame.before.clone(), model.new_kv()), seed);
            let reply = self.instances[seat].receive(settings);
            self.observe(&mut player, reply);
            // A group's start is read once.
            match players.last().filter(|last| last.pen.trace.sequence.tokens == player.pen.trace.sequence.tokens) {
                Some(last) => player.pen.kv = last.pen.kv.clone(),
                None => trace::read(model, &mut [&mut player.pen], 1)?,
            }
            players.push(player);
        }
        while players.iter().any(|player| player.act.is_some()) {
            self.write_turns(model, &mut players)?;
            let mut asked = Vec::new();
            for (seat, player) in players.iter_mut().enumerate() {
                let Some(act) = player.act.take() else { continue };
                let (state, action) = (player.state, act.text(&self.manner));
                self.instances[seat].send(settings, &Request::Step { action: &action })?;
                player.turns.push(Turn { state, action, tokens: act.tokens(), choices: act.choices, milestone: false });
                player.is_cut |= act.is_cut;
                asked.push(seat);
            }
            for seat in asked {
                let reply = self.instances[seat].receive(settings);
                self.observe(&mut players[seat], reply);
            }
        }
        Ok(players)
    }

    fn write_turns<B: Backend>(&self, model: &Transformer<B>, players: &mut [Player<B::Kv>]) -> anyhow::Result<()> {
        loop {
            let mut writing: Vec<_> =
                players.iter_mut().filter(|player| player.act.as_ref().is_some_and(|act| !act.is_done)).collect();
            if writing.is_empty() {
                return Ok(());
            }
            let logits =
                trace::logits(model, &mut writing.iter_mut().map(|player| &mut player.pen).collect::<Vec<_>>())?;
            let (rows, manner) = (logits.par_chunks(model.config().vocabulary_size), &self.manner);
            writing.into_par_iter().zip(rows).for_each(|(Player { pen, act, random, .. }, logits)| {
                act.iter_mut().for_each(|act| act.advance(pen, logits, manner, random));
            });
        }
    }

    /// Ends the rollout, or begins its next turn.
    fn observe<K: LayerKv>(&self, player: &mut Player<K>, reply: anyhow::Result<Reply>) {
        let (Recipe { rl, environment, .. }, is_first) = (self.recipe, player.turns.is_empty());
        let Reply { observation, reward, done, milestone, success, actions } = match reply {
            Ok(reply) if is_first && reply.done => return player.success = Err(anyhow!("it was done at its reset")),
            Ok(reply) => reply,
            Err(error) => return player.success = Err(error.context("the environment failed")),
        };
        if let Some(turn) = player.turns.last_mut() {
            (turn.milestone, player.reward) = (milestone, player.reward + reward);
            player.success = Ok(success.unwrap_or(done && player.reward > 0.0));
        }
        if done || player.turns.len() == rl.max_turns {
            return;
        }
        // Encoded as text, an observation cannot spell the end of the user's turn.
        let between = if is_first { &[][..] } else { &self.between };
        let shown = [between, &self.voice.tokenizer.encode(&observation), &self.frame.after].concat();
        let tokens = &mut player.pen.trace.sequence.tokens;
        let (needed, context) =
            (tokens.len() + shown.len() + rl.max_tokens, environment.context_tokens.min(self.voice.positions));
        if needed <= context {
            tokens.extend(shown);
            player.act =
                Some(Act::among(actions.filter(|_| environment.constrained).unwrap_or_default(), &self.manner));
        } else if is_first {
            player.success = Err(anyhow!("its first turn needs {needed} tokens, and the context holds {context}"));
        } else {
            player.is_cut = true;
        }
        player.state = state_of(&observation);
        if is_first {
            player.first_observation = observation;
        }
    }
}

impl<K> Player<K> {
    fn new(pen: Pen<K>, seed: u64) -> Self {
        Self {
            pen,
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
}
