//! A run's settings. The defaults of `rl` and `judge` are the paper's, as far as it gives them.

mod checks;
mod loading;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use loading::{BUILT_IN, load, set};

use crate::advantages::{Estimator, NormalizeOver, Shaping, TermWeights, alpha_at};

/// Names in `data`, each with its weight.
pub type Mix = BTreeMap<String, f64>;

/// Declares a table that refuses unknown keys, with each key's default beside it.
macro_rules! table {
    ($name:ident { $($(#[$doc:meta])* $key:ident: $kind:ty = $default:expr),* $(,)? }) => {
        #[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name { $($(#[$doc])* pub $key: $kind,)* }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default,)* }
            }
        }
    };
}

macro_rules! choice {
    ($name:ident { $($(#[$doc:meta])* $variant:ident),* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $name { $($(#[$doc])* $variant),* }
    };
}

table!(Recipe {
    /// A hub name or a folder.
    model: String = String::new(),
    /// Stretches the model's positions by this factor.
    yarn: Option<f64> = None,
    /// Another run, whose policy and judge this one starts with. `lora` must match, and nothing checks the base.
    start_from: Option<PathBuf> = None,
    /// Where local copies of named sets are.
    data_dir: Option<PathBuf> = None,
    /// As the server's flags: a hub name, a folder, or `none`. Left out, the server's default.
    embedder: Option<String> = None,
    picker: Option<String> = None,
    /// How many of the picker's best sentences are repeated before the question.
    best_sentences: usize = 0,
    seed: u64 = 1,
    /// Of the frozen weights, and of a GPU's activations. Whole numbers need a CPU and LoRA.
    precision: Precision = Precision::Bf16,
    /// LoRA leaves out a mixture's experts. Each trained weight takes 16 bytes of main memory, with the optimiser.
    weights: Weights = Weights::Lora,
    checkpoint_seconds: u64 = 120,
    /// Also that of a judge on the same model.
    lora: Lora = Lora::default(),
    memory: Memory = Memory::default(),
    sft: Sft = Sft::default(),
    rl: Rl = Rl::default(),
    judge: Judge = Judge::default(),
    planpo: Planpo = Planpo::default(),
    beacon: Beacon = Beacon::default(),
    environment: Environment = Environment::default(),
    validation: Validation = Validation::default(),
    data: BTreeMap<String, DataSource> = BTreeMap::new(),
});

choice!(Precision { F32, Bf16, Int8, Int4 });
choice!(Weights { Lora, All });

table!(Lora { rank: usize = 16, alpha: f64 = 32.0 });

table!(Memory {
    /// The most tokens in one backward pass, unless one prompt with its replies has more. 1,536, or on a GPU 16,384.
    pass_tokens: Option<usize> = None,
    /// The most tokens whose KV is held while replies are sampled.
    rollout_tokens: usize = 65_536,
    /// Layers are kept whole up to this; the others keep only their input, and run twice. 1,536, or on a GPU 8,192.
    activation_mib: Option<usize> = None,
    /// Those inputs wait in main memory.
    offload: bool = false,
});

table!(Sft {
    steps: usize = 0,
    /// Prompts' documents a step, each with all its questions.
    batch: usize = 4,
    learning_rate: f64 = 5e-4,
    mix: Mix = Mix::new(),
});

table!(Rl {
    algorithm: Algorithm = Algorithm::Eapo,
    steps: usize = 0,
    /// Questions a step.
    batch: usize = 64,
    /// Questions an update.
    mini_batch: usize = 32,
    /// Replies a question.
    rollouts: usize = 6,
    /// For all weights; LoRA wants about ten times that.
    learning_rate: f64 = 2e-6,
    /// This key and the next six are as in a question to the server.
    temperature: f64 = 1.0,
    quoting: Quoting = Quoting::Free,
    quote_unit: QuoteUnit = QuoteUnit::Sentence,
    thinking: bool = false,
    max_tokens: usize = 8192,
    max_evidence: usize = 8,
    max_turns: usize = 12,
    clip_below: f64 = 0.2,
    clip_above: f64 = 0.28,
    /// The weight of `exp(d) - d - 1` against the policy at the start of reinforcement.
    kl: f64 = 0.0,
    format_weight: f64 = 0.1,
    evidence_weight: f64 = 0.3,
    outcome_weight: f64 = 0.6,
    evidence_scale: EvidenceScale = EvidenceScale::Absolute,
    /// An LLM that may accept an answer which does not match.
    outcome_judge_url: Option<String> = None,
    outcome_judge_model: Option<String> = None,
    mix: Mix = Mix::new(),
});

choice!(Algorithm { Eapo, Grpo, Planpo, Beacon });
choice!(EvidenceScale {
    /// `(score - 1) / 4`, with a floor under the group's deviation.
    Absolute,
    /// From the group's lowest score to its highest, as published.
    MinMax
});
choice!(Quoting { Free, Constrained });
choice!(QuoteUnit { Sentence, Span });

table!(Judge {
    kind: JudgeKind = JudgeKind::Evolving,
    /// What an evolving or frozen one is an adapter for. Left out, it goes on from the judge of `start_from`, or else
    /// from the picker if that knows the data's languages. Where the search has no picker, `picker` is the built-in one.
    base: Option<JudgeBase> = None,
    /// Spread over the supervised stage, on its data.
    warm_up_steps: usize = 0,
    warm_up_learning_rate: f64 = 5e-4,
    batch: usize = 4,
    /// Policy steps between its updates.
    every: usize = 20,
    learning_rate: f64 = 2e-5,
    /// With `model`, for a remote judge.
    url: Option<String> = None,
    model: Option<String> = None,
});

// `Gold` scores by the gold evidence.
choice!(JudgeKind { Evolving, Frozen, Gold, Remote });
choice!(JudgeBase { Picker, Model });

// These two are as the flags of `ear-trainer advantages`.
table!(Planpo {
    alpha: f64 = 0.1,
    last_alpha: f64 = 0.05,
    among: NormalizeOver = NormalizeOver::All,
    only: Option<PlanpoTerm> = None,
});

choice!(PlanpoTerm { Episode, Turn });

table!(Beacon {
    gamma: f64 = 0.95,
    lambda: f64 = 1.0,
    milestone_reward: f64 = 10.0,
    only: Option<BeaconTerm> = None,
    drop_milestones: f64 = 0.0,
    random_milestones: bool = false,
});

choice!(BeaconTerm { Trajectory, Segment });

table!(Environment {
    /// A program and its arguments. With none, reinforcement is on `rl.mix`.
    command: Vec<String> = Vec::new(),
    /// The system message.
    instructions: String = "You act in a text world. Reply with your next action alone.".into(),
    /// A task's number is drawn from below this.
    tasks: u32 = 1 << 31,
    /// Where the environment lists its actions, the model can write only one of them.
    constrained: bool = true,
    /// Rollouts that are played at once, on each rank.
    processes: usize = 8,
    /// For each reply; the first includes the program's start.
    timeout_seconds: f64 = 120.0,
    /// Of a whole rollout.
    context_tokens: usize = 8192,
});

table!(Validation {
    /// The most questions of each of `data` that go into `validation.jsonl`.
    questions: usize = 500,
    /// How many of them, or else of `rl.mix`, the judge is checked on before reinforcement. 0 trusts it unchecked.
    judge_groups: usize = 64,
    /// Whether the run ends by asking them of the trained model and of the untrained one. In an environment, both play
    /// `questions` tasks, numbered from `environment.tasks`.
    compare: bool = false,
    /// Names in the recipe's `data`.
    data: Vec<String> = Vec::new(),
});

table!(DataSource {
    /// A file, a set's name, or one of the generators `records`, `tables` and `cloze`.
    source: String = String::new(),
    /// How many questions a generator makes.
    count: usize = 2000,
    /// The names in `data` whose passages `cloze` asks about.
    from: Vec<String> = Vec::new(),
    /// The stretch of a fixed shuffle that is used. Questions on one passage stay together.
    part: [f64; 2] = [0.0, 1.0],
    /// The share of the source's own unanswerable questions that is kept.
    unanswerable: f64 = 1.0,
    /// The most questions on one document that are taught together.
    questions: usize = 4,
    /// For each question, the chance of one more that is about something else.
    unrelated: f64 = 0.0,
    /// Distractors are dropped or added to reach a length drawn from here.
    tokens: Option<[usize; 2]> = None,
    /// The chance that the passages are made one document.
    joined: f64 = 0.0,
    /// Only the best passages are read, as with the server's `--read-budget`.
    read_budget: Option<usize> = None,
    /// The model searches the documents in turns, and is shown at most `read_budget`.
    agent: bool = false,
});

impl Recipe {
    /// Whether a judge is kept as an adapter of the run's own.
    pub fn has_local_judge(&self) -> bool {
        let is_asked = self.rl.steps > 0 && self.rl.algorithm == Algorithm::Eapo;
        let is_warmed = self.sft.steps > 0 && self.judge.warm_up_steps > 0;
        matches!(self.judge.kind, JudgeKind::Evolving | JudgeKind::Frozen) && (is_asked || is_warmed)
    }

    /// The sources that a stage with any steps draws from, each with its share of that stage's mix.
    pub fn trained_sources(&self) -> impl Iterator<Item = (&str, &DataSource, f64)> {
        let stages = [(&self.sft.mix, self.sft.steps), (&self.rl.mix, self.rl.steps)];
        stages.into_iter().filter(|&(_, steps)| steps > 0).flat_map(move |(mix, _)| {
            let (used, total) = (mix.iter().filter(|&(_, &weight)| weight > 0.0), mix.values().sum::<f64>());
            used.map(move |(name, weight)| (name.as_str(), &self.data[name], weight / total))
        })
    }

    /// Whether any source is read only in part.
    pub fn has_read_budget(&self) -> bool {
        self.trained_sources().any(|(_, source, _)| source.most_read().is_some())
    }

    pub fn has_environment(&self) -> bool {
        !self.environment.command.is_empty()
    }

    /// Whether reinforcement credits each turn. EAPO rewards a reply as a whole, however it was read.
    pub fn credits_turns(&self) -> bool {
        let mut used = self.rl.mix.iter().filter(|&(_, &weight)| weight > 0.0);
        self.has_environment() || (self.rl.algorithm != Algorithm::Eapo && used.all(|(name, _)| self.data[name].agent))
    }

    /// For the step that follows `done` others.
    pub fn estimator(&self, done: usize) -> Estimator {
        match self.rl.algorithm {
            Algorithm::Eapo if self.rl.evidence_scale == EvidenceScale::Absolute => {
                Estimator::FlooredGrpo { gap: self.rl.outcome_weight }
            }
            Algorithm::Eapo | Algorithm::Grpo => Estimator::Grpo,
            Algorithm::Planpo => {
                let Planpo { alpha, last_alpha, among, only } = self.planpo;
                let alpha = alpha_at(done as f64 / (self.rl.steps - 1).max(1) as f64, [alpha, last_alpha]);
                Estimator::Planpo { weights: TermWeights::new(alpha, only.map(|term| term == PlanpoTerm::Turn)), among }
            }
            Algorithm::Beacon => {
                let Beacon { gamma, lambda, milestone_reward, only, drop_milestones, random_milestones } = self.beacon;
                let weights = TermWeights::new(lambda, only.map(|term| term == BeaconTerm::Segment));
                let shaping = Shaping { gamma, milestone_reward };
                Estimator::Beacon { weights, shaping, drop_milestones, random_milestones }
            }
        }
    }
}

impl DataSource {
    /// An agent's default is the server's on a CPU.
    pub fn most_read(&self) -> Option<usize> {
        self.read_budget.or(self.agent.then_some(2048))
    }

    /// Whether a question's documents differ from one draw to the next.
    pub fn is_reshaped(&self) -> bool {
        self.tokens.is_some() || self.joined > 0.0
    }
}

impl Rl {
    /// None for free quoting.
    pub fn constraint(&self) -> Option<ear_core::QuoteUnit> {
        (self.quoting == Quoting::Constrained).then_some(match self.quote_unit {
            QuoteUnit::Sentence => ear_core::QuoteUnit::Sentence,
            QuoteUnit::Span => ear_core::QuoteUnit::Span,
        })
    }
}

impl Memory {
    pub fn pass_tokens(&self, on_gpu: bool) -> usize {
        self.pass_tokens.unwrap_or(if on_gpu { 16_384 } else { 1536 })
    }

    pub fn activation_bytes(&self, on_gpu: bool) -> usize {
        self.activation_mib.unwrap_or(if on_gpu { 8192 } else { 1536 }) << 20
    }
}

impl From<Precision> for ear_model::Precision {
    fn from(precision: Precision) -> Self {
        match precision {
            Precision::F32 => Self::F32,
            Precision::Bf16 => Self::Bf16,
            Precision::Int8 => Self::Int8,
            Precision::Int4 => Self::Int4,
        }
    }
}
