//! Which engine runs the model.

use std::path::Path;

use ear_engine::{Engine, EngineError, NativeOptions, load_native};
use ear_model::{ModelFiles, ModelTokenizer};

use super::{AnswererSetup, EngineChoice, NONE};

pub fn refuse_what_remote_lacks(setup: &AnswererSetup) -> Result<(), &'static str> {
    Err(if !matches!(setup.engine, EngineChoice::Auto | EngineChoice::Remote) {
        "--remote-url is for the remote engine, and --engine names another"
    } else if setup.remote.url.is_none() {
        "--engine remote needs --remote-url"
    } else if setup.model.is_none() {
        "the remote engine needs --model, for the tokenizer and the chat template of what the server runs"
    } else if setup.adapter.as_deref().is_some_and(|folder| folder != Path::new(NONE)) {
        "--adapter needs the native engine; have the remote server run the weights of `ear-trainer export --merge`"
    } else if setup.precision.is_some() || setup.native.has_int8_kv {
        "--precision and --kv-precision need the native engine; the remote server has its own"
    } else if setup.judge.as_deref().is_some_and(|judge| judge != NONE && !judge.contains("://")) {
        "with the remote engine, --judge takes a URL; a judge's folder needs the weights here"
    } else {
        return Ok(());
    })
}

#[cfg(feature = "mistralrs")]
pub fn start(
    files: &ModelFiles,
    tokenizer: &ModelTokenizer,
    setup: &AnswererSetup,
    native: &NativeOptions,
) -> Result<Box<dyn Engine>, EngineError> {
    use ear_core::Tokenizer;
    use ear_engine::MistralEngine;

    let needs_native = native.adapter.is_some() || setup.precision.is_some() || native.has_int8_kv || files.is_gguf();
    let takes_mistralrs = match setup.engine {
        EngineChoice::Auto => {
            let needs_yarn = native.max_context > Some(files.config.positions);
            let suits = !needs_native && !needs_yarn && MistralEngine::can_serve(files);
            // Where our own kernels run they are faster, and take many requests at once.
            ear_model::gpu().is_some() && suits && !ear_model::gpu_has_kernels(&files.config, native.precision)
        }
        choice => choice == EngineChoice::Mistralrs,
    };
    if !takes_mistralrs {
        return load_native(files, native);
    }
    if needs_native {
        return Err(EngineError::Load("--adapter, --precision, --kv-precision and GGUF need the native engine".into()));
    }
    Ok(Box::new(MistralEngine::load(files, tokenizer.vocabulary(), native.max_context)?))
}

#[cfg(not(feature = "mistralrs"))]
pub fn start(
    files: &ModelFiles,
    _: &ModelTokenizer,
    setup: &AnswererSetup,
    native: &NativeOptions,
) -> Result<Box<dyn Engine>, EngineError> {
    if setup.engine == EngineChoice::Mistralrs {
        return Err(EngineError::Load("this build has no mistralrs; build with `--features mistralrs`".into()));
    }
    load_native(files, native)
}
