//! The flags for the models, and for reading files.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, ValueEnum, value_parser};
use ear_engine::{RemoteKind, RemoteOptions};
use ear_ingest::{Limits, OCR_LANGUAGES};
use ear_model::PrecisionChoice;

#[derive(Args, Clone)]
#[command(next_help_heading = "Model")]
pub struct ModelOptions {
    /// A hub name, a folder, a GGUF file, or one of a repository's as in `owner/model:Q4_K_M` [default: the adapter's
    /// base, else Qwen/Qwen3-4B-Instruct-2507, or a smaller one where that cannot be had]
    #[arg(long, env = "EAR_MODEL")]
    pub model: Option<String>,
    /// What runs the model
    #[arg(long, env = "EAR_ENGINE", value_enum, default_value_t = EngineChoice::Auto)]
    pub engine: EngineChoice,
    /// The base URL of a vLLM, SGLang or llama.cpp server that runs --model (its key is EAR_REMOTE_API_KEY)
    #[arg(long, env = "EAR_REMOTE_URL", hide_env_values = true, value_name = "URL")]
    pub remote_url: Option<String>,
    /// The model to ask that server for [default: the first that it lists]
    #[arg(long, env = "EAR_REMOTE_MODEL", value_name = "NAME", requires = "remote_url")]
    pub remote_model: Option<String>,
    /// What that server is: vllm, sglang or llama.cpp [default: what it says]
    #[arg(long, env = "EAR_REMOTE_KIND", value_name = "KIND", requires = "remote_url")]
    pub remote_kind: Option<RemoteKind>,
    /// How long that server may make no progress, as in its queue or while it reads
    #[arg(long, env = "EAR_REMOTE_TIMEOUT", default_value_t = RemoteOptions::default().timeout.as_secs(),
          value_parser = value_parser!(u64).range(1..=86_400), value_name = "SECONDS")]
    pub remote_timeout: u64,
    /// The folder of a LoRA adapter in PEFT's format, or `none` [default: the starter, for SmolLM2-360M-Instruct]
    #[arg(long, env = "EAR_ADAPTER", value_name = "DIR")]
    pub adapter: Option<PathBuf>,
    /// What picks among `samples`: the folder of a judge's or a picker's adapter, the base URL of a server with
    /// OpenAI's chat protocol (its key is EAR_JUDGE_API_KEY), or `none` [default: the adapter's, or else the picker]
    #[arg(long, env = "EAR_JUDGE", hide_env_values = true, value_name = "DIR|URL")]
    pub judge: Option<String>,
    /// The model to ask for at the judge's URL [default: the first that it lists]
    #[arg(long, env = "EAR_JUDGE_MODEL", value_name = "NAME")]
    pub judge_model: Option<String>,
    /// How the native engine keeps weights: auto, f32, bf16, or on a CPU int8 or int4
    #[arg(long, env = "EAR_PRECISION", default_value = "auto")]
    pub precision: PrecisionChoice,
    /// How it keeps the KV. int8 about halves its memory and its files; auto takes it on a GPU that is short of memory
    #[arg(long, env = "EAR_KV_PRECISION", default_value = "auto", value_parser = ["auto", "int8"])]
    pub kv_precision: String,
    /// The native engine's CPU threads [default: all cores]
    #[arg(long, env = "EAR_THREADS", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// How many questions the native or the remote engine works on at once [default: 16]
    #[arg(long, env = "EAR_MAX_BATCH", value_parser = value_parser!(u16).range(1..=256))]
    pub max_batch: Option<u16>,
    /// The native engine's memory for running and cached KV [default: half of what is free; on a GPU, more if the context needs it]
    #[arg(long, env = "EAR_KV_MEMORY", value_parser = value_parser!(u32).range(1..), value_name = "MIB")]
    pub kv_memory: Option<u32>,
    /// Tokens of prompt and reply together [default: what the model allows, up to 139264]
    #[arg(long, env = "EAR_MAX_CONTEXT", value_name = "TOKENS")]
    pub max_context: Option<NonZeroUsize>,
    /// The most document tokens that `auto` and `select` read [default: as in the adapter's manifest, else
    /// the context on a GPU, and on a CPU 2048, or twice that for a batch's questions together]
    #[arg(long, env = "EAR_READ_BUDGET", value_name = "TOKENS")]
    pub read_budget: Option<NonZeroUsize>,
    /// What finds passages by meaning: a hub name, a folder, or `none` [default:
    /// sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2]
    #[arg(long, env = "EAR_EMBEDDER", value_name = "MODEL|none")]
    pub embedder: Option<String>,
    /// What ranks the best passages: a hub name, the folder of a model or of an adapter, or `none` [default:
    /// cross-encoder/ms-marco-MiniLM-L6-v2, with the built-in adapter]
    #[arg(long, env = "EAR_PICKER", value_name = "MODEL|none")]
    pub picker: Option<String>,
    /// What tells whether an answer follows from its quotes: a hub name, a folder, or `none` [default:
    /// MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7]
    #[arg(long, env = "EAR_CHECKER", value_name = "MODEL|none")]
    pub checker: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Files")]
pub struct FileSettings {
    /// How long reading one file may take, and again each page that needs OCR
    #[arg(long, env = "EAR_PARSE_TIMEOUT", default_value_t = Limits::default().seconds,
          value_parser = value_parser!(u64).range(1..=86_400), value_name = "SECONDS")]
    pub parse_timeout: u64,
    /// How much memory that may take
    #[arg(long, env = "EAR_PARSE_MEMORY", default_value_t = Limits::default().memory_bytes >> 20,
          value_parser = value_parser!(u64).range(128..=1 << 20), value_name = "MIB")]
    pub parse_memory: u64,
    /// How much a file may unpack to
    #[arg(long, env = "EAR_MAX_UNPACKED", default_value_t = (Limits::default().unpacked_bytes >> 20) as u16,
          value_parser = value_parser!(u16).range(1..), value_name = "MIB")]
    pub max_unpacked: u16,
    /// The languages of scans, by Tesseract's names, or `none` to read no scans
    #[arg(long, env = "EAR_OCR_LANGUAGES", default_value = OCR_LANGUAGES, value_name = "NAME+NAME")]
    pub ocr_languages: String,
    /// How many pages of one file may need OCR
    #[arg(long, env = "EAR_MAX_OCR_PAGES", default_value_t = Limits::default().ocr_pages as u16,
          value_parser = value_parser!(u16).range(1..), value_name = "PAGES")]
    pub max_ocr_pages: u16,
}

impl FileSettings {
    pub fn options(&self, text_bytes: usize) -> ear_ingest::Options {
        let limits = Limits {
            text_bytes,
            unpacked_bytes: usize::from(self.max_unpacked) << 20,
            ocr_pages: self.max_ocr_pages.into(),
            memory_bytes: self.parse_memory << 20,
            seconds: self.parse_timeout,
        };
        let ocr_languages = Some(self.ocr_languages.clone()).filter(|languages| languages != "none");
        ear_ingest::Options { ocr_languages, limits, ..ear_ingest::Options::default() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum EngineChoice {
    /// Remote with --remote-url; otherwise mistralrs on a GPU where it can serve the model, and else native
    Auto,
    Mistralrs,
    Native,
    Remote,
}
