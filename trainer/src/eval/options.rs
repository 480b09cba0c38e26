//! The flags of `ear-trainer eval`. Those that the server has too mean the same, and have its defaults.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueEnum, value_parser};
use ear_model::PrecisionChoice;
use ear_pipeline::{AnswererSetup, EngineChoice, Question, ReadingMode};

const GPU_BATCH: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Quoting {
    Constrained,
    Free,
}

#[derive(Clone, Copy, ValueEnum)]
enum QuoteUnit {
    Sentence,
    Span,
}

#[derive(Clone, Copy, ValueEnum)]
enum ReadingFlag {
    Auto,
    Whole,
    Select,
    Agent,
}

#[derive(Args)]
pub struct Options {
    /// A file of questions, or a set's name such as squad2:validation; may be repeated
    #[arg(long, env = "EAR_DATA", required = true, value_name = "FILE")]
    pub data: Vec<String>,
    #[command(flatten)]
    pub names: crate::data::FieldNames,
    /// This many questions of each file, evenly spaced
    #[arg(long, env = "EAR_LIMIT", value_name = "N")]
    pub limit: Option<NonZeroUsize>,
    /// Pad or trim each question's documents to this length, with other passages of its file
    #[arg(long, env = "EAR_CONTEXT_TOKENS", value_name = "TOKENS")]
    pub context_tokens: Option<NonZeroUsize>,
    /// Make each question's documents one, with their titles as headings
    #[arg(long, env = "EAR_JOINED", value_parser = clap::builder::BoolishValueParser::new())]
    pub joined: bool,
    /// Of the padding and of `--samples`
    #[arg(long, env = "EAR_SEED", default_value_t = 0)]
    pub seed: u64,
    /// The base URL of a server with OpenAI's chat protocol that says whether each answer is right
    #[arg(long, env = "EAR_OUTCOME_JUDGE", hide_env_values = true, value_name = "URL")]
    pub outcome_judge: Option<String>,
    /// The model to ask for there [default: the first that it lists]
    #[arg(long, env = "EAR_OUTCOME_JUDGE_MODEL", value_name = "NAME")]
    pub outcome_judge_model: Option<String>,
    /// Print one JSON object
    #[arg(long, env = "EAR_JSON", value_parser = clap::builder::BoolishValueParser::new())]
    pub json: bool,
    /// Write the answers here, as `score` reads them
    #[arg(long, env = "EAR_PREDICTIONS", value_name = "FILE")]
    pub predictions: Option<PathBuf>,
    /// Write each reply and its scores here, as JSON Lines
    #[arg(long, env = "EAR_REPLIES", value_name = "FILE")]
    pub replies: Option<PathBuf>,

    /// Load no answering model, and measure how often the search finds the gold evidence
    #[arg(long, env = "EAR_SEARCH", value_parser = clap::builder::BoolishValueParser::new(), help_heading = "Search")]
    pub search: bool,
    /// How much of the best passages the evidence must be within, for `--search`
    #[arg(long, env = "EAR_CHARACTERS", default_value_t = super::search::CHARACTERS, value_name = "N", help_heading = "Search")]
    pub characters: NonZeroUsize,

