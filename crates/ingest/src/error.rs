use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// Of a format or an encoding that is not read, or with no text to read.
    Unsupported,
    Damaged,
    /// The password is missing or wrong.
    Password,
    /// Over one of the [`crate::Limits`].
    TooLarge,
    /// By its [`crate::Watcher`].
    Cancelled,
    /// No fault of the file's.
    Internal,
}

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{detail}")]
pub struct Error {
    pub kind: ErrorKind,
    /// The cause, and what to do about it.
    pub detail: String,
}

impl ErrorKind {
    pub(crate) fn because(self, detail: impl Into<String>) -> Error {
        Error { kind: self, detail: detail.into() }
    }
}
