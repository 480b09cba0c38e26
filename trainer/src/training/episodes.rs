//! Rollouts in turns, the reader's or an environment's, as the estimators and the update need them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroU32;

use serde_json::{Value, json};

use super::trace::Trace;
use super::update::Credited;
use crate::advantages::{self, ByTurn, Estimator};

/// A group's rollouts, but for those that are left out.
pub struct Played {
    /// Its place in the step's batch, over all ranks.
    pub number: usize,
    /// The question, or the first observation.
    pub task: String,
    /// None in an environment.
    pub answers: Option<Vec<String>>,
    pub episodes: Vec<Episode>,
}

pub struct Episode {
    pub trace: Trace,
    pub reward: f64,
    pub success: bool,
    pub turns: Vec<Turn>,
}

pub struct Turn {
    /// Equal for turns that began in the same situation.
    pub state: u64,
    pub action: String,
    /// What the model wrote in it, forced tokens included.
    pub tokens: usize,
    /// How many of the trace's choices were made in it.
    pub choices: usize,
    pub milestone: bool,
}

pub fn state_of(situation: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    situation.hash(&mut hasher);
    hasher.finish()
}

impl Episode {
    pub fn milestones(&self) -> usize {
        self.turns.iter().filter(|turn| turn.milestone).count()
    }
}

impl Played {
    /// The draws of one group do not depend on the others, or on its rank.
    pub fn advantages(&self, estimator: Estimator, seed: u64) -> ByTurn {
        let turn = |turn: &Turn| advantages::Turn {
            tokens: NonZeroU32::new(turn.tokens as u32).unwrap_or(NonZeroU32::MIN),
            milestone: turn.milestone,
        };
        let rollout = |&Episode { reward, success, ref turns, .. }| advantages::Rollout {
            reward,
            success,
            turns: turns.iter().map(turn).collect(),
        };
        let random = &mut fastrand::Rng::with_seed(seed ^ self.number as u64);
        estimator.advantages(self.episodes.iter().map(rollout).collect(), random)
    }

    pub fn credited(&self, advantages: &ByTurn) -> Credited<'_> {
        let members = self.episodes.iter().zip(advantages).map(|(episode, own)| {
            let by_choice = episode.turns.iter().zip(own).flat_map(|(turn, &value)| vec![value as f32; turn.choices]);
            (&episode.trace, by_choice.collect())
        });
        Credited { number: self.number, members: members.collect() }
    }

    pub fn as_json(&self, advantages: &ByTurn) -> Value {
        let turn = |(Turn { action, tokens, milestone, .. }, advantage): (&Turn, &f64)| json!({"action": action, "tokens": tokens, "milestone": milestone, "advantage": advantage});
        let episode = |(Episode { reward, success, turns, .. }, own): (&Episode, &Vec<f64>)| json!({"reward": reward, "success": success, "turns": turns.iter().zip(own).map(turn).collect::<Value>()});
        let episodes: Value = self.episodes.iter().zip(advantages).map(episode).collect();
        json!({"question": self.task, "answers": self.answers, "episodes": episodes})
    }
}
