//! SIGTERM and Ctrl-C, which let a run end its step and save it. A second signal ends it at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn listen() -> std::io::Result<Self> {
        let has_come = Arc::default();
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, Arc::clone(&has_come))?;
            flag::register(signal, Arc::clone(&has_come))?;
        }
        Ok(Self(has_come))
    }

    pub fn has_come(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// The exit status is a failure, so that no script takes the run for finished.
    pub fn error_after(step: usize) -> anyhow::Error {
        anyhow::anyhow!("the run was interrupted, and is saved up to step {step}; go on with --resume")
    }
}

impl Drop for Interrupt {
    /// With nothing left to save, a signal has its usual effect again.
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
