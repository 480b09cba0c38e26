//! SIGTERM and Ctrl-C, which let a run end its step and save it. A second signal ends it at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// The handlers stay for good, so each stage of a command takes the same flag in turn.
static FLAG: OnceLock<Arc<AtomicBool>> = OnceLock::new();

pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn listen() -> std::io::Result<Self> {
        let (is_first, has_come) = (FLAG.get().is_none(), FLAG.get_or_init(Arc::default));
        has_come.store(false, Ordering::Relaxed);
        for signal in [SIGINT, SIGTERM].into_iter().filter(|_| is_first) {
            flag::register_conditional_default(signal, Arc::clone(has_come))?;
            flag::register(signal, Arc::clone(has_come))?;
        }
        Ok(Self(Arc::clone(has_come)))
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
