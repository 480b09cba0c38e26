//! Downloads a model into the Hugging Face cache, which other tools share.

use std::env;
use std::path::PathBuf;

use hf_hub::Cache;
use hf_hub::api::sync::{ApiBuilder, ApiError};

use crate::error::ModelError;
use crate::weights;

const REQUIRED: [&str; 3] = ["config.json", "tokenizer.json", "tokenizer_config.json"];
const OPTIONAL: [&str; 3] = ["generation_config.json", "chat_template.jinja", weights::INDEX_FILE];

pub fn is_hub_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/').is_some_and(|(owner, model)| is_part(owner) && is_part(model))
}

/// The model's folder in the cache. The network is used only for what is missing.
pub fn fetch(name: &str) -> Result<PathBuf, ModelError> {
    let root = setting("HF_HUB_CACHE").map_or_else(|| Cache::from_env().path().clone(), PathBuf::from);
    // hf-hub links files by their absolute paths.
    let cache = Cache::new(std::path::absolute(&root).unwrap_or(root));
    if let Some(folder) = cached_folder(&cache, name).filter(|folder| is_complete(folder)) {
        return Ok(folder);
    }
    if setting("HF_HUB_OFFLINE").is_some_and(|value| !matches!(value.to_lowercase().as_str(), "0" | "false")) {
        return Err(ModelError::Unavailable("it is neither a folder nor cached, and HF_HUB_OFFLINE is set".into()));
    }

    let unavailable =
        |error| ModelError::Unavailable(format!("it is neither a folder nor cached, and {}", explain(&error)));
    let mut builder = ApiBuilder::from_env().with_cache_dir(cache.path().clone()).with_retries(3);
    if let Some(token) = setting("HF_TOKEN") {
        builder = builder.with_token(Some(token));
    }
    let repository = builder.build().map_err(unavailable)?.model(name.to_owned());
    let listed = repository.info().map_err(unavailable)?.siblings;
    tracing::info!(model = name, "downloading");

    // The configuration is always fetched, so that every file comes from the newest revision.
    let config = repository.download(REQUIRED[0]).map_err(unavailable)?;
    let folder = config.parent().unwrap_or(&config).to_owned();
    let optional = OPTIONAL.into_iter().filter(|name| listed.iter().any(|file| file.rfilename == *name));
    for file in REQUIRED.into_iter().chain(optional) {
        repository.get(file).map_err(unavailable)?;
    }
    // Weights come last: once they are there, so is everything else.
    for file in weights::file_names(&folder)? {
        repository.get(&file).map_err(unavailable)?;
    }
    Ok(folder)
}

fn setting(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn cached_folder(cache: &Cache, name: &str) -> Option<PathBuf> {
    Some(cache.model(name.to_owned()).get(REQUIRED[0])?.parent()?.to_owned())
}

fn is_complete(folder: &std::path::Path) -> bool {
    let exists = |name: &str| folder.join(name).exists();
    REQUIRED.into_iter().all(exists)
        && weights::file_names(folder).is_ok_and(|names| names.iter().all(|name| exists(name)))
}

fn explain(error: &ApiError) -> String {
    let ApiError::RequestError(error) = error else { return format!("its download failed: {error}") };
    match &**error {
        ureq::Error::Status(status @ (401 | 403 | 404), response) => format!(
            "the hub answered {status} for {}; check the name, and set HF_TOKEN for a private or gated model",
            response.get_url()
        ),
        error => format!("the hub cannot be reached: {error}"),
    }
}
