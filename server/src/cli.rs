//! The command line. Every flag is also an `EAR_*` environment variable.

mod admin;
mod models;
mod serving;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};

pub use admin::{BackupOptions, KeyCommand, KeyOptions, LimitOptions, StoreOptions};
pub use models::{EngineChoice, FileSettings, ModelOptions};
pub use serving::{AccessOptions, JobOptions, UpkeepOptions};

use crate::http::wire::{AnswerType, QuoteUnit, Quoting, ReadingChoice};

#[derive(Parser)]
#[command(version, about, args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub serve: ServeOptions,
}

#[derive(Subcommand)]
pub enum Command {
    /// Serve the REST API (the default)
    Serve(ServeOptions),
    /// Answer one question about files, with no server
    Ask(AskOptions),
    /// Put a folder's files into a collection, on a running server or in the data folder
    Add(AddOptions),
    /// Ask each of some questions of each of a folder's files, with no server
    Batch(BatchOptions),
    /// Serve the data folder's documents to an assistant, by MCP over standard input and output
    Mcp(ServiceOptions),
    /// Manage API keys
    Keys(KeyOptions),
    /// Copy a SQLite database, also while it is in use
    Backup(BackupOptions),
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    /// Text on a terminal, JSON elsewhere
    Auto,
    Text,
    Json,
}

// Of every command that runs the services, with or without a port.
#[derive(Args)]
pub struct ServiceOptions {
    #[command(flatten)]
    pub store: StoreOptions,
    /// Memory for the indexes that were used last. A collection that is searched may have half as much text
    #[arg(long, env = "EAR_INDEX_MEMORY", default_value_t = 1024, value_name = "MIB")]
    pub index_memory: u32,
    /// How many questions may wait for the model, and how many searches for a core; the next gets 429
    #[arg(long, env = "EAR_MAX_QUEUE", default_value_t = 32)]
    pub max_queue: u16,
    /// The most document text in one request; a body may be four times this
    #[arg(long, env = "EAR_MAX_TEXT_BYTES", default_value_t = crate::limits::DEFAULT_TEXT_BYTES,
          value_parser = value_parser!(u32).range(1..=1 << 29), value_name = "BYTES")]
    pub max_text_bytes: u32,
    /// How long a request may take, its wait in the queue included; a background job has no limit
    #[arg(long, env = "EAR_REQUEST_TIMEOUT", default_value_t = 3600, value_parser = value_parser!(u32).range(1..),
          value_name = "SECONDS")]
    pub request_timeout: u32,
    #[command(flatten)]
    pub jobs: JobOptions,
    #[command(flatten)]
    pub files: FileSettings,
    #[command(flatten)]
    pub model: ModelOptions,
}

#[derive(Args)]
pub struct ServeOptions {
    /// The address to listen on
    #[arg(long, env = "EAR_HOST", default_value = "127.0.0.1")]
    pub host: String,
    /// 0 takes any free port, and logs it
    #[arg(long, env = "EAR_PORT", default_value_t = 8080)]
    pub port: u16,
    /// The native engine's disk space for documents' KV; 0 keeps none
    #[arg(long, env = "EAR_KV_DISK", default_value_t = 20_480, value_name = "MIB")]
    pub kv_disk: u32,
    /// How long running requests and jobs get to finish after SIGTERM or Ctrl-C
    #[arg(long, env = "EAR_SHUTDOWN_GRACE", default_value_t = 25, value_name = "SECONDS")]
    pub shutdown_grace: u32,
    /// How log lines are written to standard error
    #[arg(long, env = "EAR_LOG_FORMAT", value_enum, default_value_t = LogFormat::Auto)]
    pub log_format: LogFormat,
    #[command(flatten)]
    pub service: ServiceOptions,
    #[command(flatten)]
    pub access: AccessOptions,
    #[command(flatten)]
    pub upkeep: UpkeepOptions,
}

