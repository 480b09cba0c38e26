//! Whoever waits for a file to be read.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Limits};

const POLL: Duration = Duration::from_millis(50);

/// Of the pages that need OCR, which is all that takes long.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub pages_done: usize,
    pub pages_total: usize,
}

/// `()` only waits.
pub trait Watcher {
    /// Told before each page is read by OCR.
    fn on_progress(&mut self, _progress: Progress) {}

    fn is_cancelled(&self) -> bool {
        false
    }
}

impl Watcher for () {}

/// What another thread sends next, or None if it has ended.
pub(crate) fn wait_for<T>(receiver: &Receiver<T>, limits: &Limits, watcher: &dyn Watcher) -> Result<Option<T>, Error> {
    let deadline = Instant::now() + Duration::from_secs(limits.seconds);
    loop {
        check_cancelled(watcher)?;
        match receiver.recv_timeout(POLL) {
            Err(RecvTimeoutError::Timeout) if Instant::now() < deadline => {}
            Err(RecvTimeoutError::Timeout) => return Err(limits.timed_out()),
            received => return Ok(received.ok()),
        }
    }
}

pub(crate) fn check_cancelled(watcher: &dyn Watcher) -> Result<(), Error> {
    if watcher.is_cancelled() { Err(ErrorKind::Cancelled.because("the reading was cancelled")) } else { Ok(()) }
}
