//! An adapter's folder, on disk or built into the program. Nothing else tells the two apart.

use std::path::{Path, PathBuf};

use ear_model::{Adapter, ModelFiles};

use crate::{Manifest, Role};

struct BuiltIn {
    /// Under `adapters/`.
    path: &'static str,
    manifest: &'static str,
    config: &'static [u8],
    weights: &'static [u8],
}

macro_rules! built_in {
    ($path:literal) => {
        BuiltIn {
            path: $path,
            manifest: include_str!(concat!("../../../adapters/", $path, "/ear_manifest.json")),
            config: include_bytes!(concat!("../../../adapters/", $path, "/adapter_config.json")),
            weights: include_bytes!(concat!("../../../adapters/", $path, "/adapter_model.safetensors")),
        }
    };
}

static PICKER: BuiltIn = built_in!("picker");
static FOR_ANSWERING: [BuiltIn; 2] = [built_in!("smollm2-360m/policy"), built_in!("smollm2-360m/reader")];

enum Location {
    Disk(PathBuf),
    BuiltIn(&'static BuiltIn),
}

/// Writes the built-in picker and the starter's policy into the folders `picker` and `policy`, to be trained further.
pub fn write_built_in_adapters(folder: &Path) -> std::io::Result<[PathBuf; 2]> {
    let folders = ["picker", "policy"].map(|name| folder.join(name));
    for (folder, own) in folders.iter().zip([&PICKER, &FOR_ANSWERING[0]]) {
        std::fs::create_dir_all(folder)?;
        std::fs::write(folder.join("adapter_config.json"), own.config)?;
        std::fs::write(folder.join("adapter_model.safetensors"), own.weights)?;
        Manifest { reader: None, ..AdapterFolder::of(own).manifest }.write(folder)?;
    }
    Ok(folders)
}

pub struct AdapterFolder {
    location: Location,
    pub manifest: Manifest,
}

impl AdapterFolder {
    pub fn is_at(folder: &Path) -> bool {
        folder.join("adapter_config.json").exists()
    }

    /// Refuses an adapter whose manifest gives roles, and none of those `wanted`, if any are.
    pub fn open(folder: &Path, wanted: &[Role]) -> Result<Self, String> {
        let manifest = Manifest::read(folder)?;
        match (manifest.roles.first(), wanted.first()) {
            (Some(role), Some(first)) if !wanted.iter().any(|role| manifest.roles.contains(role)) => {
                let (role, first) = (format!("{role:?}").to_lowercase(), format!("{first:?}").to_lowercase());
                Err(format!("by its manifest {} is a {role}, and a {first} is needed here", folder.display()))
            }
            _ => Ok(Self { location: Location::Disk(folder.to_owned()), manifest }),
        }
    }

    pub fn built_in_picker() -> Self {
        Self::of(&PICKER)
    }

    /// By the weights, not the name: a folder may hold the same ones, and a name may come to mean others.
    pub fn built_in_policy_for(base: &ModelFiles) -> Option<Self> {
        let policy = Self::of(&FOR_ANSWERING[0]);
        policy.manifest.base_weights.as_ref().is_some_and(|weights| weights.are_of(base)).then_some(policy)
    }

    pub fn name(&self) -> String {
        self.manifest.name.clone().unwrap_or_else(|| match &self.location {
            Location::Disk(folder) => folder.display().to_string(),
            Location::BuiltIn(own) => own.path.to_owned(),
        })
    }

    pub fn weights(&self) -> Result<Adapter, String> {
        let adapter = match &self.location {
            Location::Disk(folder) => Adapter::open(folder),
            Location::BuiltIn(own) => Adapter::from_bytes(own.config, own.weights),
        };
        adapter.map_err(|error| error.to_string())
    }

    pub fn reader(&self) -> Result<Option<Self>, String> {
        self.manifest.reader.as_deref().map_or(Ok(None), |path| self.companion(path, Role::Reader))
    }

    pub fn judge(&self) -> Result<Option<Self>, String> {
        self.manifest.judge.as_deref().map_or(Ok(None), |path| self.companion(path, Role::Judge))
    }

    /// Only a warning, since the same weights go by many names.
    pub fn warn_unless_for(&self, name: &str, files: &ModelFiles) {
        let Some(base) = self.manifest.base.as_deref().filter(|&base| base != name) else { return };
        if !self.manifest.base_weights.as_ref().is_some_and(|weights| weights.are_of(files)) {
            tracing::warn!("the adapter {} was trained on {base}, and is served on {name}", self.name());
        }
    }

    fn of(own: &'static BuiltIn) -> Self {
        let manifest = Manifest::parse(own.manifest).expect("a test reads every built-in manifest");
        Self { location: Location::BuiltIn(own), manifest }
    }

    /// None, with a warning, if the adapter was copied without it.
    fn companion(&self, path: &str, role: Role) -> Result<Option<Self>, String> {
        let found = match &self.location {
            Location::Disk(folder) => {
                let folder = folder.join(path);
                Self::is_at(&folder).then(|| Self::open(&folder, &[role])).transpose()?
            }
            // Built-in companions are siblings.
            Location::BuiltIn(own) => {
                let path = Path::new(own.path).with_file_name(path.trim_start_matches("../"));
                FOR_ANSWERING.iter().find(|other| Path::new(other.path) == path).map(Self::of)
            }
        };
        if found.is_none() {
            tracing::warn!("the manifest of {} names {path}, which holds no adapter; going without", self.name());
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_adapter_opens_with_the_companions_that_it_names() {
        for adapter in FOR_ANSWERING.iter().chain([&PICKER]).map(AdapterFolder::of) {
            adapter.weights().unwrap();
            assert!(adapter.manifest.base.is_some() && !adapter.manifest.roles.is_empty());
            assert_eq!(adapter.reader().unwrap().is_some(), adapter.manifest.reader.is_some());
        }
    }
}