    /// How quotes are written
    #[arg(long, env = "EAR_QUOTING", value_enum, default_value = "constrained", help_heading = "Questions")]
    quoting: Quoting,
    /// What a constrained quote is made of
    #[arg(long, env = "EAR_QUOTE_UNIT", value_enum, default_value = "sentence", help_heading = "Questions")]
    quote_unit: QuoteUnit,
    /// What the model reads
    #[arg(long, env = "EAR_READING", value_enum, default_value = "auto", help_heading = "Questions")]
    reading: ReadingFlag,
    /// The most searches and opened passages of `--reading agent` [default: 12]
    #[arg(long, env = "EAR_MAX_TURNS", help_heading = "Questions", value_parser = value_parser!(u16).range(1..=1000))]
    max_turns: Option<u16>,
    /// How many evidence sets the judge picks from
    #[arg(long, env = "EAR_SAMPLES", default_value_t = 1, help_heading = "Questions",
          value_parser = value_parser!(u16).range(1..=Question::MAX_SAMPLES as i64))]
    samples: u16,
    /// A reply's length in tokens, tags included [default: 2048]
    #[arg(long, env = "EAR_MAX_TOKENS", help_heading = "Questions")]
    max_tokens: Option<NonZeroUsize>,
    /// Let a thinking model think first
    #[arg(long, env = "EAR_THINKING", value_parser = clap::builder::BoolishValueParser::new(),
          help_heading = "Questions")]
    thinking: bool,

    #[command(flatten)]
    pub model: ModelOptions,
}

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub struct ModelOptions {
    /// A hub name or a folder [default: the server's]
    #[arg(long, env = "EAR_MODEL")]
    model: Option<String>,
    /// The folder of a LoRA adapter in PEFT's format, or `none` [default: the server's]
    #[arg(long, env = "EAR_ADAPTER", value_name = "DIR")]
    adapter: Option<PathBuf>,
    /// What picks among `--samples`: the folder of a judge's adapter, a base URL, or `none` [default: the server's]
    #[arg(long, env = "EAR_JUDGE", hide_env_values = true, value_name = "DIR|URL")]
    judge: Option<String>,
    /// The model to ask for at the judge's URL [default: the first that it lists]
    #[arg(long, env = "EAR_JUDGE_MODEL", value_name = "NAME")]
    judge_model: Option<String>,
    /// How weights are kept: auto, f32, bf16, or on a CPU int8 or int4
    #[arg(long, env = "EAR_PRECISION", default_value = "auto")]
    precision: PrecisionChoice,
    /// CPU threads [default: all cores]
    #[arg(long, env = "EAR_THREADS", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// How many questions are worked on at once [default: 64 on a GPU, 16 on a CPU]
    #[arg(long, env = "EAR_MAX_BATCH", value_parser = value_parser!(u16).range(1..=256))]
    max_batch: Option<u16>,
    /// Memory for running and cached KV [default: half of what is free]
    #[arg(long, env = "EAR_KV_MEMORY", value_parser = value_parser!(u32).range(1..), value_name = "MIB")]
    kv_memory: Option<u32>,
    /// Tokens of prompt and reply together [default: what the model allows, up to 139264]
    #[arg(long, env = "EAR_MAX_CONTEXT", value_name = "TOKENS")]
    max_context: Option<NonZeroUsize>,
    /// The most document tokens that are read [default: the adapter's, or 2048 on a CPU, or else the context]
    #[arg(long, env = "EAR_READ_BUDGET", value_name = "TOKENS")]
    read_budget: Option<NonZeroUsize>,
    /// What finds passages by meaning: a hub name, a folder, or `none` [default: the server's]
    #[arg(long, env = "EAR_EMBEDDER", value_name = "MODEL", value_parser = NonEmptyStringValueParser::new())]
    pub embedder: Option<String>,
    /// What ranks the best passages: a hub name, the folder of a model or an adapter, or `none` [default: the server's]
    #[arg(long, env = "EAR_PICKER", value_name = "MODEL", value_parser = NonEmptyStringValueParser::new())]
    pub picker: Option<String>,
}

impl Options {
    pub fn question(&self, text: &str, seed: u64) -> Question {
        let mut question = Question::new(text);
        question.constraint = (self.quoting == Quoting::Constrained).then_some(match self.quote_unit {
            QuoteUnit::Sentence => ear_core::QuoteUnit::Sentence,
            QuoteUnit::Span => ear_core::QuoteUnit::Span,
        });
        question.reading = match self.reading {
            ReadingFlag::Auto => ReadingMode::Auto,
            ReadingFlag::Whole => ReadingMode::Whole,
            ReadingFlag::Select => ReadingMode::Select,
            ReadingFlag::Agent => ReadingMode::Agent,
        };
        question.max_turns = self.max_turns.map_or(question.max_turns, usize::from);
        question.samples = self.samples.into();
        question.max_tokens = self.max_tokens.map_or(question.max_tokens, usize::from);
        question.thinking = self.thinking;
        question.seed = seed;
        question
    }
}

impl ModelOptions {
    pub fn prepare_process(&self) -> anyhow::Result<()> {
        // The engine logs which model it took, and why.
        let logger = tracing_subscriber::fmt().with_env_filter("off,ear=info").with_writer(std::io::stderr);
        _ = logger.with_ansi(false).try_init();
        if let Some(threads) = self.threads {
            // The embedder and the picker run on these.
            rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global()?;
        }
        Ok(())
    }

    pub fn setup(&self) -> AnswererSetup {
        let mut setup = AnswererSetup::default();
        setup.model = self.model.clone();
        // mistralrs takes one question at a time.
        setup.engine = EngineChoice::Native;
        setup.adapter = self.adapter.clone();
        setup.judge = self.judge.clone();
        setup.judge_model = self.judge_model.clone();
        setup.precision = self.precision.0;
        setup.read_budget = self.read_budget.map(usize::from);
        let by_hardware = if ear_model::gpu().is_some() { GPU_BATCH } else { setup.native.max_batch };
        setup.native.max_batch = self.max_batch.map_or(by_hardware, usize::from);
        setup.embedder = self.embedder.clone();
        setup.picker = self.picker.clone();
        setup.native.max_context = self.max_context.map(usize::from);
        setup.native.threads = self.threads.map_or(0, usize::from);
        setup.native.kv_memory = self.kv_memory.map(|mebibytes| (mebibytes as usize) << 20);
        setup
    }
}
