//! The starter adapter, its reader and its judge, which are built in, and the one model that they are for.

use ear_model::{Adapter, Checkpoint, ModelError};

use crate::on_demand::OnDemand;
use crate::{Driver, Engine, EngineError, EngineInfo, Job, NativeOptions, load_native};

/// As it stands after the model's name in a reply.
pub const NAME: &str = "ear-starter";

/// On a GPU too: the adapter was trained on no more, and picks its sentence less well the more it reads.
pub const READ_BUDGET: usize = 2048;

/// The CRC-32 of SmolLM2-360M-Instruct's tensors whose names start so, in the order of their names.
const CHECKED: [&str; 5] =
    ["model.embed_tokens.", "model.layers.0.", "model.layers.16.", "model.layers.31.", "model.norm."];
const CHECKSUM: u32 = 0x59e6_d67b;

macro_rules! built_in {
    ($role:literal) => {
        Adapter::from_bytes(
            include_bytes!(concat!("../../../adapters/smollm2-360m/", $role, "/adapter_config.json")),
            include_bytes!(concat!("../../../adapters/smollm2-360m/", $role, "/adapter_model.safetensors")),
        )
    };
}

pub fn policy() -> Result<Adapter, ModelError> {
    built_in!("policy")
}

pub fn judge() -> Result<Adapter, ModelError> {
    built_in!("judge")
}

/// The policy as it was further taught to read in turns. That cost it a little in one pass, so both are kept.
pub struct Reader(OnDemand<Box<dyn Engine>>);

impl Reader {
    /// It takes any job that the `policy` takes.
    pub fn new(base: &Checkpoint, options: &NativeOptions, policy: EngineInfo) -> Self {
        let kv_memory = policy.memory.map(|kv| kv.bytes);
        Self(OnDemand::new(base, NativeOptions { adapter: None, kv_memory, kv_disk: None, ..options.clone() }))
    }

    pub fn run(&self, job: Job, driver: &mut dyn Driver) -> Result<usize, EngineError> {
        let engine = self.0.get(|base, options| {
            let options = NativeOptions { adapter: Some(built_in!("reader")?), ..options.clone() };
            load_native(base, &options).inspect(|_| tracing::info!("reader loaded"))
        });
        let failed =
            |error| format!("its reader in turns cannot be loaded ({error}); `reading: \"select\"` needs none");
        // Only the instructions are kept, so a deleted document leaves nothing here to forget.
        engine.map_err(|error| EngineError::Failed(failed(error)))?.run(Job { documents: &[], ..job }, driver)
    }
}

/// By the weights, not the name: a folder may hold the same ones, and a name may come to mean others.
pub fn is_for(checkpoint: &Checkpoint) -> bool {
    let config = &checkpoint.config;
    let shape = [config.layers, config.heads, config.kv_heads, config.hidden_size, config.vocabulary_size];
    if shape != [32, 15, 5, 960, 49_152] || config.rope_theta != 1e5 || config.rope_scaling.is_some() {
        return false;
    }
    let mut checksum = crc32fast::Hasher::new();
    let mut checked = checkpoint.tensors.iter().filter(|(name, _)| CHECKED.iter().any(|start| name.starts_with(start)));
    checked.all(|(_, tensor)| tensor.read().map(|bytes| checksum.update(&bytes)).is_ok())
        && checksum.finalize() == CHECKSUM
}

/// Whether `text` is in the script of English: at most a fifth of its letters are not ASCII.
pub fn knows_script_of(text: &str) -> bool {
    let letters = || text.chars().filter(|c| c.is_alphabetic()).take(20_000);
    letters().filter(|letter| !letter.is_ascii()).count() * 5 <= letters().count()
}
