//! The services on a database, as each command that needs them starts and stops them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;

use super::loading;
use crate::cli::{ModelOptions, ServiceOptions};
use crate::service::background::indexing;
use crate::service::jobs::JobLimits;
use crate::service::shutdown::Shutdown;
use crate::service::wiring::{ServiceSettings, Services};
use crate::store::{Missing, Store};

/// Time for the last errors to be sent, and for jobs to be put back, once the grace is over.
pub const FAREWELL: Duration = Duration::from_secs(2);

pub struct Instance {
    pub services: Arc<Services>,
    pub settings: ServiceSettings,
    pub shutdown: Shutdown,
    pub store: Store,
    model: ModelOptions,
}

pub fn block_on(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(work);
    // A step of the model cannot be interrupted, and nobody is waiting for it any more.
    runtime.shutdown_background();
    result
}

impl Instance {
    pub async fn open(options: &ServiceOptions) -> anyhow::Result<Self> {
        let ServiceOptions { store, jobs, files, .. } = options;
        let store = Store::open(store.database_url.as_deref(), store.data_dir(), Missing::Create).await?;
        let max_text_bytes = options.max_text_bytes as usize;
        let settings = ServiceSettings {
            max_text_bytes,
            max_queue: options.max_queue.into(),
            index_memory: (options.index_memory as usize) << 20,
            request_timeout: Duration::from_secs(options.request_timeout.into()),
            file_options: files.options(max_text_bytes),
            job_limits: JobLimits {
                max_jobs: jobs.max_jobs as usize,
                lease: Duration::from_secs(jobs.job_lease.into()),
                attempts: jobs.job_attempts,
            },
        };
        let shutdown = Shutdown::default();
        let services = Arc::new(Services::new(&store, &settings, &shutdown)?);
        Ok(Self { services, settings, shutdown, store, model: options.model.clone() })
    }

    /// Loads the models, and starts indexing. `kv_disk` is a folder for documents' KV, and its size in bytes.
    pub async fn start(&self, kv_disk: Option<(PathBuf, u64)>) -> anyhow::Result<()> {
        let ((sender, loaded), options) = (oneshot::channel(), self.model.clone());
        std::thread::spawn(move || _ = sender.send(loading::load(&options, kv_disk)));
        self.services.start_answering(loaded.await.context("loading the model crashed; its files may be damaged")??);
        self.shutdown.tasks.spawn(indexing::run(self.services.indexer.clone(), self.shutdown.closing.clone()));
        Ok(())
    }

    pub async fn close(self) {
        let Shutdown { closing, stopping, tasks } = self.shutdown;
        closing.cancel();
        stopping.cancel();
        tasks.close();
        _ = tokio::time::timeout(FAREWELL, tasks.wait()).await;
        _ = tokio::time::timeout(FAREWELL, self.store.close()).await;
    }
}

/// Ctrl-C and SIGTERM, caught from the moment this is made.
pub struct ShutdownSignals {
    streams: [Signal; 2],
}

impl ShutdownSignals {
    pub fn new() -> std::io::Result<Self> {
        Ok(Self { streams: [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?] })
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.streams;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
