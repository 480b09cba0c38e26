//! Which model answers when none is named.

use std::fs;

use ear_model::{ModelError, ModelFiles};

const GPU_MODEL: &str = "Qwen/Qwen3-4B-Instruct-2507";
const CPU_MODEL: &str = "Qwen/Qwen3-0.6B";
const FALLBACK_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";
/// In the default model's folder of the cache. It holds the reason for which the fallback was taken.
const NOTE: &str = "ear-unavailable.txt";

/// The fallback is taken only if the hub refuses the default or there is no network. That choice is kept, so that
/// answers do not change with a restart.
pub fn open() -> (&'static str, Result<ModelFiles, ModelError>) {
    let name = if ear_model::gpu().is_some() { GPU_MODEL } else { CPU_MODEL };
    let folder = ear_model::cache_folder(name);
    let note = folder.join(NOTE);
    let warn = |when: &str, cause: &str| {
        tracing::warn!(
            "{name} {when} ({cause}); taking {FALLBACK_MODEL} instead, until --model names another or {} is deleted",
            note.display()
        );
    };
    if let Ok(cause) = fs::read_to_string(&note) {
        warn("was not available at an earlier start", &cause);
        return (FALLBACK_MODEL, ModelFiles::open_for_chat(FALLBACK_MODEL));
    }
    let cause = match ModelFiles::open_for_chat(name) {
        Err(ModelError::Unavailable(cause)) => cause,
        files => return (name, files),
    };
    warn("is not available", &cause);
    let files = ModelFiles::open_for_chat(FALLBACK_MODEL);
    if files.is_ok()
        && let Err(error) = fs::create_dir_all(&folder).and_then(|()| fs::write(&note, cause))
    {
        tracing::warn!(%error, "that choice cannot be kept, so the next start asks for {name} again");
    }
    (FALLBACK_MODEL, files)
}
