//! Why a download failed. Only a failure that will last lets another model stand in for a default one.

use std::time::Duration;

use ear_retry::Retryable;

use crate::error::ModelError;

pub enum Failure {
    /// The hub does not give it to this user.
    Refused(String),
    /// No connection came about, or none may be tried.
    NoNetwork(String),
    /// The hub is busy, slow or broken, and may have asked for a pause.
    Passing(String, Duration),
    /// A fault of the repository, or of this machine.
    Other(ModelError),
}

impl Failure {
    pub fn other(cause: impl Into<String>) -> Self {
        Self::Other(ModelError::Failed(cause.into()))
    }

    /// `missing` says what was not on this machine.
    pub fn into_error(self, missing: &str) -> ModelError {
        match self {
            Self::Refused(cause) | Self::NoNetwork(cause) => ModelError::Unavailable(format!("{missing}, and {cause}")),
            Self::Passing(cause, _) => {
                ModelError::Failed(format!("its download keeps failing, so try again later: {cause}"))
            }
            Self::Other(error) => error,
        }
    }
}

impl Retryable for Failure {
    fn passing(&self) -> Option<(&str, Duration)> {
        match self {
            Self::NoNetwork(cause) => Some((cause, Duration::ZERO)),
            Self::Passing(cause, pause) => Some((cause, *pause)),
            Self::Refused(_) | Self::Other(_) => None,
        }
    }
}

impl From<ModelError> for Failure {
    fn from(error: ModelError) -> Self {
        Self::Other(error)
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::other(format!("the cache of downloads cannot be written: {error}"))
    }
}