#[derive(Args)]
pub struct AddOptions {
    /// With the folders in it. Hidden files are left out
    pub folder: PathBuf,
    /// It is made if need be
    #[arg(long, env = "EAR_COLLECTION", value_name = "NAME")]
    pub collection: String,
    /// For each file, as JSON such as {"year": 2024}
    #[arg(long, env = "EAR_METADATA", value_name = "JSON")]
    pub metadata: Option<String>,
    /// A running server, whose key is EAR_API_KEY [default: this machine's, unless a database is named]
    #[arg(long, env = "EAR_URL", hide_env_values = true)]
    pub url: Option<String>,
    /// Where this machine's server is looked for
    #[arg(long, env = "EAR_PORT", default_value_t = 8080)]
    pub port: u16,
    #[command(flatten)]
    pub service: ServiceOptions,
}

#[derive(Args)]
pub struct BatchOptions {
    /// With the folders in it. Hidden files are left out
    pub folder: PathBuf,
    /// One question a line, or a CSV with the columns `question` and `answer_type`
    #[arg(long, env = "EAR_QUESTIONS", value_name = "FILE")]
    pub questions: PathBuf,
    /// The results: .xlsx, .csv or .jsonl
    #[arg(long, env = "EAR_OUT", value_name = "FILE")]
    pub out: PathBuf,
    #[command(flatten)]
    pub service: ServiceOptions,
}

#[derive(Args)]
pub struct AskOptions {
    /// PDFs, scans, office files, mails, web pages or texts; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// What to ask about them
    #[arg(long, short, env = "EAR_QUESTION", value_name = "TEXT", allow_hyphen_values = true)]
    pub question: String,
    /// Print the reply as the API's JSON
    #[arg(long, env = "EAR_JSON", value_parser = clap::builder::BoolishValueParser::new())]
    pub json: bool,
    /// The answer's form: text, boolean, number, date, list, or JSON such as {"choices": ["a", "b"]}
    #[arg(long, env = "EAR_ANSWER_TYPE", value_name = "TYPE")]
    pub answer_type: Option<AnswerType>,
    /// An answer with less support is withheld; from 0 to 1 [default: 0.5]
    #[arg(long, env = "EAR_MIN_SUPPORT")]
    pub min_support: Option<f64>,
    /// How quotes are written
    #[arg(long, env = "EAR_QUOTING", value_enum, default_value_t)]
    pub quoting: Quoting,
    /// What a constrained quote is made of
    #[arg(long, env = "EAR_QUOTE_UNIT", value_enum, default_value_t)]
    pub quote_unit: QuoteUnit,
    /// What the model reads
    #[arg(long, env = "EAR_READING", value_enum, default_value_t)]
    pub reading: ReadingChoice,
    /// The most quotes [default: 8]
    #[arg(long, env = "EAR_MAX_EVIDENCE")]
    pub max_evidence: Option<u64>,
    /// The most searches and opened passages of `--reading agent` [default: 12]
    #[arg(long, env = "EAR_MAX_TURNS")]
    pub max_turns: Option<u64>,
    /// The reply's length in tokens, tags included [default: 2048]
    #[arg(long, env = "EAR_MAX_TOKENS")]
    pub max_tokens: Option<u64>,
    /// From 0 to 2 [default: 0]
    #[arg(long, env = "EAR_TEMPERATURE")]
    pub temperature: Option<f64>,
    /// Draws from the likeliest tokens that together have this share [default: as the model recommends]
    #[arg(long, env = "EAR_TOP_P")]
    pub top_p: Option<f64>,
    /// Draws from so many of the likeliest tokens; 0 for all [default: as the model recommends]
    #[arg(long, env = "EAR_TOP_K")]
    pub top_k: Option<u64>,
    /// Makes sampling repeatable
    #[arg(long, env = "EAR_SEED")]
    pub seed: Option<u64>,
    /// How many evidence sets the judge picks from, up to 16 [default: 1]
    #[arg(long, env = "EAR_SAMPLES")]
    pub samples: Option<u64>,
    /// Let a thinking model think first
    #[arg(long, env = "EAR_THINKING", value_parser = clap::builder::BoolishValueParser::new())]
    pub thinking: bool,
    /// Of the text and HTML files, such as gb18030 [default: detected]
    #[arg(long, env = "EAR_ENCODING")]
    pub encoding: Option<String>,
    /// Of the PDF files
    #[arg(long, env = "EAR_PASSWORD", hide_env_values = true)]
    pub password: Option<String>,
    #[command(flatten)]
    pub file_settings: FileSettings,
    #[command(flatten)]
    pub model: ModelOptions,
}
