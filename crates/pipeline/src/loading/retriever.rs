//! Loads the embedder and the picker that the flags ask for.

use std::path::Path;

use ear_model::{CrossEncoder, Embedder, ModelError};
use ear_retrieval::Retriever;

use super::NONE;
use crate::adapters::AdapterFolder;
use crate::{Manifest, PipelineError, Role};

const DEFAULT_EMBEDDER: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";

/// Each takes a hub name, a folder or `none`; a picker's folder may hold an adapter. Blocks, and downloads what is
/// not cached. A default that cannot be had is left out, with a warning in every ranking; one that is named never is.
pub fn load_retriever(embedder: Option<&str>, picker: Option<&str>) -> Result<Retriever, PipelineError> {
    let mut retriever = Retriever::default();
    let mut missing = Vec::new();
    let mut failure = |role: &str, name: &str, is_default: bool, error| match error {
        ModelError::Unavailable(cause) if is_default => {
            tracing::warn!("the {role} {name} is not available ({cause}); searching without it");
            missing.push(format!("The search had no {role}, because {name} was not available at start."));
            Ok(())
        }
        error => Err(PipelineError::cannot_load(&format!("the {role} {name}"), error)),
    };

    if embedder != Some(NONE) {
        let name = embedder.unwrap_or(DEFAULT_EMBEDDER);
        match Embedder::load(name) {
            Ok(model) => {
                retriever = retriever.with_embedder(model)?;
                tracing::info!(embedder = name, "embedder loaded");
            }
            Err(error) => failure("embedder", name, embedder.is_none(), error)?,
        }
    }
    if picker != Some(NONE) {
        let PickerParts { base, adapter, languages } =
            PickerParts::of(picker).map_err(|cause| PipelineError::cannot_load("the picker", cause))?;
        match CrossEncoder::load(&base, adapter.as_ref()) {
            Ok(model) => {
                retriever = retriever.with_picker(model, languages);
                tracing::info!(picker = picker.unwrap_or(&base), "picker loaded");
            }
            Err(error) => failure("picker", &base, picker.is_none(), error)?,
        }
    }
    Ok(missing.into_iter().fold(retriever, Retriever::with_warning))
}

pub struct PickerParts {
    pub base: String,
    pub adapter: Option<ear_model::Adapter>,
    /// Empty if they are not known.
    pub languages: Vec<String>,
}

impl PickerParts {
    /// `named` is a hub name or a folder; None is the built-in one.
    pub fn of(named: Option<&str>) -> Result<Self, String> {
        let folder = match named {
            None => AdapterFolder::built_in_picker(),
            Some(name) if AdapterFolder::is_at(Path::new(name)) => {
                AdapterFolder::open(Path::new(name), &[Role::Picker])?
            }
            Some(name) => {
                let languages = Manifest::read(Path::new(name))?.languages;
                return Ok(Self { base: name.to_owned(), adapter: None, languages });
            }
        };
        Self::in_folder(&folder)
    }

    pub(crate) fn in_folder(folder: &AdapterFolder) -> Result<Self, String> {
        let adapter = folder.weights()?;
        let base = folder.manifest.base.clone().or_else(|| adapter.base_model().map(String::from));
        let base = base.ok_or("neither its manifest nor its adapter_config.json names the model that it is for")?;
        Ok(Self { base, adapter: Some(adapter), languages: folder.manifest.languages.clone() })
    }
}
