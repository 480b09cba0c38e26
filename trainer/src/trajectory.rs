//! What every rollout becomes, be it one pass, a reader's turns or an environment's episode. Advantages and the
//! update are computed from this alone.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroU32;

use ear_model::training::TrainingSequence;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::advantages::Estimator;

/// One attempt at a task. What `ear-trainer advantages` reads is one without its tokens.
#[derive(Clone, Deserialize)]
pub struct Trajectory {
    #[serde(skip)]
    pub trace: Trace,
    pub reward: f64,
    pub success: bool,
    /// A reply in one pass has one.
    pub turns: Vec<Turn>,
}

/// What a model sampled, kept so that the same tokens can be scored again.
#[derive(Clone)]
pub struct Trace {
    /// All that the model read and wrote, with each choice that it had. A token that was forced or shown is none.
    pub sequence: TrainingSequence,
    /// Each choice's log-probability, under the mask and the temperature that it was sampled with.
    pub scores: Vec<f32>,
}

#[derive(Clone, Deserialize)]
pub struct Turn {
    /// Equal for turns that began in the same situation.
    #[serde(skip)]
    pub state: u64,
    #[serde(skip)]
    pub action: String,
    /// What the model wrote in it, forced tokens included.
    pub tokens: NonZeroU32,
    /// How many of the trace's choices were made in it.
    #[serde(skip)]
    pub choices: usize,
    /// Whether the environment saw it reach one.
    pub milestone: bool,
    /// Set by [`TrajectoryGroup::credit`].
    #[serde(skip)]
    pub advantage: f64,
}

/// The attempts at one task, but for those that are left out.
pub struct TrajectoryGroup {
    /// Its place in the step's batch, over all ranks.
    pub number: usize,
    /// The question, or the first observation.
    pub task: String,
    /// None in an environment.
    pub answers: Option<Vec<String>>,
    pub trajectories: Vec<Trajectory>,
}

pub fn state_of(situation: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    situation.hash(&mut hasher);
    hasher.finish()
}

impl Default for Trace {
    fn default() -> Self {
        Self { sequence: TrainingSequence { tokens: Vec::new(), choices: Vec::new() }, scores: Vec::new() }
    }
}

impl Turn {
    /// A turn in which nothing was written counts one token.
    pub fn new(state: u64, action: String, tokens: usize, choices: usize) -> Self {
        let tokens = NonZeroU32::new(tokens as u32).unwrap_or(NonZeroU32::MIN);
        Self { state, action, tokens, choices, milestone: false, advantage: 0.0 }
    }
}

impl Trajectory {
    pub fn milestones(&self) -> usize {
        self.turns.iter().filter(|turn| turn.milestone).count()
    }

    /// For each of the trace's choices, its turn's.
    pub fn advantages_by_choice(&self) -> Vec<f32> {
        self.turns.iter().flat_map(|turn| std::iter::repeat_n(turn.advantage as f32, turn.choices)).collect()
    }

    pub fn without_trace(&self) -> Self {
        Self { trace: Trace::default(), reward: self.reward, success: self.success, turns: self.turns.clone() }
    }
}

impl TrajectoryGroup {
    /// Gives each turn its advantage. The draws of one group do not depend on the others, or on its rank.
    pub fn credit(&mut self, estimator: Estimator, seed: u64) -> anyhow::Result<()> {
        let found =
            estimator.advantages(&self.trajectories, &mut fastrand::Rng::with_seed(seed ^ self.number as u64))?;
        let turns = self.trajectories.iter_mut().flat_map(|one| &mut one.turns);
        turns.zip(found.into_iter().flatten()).for_each(|(turn, advantage)| turn.advantage = advantage);
        Ok(())
    }

    pub fn teaches(&self) -> bool {
        self.turns().any(|turn| turn.choices > 0 && turn.advantage != 0.0)
    }

    pub fn turns(&self) -> impl Iterator<Item = &Turn> {
        self.trajectories.iter().flat_map(|one| &one.turns)
    }

    pub fn sequences(&self) -> Vec<&TrainingSequence> {
        self.trajectories.iter().map(|one| &one.trace.sequence).collect()
    }

    pub fn as_json(&self) -> Value {
        let turn = |Turn { action, tokens, milestone, advantage, .. }: &Turn| {
            json!({
                "action": action, "tokens": tokens, "milestone": milestone, "advantage": advantage,
            })
        };
        let episode = |Trajectory { reward, success, turns, .. }: &Trajectory| {
            let turns: Value = turns.iter().map(turn).collect();
            json!({"reward": reward, "success": success, "turns": turns})
        };
        let episodes: Value = self.trajectories.iter().map(episode).collect();
        json!({"question": self.task, "answers": self.answers, "episodes": episodes})
    }
}
