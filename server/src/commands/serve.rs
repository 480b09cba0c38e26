//! `ear-server serve`: start, run and stop.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::net::{TcpListener, TcpSocket, lookup_host};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::{loading, logging};
use crate::cli::ServeOptions;
use crate::http::{self, HttpSettings, Origins};
use crate::service::background::{indexing, job_worker, upkeep};
use crate::service::jobs::JobLimits;
use crate::service::shutdown::Shutdown;
use crate::service::wiring::{ServiceSettings, Services};
use crate::store::{Missing, Store};

const SECONDS_A_DAY: f64 = 86_400.0;
/// Time for the last errors to be sent, and for jobs to be put back, once the grace is over.
const FAREWELL: Duration = Duration::from_secs(2);
/// Connections that may wait to be accepted. Past tokio's 128, each would wait a second for its packet to be resent.
const BACKLOG: u32 = 4096;

pub fn run(options: ServeOptions) -> anyhow::Result<()> {
    logging::init(options.log_format);
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(serve(options));
    // A step of the model cannot be interrupted, and nobody is waiting for it any more.
    runtime.shutdown_background();
    result
}

async fn serve(options: ServeOptions) -> anyhow::Result<()> {
    let mut signals = ShutdownSignals::new()?;
    let listener = listen(&options.host, options.port)
        .await
        .with_context(|| format!("cannot listen on {} port {}", options.host, options.port))?;
    let store = Store::open(options.store.database_url.as_deref(), options.store.data_dir(), Missing::Create).await?;
    if store.keys().await?.iter().any(|key| key.is_suspended && key.revoked_at.is_none()) {
        tracing::warn!("this database was restored, so its keys are suspended; see `ear-server keys resume --help`");
    }
    let (shutdown, (service_settings, http_settings)) = (Shutdown::default(), settings(&options));
    let services = Arc::new(Services::new(&store, &service_settings, &shutdown)?);
    let address = listener.local_addr()?;
    if !address.ip().to_canonical().is_loopback() && !services.access.has_keys().await? {
        ensure!(
            options.access.allow_no_keys,
            "{} is beyond loopback, and no API key exists; run `ear-server keys create NAME` on the database {}, \
             or pass --allow-no-keys",
            options.host,
            store.name
        );
        tracing::warn!("no API key exists, so whoever reaches this port may read and delete everything");
    }

    // Health checks and the verifier work while the model downloads and loads.
    let Shutdown { closing, stopping, tasks } = shutdown;
    let mut serving = JoinSet::new();
    serving.spawn(http::serve(listener, http::router(services.clone(), http_settings), closing.clone()));
    tracing::info!(url = %format_args!("http://{address}"), database = &*store.name, "listening");

    let file_options = service_settings.file_options.clone();
    std::thread::spawn(move || {
        if let (Some(_), Err(cause)) = (&file_options.ocr_languages, ear_ingest::check_ocr(&file_options)) {
            tracing::warn!("scans cannot be read: {cause}");
        }
    });
    let (sender, loaded) = oneshot::channel();
    let model_options = options.model.clone();
    let kv_disk = Some((options.store.data_dir().join("kv"), u64::from(options.kv_disk) << 20));
    std::thread::spawn(move || _ = sender.send(loading::load(&model_options, kv_disk)));
    let upkeep = upkeep::run(
        services.deletions.clone(),
        services.indexer.clone(),
        Duration::from_secs(options.upkeep.upkeep_interval.into()),
        options.upkeep.retention_days.map(|days| Duration::from_secs_f64(days * SECONDS_A_DAY)),
    );
    tokio::select! {
        answerer = loaded => {
            services.start_answering(answerer.context("loading the model crashed; its files may be damaged")??);
            serving.spawn(job_worker::run(services.jobs.clone(), closing.clone()));
            tasks.spawn(indexing::run(services.indexer.clone(), closing.clone()));
            tokio::spawn(closing.clone().run_until_cancelled_owned(upkeep));
            tracing::info!(page = %format_args!("http://{address}/"), docs = %format_args!("http://{address}/docs"), "ready");
            signals.next().await;
        }
        () = signals.next() => {}
    }

    tracing::info!(grace_seconds = options.shutdown_grace, "shutting down");
    closing.cancel();
    let mut drain = std::pin::pin!(async { while serving.join_next().await.is_some() {} });
    let drained = tokio::select! {
        () = &mut drain => true,
        () = tokio::time::sleep(Duration::from_secs(options.shutdown_grace.into())) => false,
        () = signals.next() => false,
    };
    stopping.cancel();
    if !drained {
        _ = tokio::time::timeout(FAREWELL, drain).await;
    }
    tasks.close();
    _ = tokio::time::timeout(FAREWELL, tasks.wait()).await;
    _ = tokio::time::timeout(FAREWELL, store.close()).await;
    Ok(())
}

fn settings(options: &ServeOptions) -> (ServiceSettings, HttpSettings) {
    let ServeOptions { access, jobs, files, host, .. } = options;
    let max_text_bytes = options.max_text_bytes as usize;
    let request_timeout = Duration::from_secs(options.request_timeout.into());
    let services = ServiceSettings {
        max_text_bytes,
        max_queue: options.max_queue.into(),
        index_memory: (options.index_memory as usize) << 20,
        request_timeout,
        file_options: files.options(max_text_bytes),
        job_limits: JobLimits {
            max_jobs: jobs.max_jobs as usize,
            lease: Duration::from_secs(jobs.job_lease.into()),
            attempts: jobs.job_attempts,
        },
    };
    let origins = Origins::new(access.allowed_host.iter().chain([host]), access.cors_origin.clone());
    (services, HttpSettings { origins, max_text_bytes, request_timeout })
}

/// On the first of the host's addresses that will have it.
async fn listen(host: &str, port: u16) -> io::Result<TcpListener> {
    let bind = |address: SocketAddr| {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    let mut outcome = Err(io::Error::other("it has no address"));
    for address in lookup_host((host, port)).await? {
        outcome = outcome.or_else(|_| bind(address));
    }
    outcome
}

/// Ctrl-C and SIGTERM, caught from the moment this is made.
struct ShutdownSignals {
    streams: [Signal; 2],
}

impl ShutdownSignals {
    fn new() -> std::io::Result<Self> {
        Ok(Self { streams: [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?] })
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.streams;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
