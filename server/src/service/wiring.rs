//! What all requests share.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ear_engine::Model;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::access::Access;
use super::sweep::Readers;
use crate::account;
use crate::background::Background;
use crate::cli::ServeOptions;
use crate::metrics::Metrics;
use crate::owner::Owner;
use crate::problem::{Code, Problem};
use crate::queue::Queue;
use crate::retry::Tries;
use crate::store::Store;
use crate::turns::Turns;

pub struct App {
    pub store: Store,
    pub metrics: Metrics,
    pub access: Access,
    pub background: Background,
    pub tries: Tries,
    pub readers: Readers,
    pub max_text_bytes: usize,
    pub request_timeout: Duration,
    /// Cancelled when the shutdown's grace is over.
    pub stopping: CancellationToken,
    /// Work that outlives its request, and that a shutdown waits a moment for.
    pub tasks: TaskTracker,
    file_limits: ear_ingest::Limits,
    max_queue: usize,
    loaded: OnceLock<(Arc<Model>, Queue)>,
    cores: Turns,
}

impl App {
    pub fn new(store: Store, options: &ServeOptions) -> anyhow::Result<Self> {
        Ok(Self {
            store,
            metrics: Metrics::new()?,
            access: Access::new(options),
            background: Background::new(&options.jobs),
            tries: Tries::default(),
            readers: Readers::default(),
            max_text_bytes: options.max_text_bytes as usize,
            request_timeout: Duration::from_secs(options.request_timeout.into()),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
            file_limits: options.files.limits(options.max_text_bytes as usize),
            max_queue: options.max_queue.into(),
            loaded: OnceLock::new(),
            // Twice the cores, so that a short job need not wait behind a few long ones.
            cores: Turns::new(2 * std::thread::available_parallelism().map_or(2, usize::from)),
        })
    }

    pub fn set_model(&self, model: Model) {
        let queue = Queue::new(model.engine.info().concurrency, self.max_queue, self.metrics.queue_depth.clone());
        self.loaded.get_or_init(|| (Arc::new(model), queue));
    }

    pub fn model(&self) -> Result<Arc<Model>, Problem> {
        Ok(self.loaded()?.0.clone())
    }

    pub fn queue(&self) -> Result<&Queue, Problem> {
        Ok(&self.loaded()?.1)
    }

    /// The server's limits, with no encoding and no password.
    pub fn file_options(&self) -> ear_ingest::Options {
        ear_ingest::Options { limits: self.file_limits, ..Default::default() }
    }

    /// Runs CPU work off the async runtime, a bounded number at a time.
    pub async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let turn = self.cores.take(&account::owner()).await;
        let span = tracing::Span::current();
        tokio::task::spawn_blocking(move || {
            let _turn = turn;
            span.in_scope(work)
        })
        .await?
    }

    /// Drops what the engine has cached of a document.
    pub async fn forget(&self, owner: Owner, document: String) -> Result<(), Problem> {
        let model = self.model()?;
        Ok(tokio::task::spawn_blocking(move || model.engine.forget(owner.as_str(), &document)).await?)
    }

    pub fn timed_out(&self) -> Problem {
        Problem::new(
            Code::Timeout,
            format!("the request took longer than the limit of {} seconds", self.request_timeout.as_secs()),
        )
    }

    fn loaded(&self) -> Result<&(Arc<Model>, Queue), Problem> {
        self.loaded.get().ok_or_else(|| Problem::new(Code::ModelLoading, "the model is still loading"))
    }
}
