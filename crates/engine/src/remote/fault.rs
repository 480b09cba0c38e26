//! What goes wrong with a remote server, and what of it is tried again.

use std::time::{Duration, Instant};

use reqwest::StatusCode;

use crate::EngineError;

pub const KEY: &str = "EAR_REMOTE_API_KEY";
/// How often a waiting generation looks whether it is still wanted.
pub const PATIENCE: Duration = Duration::from_millis(50);

const ATTEMPTS: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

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
            408 | 429 | 500.. => Self::Passing { cause, pause },
            401 | 403 => Self::Wrong(format!("{cause}; check {KEY}")),
            300..=399 => Self::Wrong(format!("{cause}, and redirects are not followed")),
            _ => Self::Wrong(format!("{cause}; its log says why")),
        }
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

/// Counts failures in a row.
#[derive(Default)]
pub struct Backoff(u32);

impl Backoff {
    /// Pauses before another attempt, or gives the fault back if there is to be none.
    pub fn wait_out(&mut self, fault: Fault, is_cancelled: &dyn Fn() -> bool) -> Result<(), Fault> {
        self.0 += 1;
        let Fault::Passing { cause, pause: asked } = &fault else { return Err(fault) };
        if self.0 >= ATTEMPTS {
            return Err(fault);
        }
        tracing::warn!(cause, "a request to the remote server failed, and is tried again");
        // Jobs that failed together do not come back together.
        let backoff = (FIRST_PAUSE * (1 << (self.0 - 1))).mul_f32(1.0 + fastrand::f32() / 2.0);
        let until = Instant::now() + backoff.max(*asked).min(LONGEST_PAUSE);
        while Instant::now() < until {
            if is_cancelled() {
                return Err(Fault::Cancelled);
            }
            std::thread::sleep(PATIENCE);
        }
        Ok(())
    }
}
