//! What goes wrong with a remote server, and what of it is tried again.

use std::time::Duration;

use ear_retry::{Retryable, is_passing};
use reqwest::StatusCode;

use crate::EngineError;

pub const KEY: &str = "EAR_REMOTE_API_KEY";
/// How often a waiting generation looks whether it is still wanted.
pub const PATIENCE: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub enum Fault {
    /// Trying again may help, after the pause that the server asked for.
    Passing {
        cause: String,
        pause: Duration,
    },
    /// A server that is this slow would be as slow again.
    Silent(Duration),
    /// It refused, or broke its protocol.
    Wrong(String),
    Cancelled,
}

impl Fault {
    pub fn passing(cause: impl Into<String>) -> Self {
        Self::Passing { cause: cause.into(), pause: Duration::ZERO }
    }

    pub fn of_status(status: StatusCode, path: &str, pause: Duration) -> Self {
        let cause = format!("it answered {path} with {status}");
        match status.as_u16() {
            status if is_passing(status) => Self::Passing { cause, pause },
            401 | 403 => Self::Wrong(format!("{cause}; check {KEY}")),
            300..=399 => Self::Wrong(format!("{cause}, and redirects are not followed")),
            _ => Self::Wrong(format!("{cause}; its log says why")),
        }
    }

    /// A pause that a cancellation ended gives back the fault that began it.
    pub fn unless_cancelled(self, is_cancelled: &dyn Fn() -> bool) -> Self {
        if is_cancelled() { Self::Cancelled } else { self }
    }

    pub fn cause(&self) -> String {
        match self {
            Self::Passing { cause, .. } | Self::Wrong(cause) => cause.clone(),
            Self::Silent(time) => format!("it made no progress in {} seconds", time.as_secs_f32()),
            Self::Cancelled => EngineError::Cancelled.to_string(),
        }
    }
}

impl From<Fault> for EngineError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Passing { .. } | Fault::Silent(_) => Self::Unavailable(fault.cause()),
            Fault::Wrong(cause) => Self::Failed(format!("the remote server cannot be used: {cause}")),
            Fault::Cancelled => Self::Cancelled,
        }
    }
}

impl Retryable for Fault {
    fn passing(&self) -> Option<(&str, Duration)> {
        if let Self::Passing { cause, pause } = self { Some((cause, *pause)) } else { None }
    }
}
