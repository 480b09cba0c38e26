use std::fmt::Display;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// Neither a folder nor cached, and the hub refuses it or there is no network.
    #[error("{0}")]
    Unavailable(String),
    #[error("{}: {cause}", file.display())]
    BadFile { file: PathBuf, cause: String },
    /// The weights do not make the model, or a download or a computation failed.
    #[error("{0}")]
    Failed(String),
}

impl From<candle_core::Error> for ModelError {
    fn from(error: candle_core::Error) -> Self {
        // A backtrace may follow.
        Self::Failed(error.to_string().lines().next().unwrap_or_default().to_owned())
    }
}

impl ModelError {
    pub(crate) fn in_file(file: &Path, cause: impl Display) -> Self {
        Self::BadFile { file: file.to_owned(), cause: cause.to_string() }
    }
}

pub(crate) fn read_json(file: &Path) -> Result<serde_json::Value, ModelError> {
    let text = std::fs::read_to_string(file).map_err(|error| ModelError::in_file(file, error))?;
    serde_json::from_str(text.trim_start_matches('\u{FEFF}'))
        .map_err(|error| ModelError::in_file(file, format!("not valid JSON: {error}")))
}

/// `null` for a file that does not exist.
pub(crate) fn read_optional_json(file: &Path) -> Result<serde_json::Value, ModelError> {
    if file.exists() { read_json(file) } else { Ok(serde_json::Value::Null) }
}
