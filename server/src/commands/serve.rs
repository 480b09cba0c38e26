//! `ear-server serve`: start, run and stop.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::net::{TcpListener, TcpSocket, lookup_host};
use tokio::task::JoinSet;

use super::instance::{FAREWELL, Instance, ShutdownSignals, block_on};
use super::logging;
use crate::cli::ServeOptions;
use crate::http::{self, HttpSettings, Origins};
use crate::service::background::{job_worker, upkeep};
use crate::service::shutdown::Shutdown;

const SECONDS_A_DAY: f64 = 86_400.0;
/// Connections that may wait to be accepted. Past tokio's 128, each would wait a second for its packet to be resent.
const BACKLOG: u32 = 4096;

pub fn run(options: ServeOptions) -> anyhow::Result<()> {
    logging::init(options.log_format);
    block_on(serve(options))
}

async fn serve(options: ServeOptions) -> anyhow::Result<()> {
    let mut signals = ShutdownSignals::new()?;
    let listener = listen(&options.host, options.port)
        .await
        .with_context(|| format!("cannot listen on {} port {}", options.host, options.port))?;
    let instance = Instance::open(&options.service).await?;
    let Instance { services, settings, shutdown: Shutdown { closing, stopping, .. }, store, .. } = &instance;
    if store.keys().await?.iter().any(|key| key.is_suspended && key.revoked_at.is_none()) {
        tracing::warn!("this database was restored, so its keys are suspended; see `ear-server keys resume --help`");
    }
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
    let http_settings = HttpSettings {
        origins: Origins::new(
            options.access.allowed_host.iter().chain([&options.host]),
            options.access.cors_origin.clone(),
        ),
        max_text_bytes: settings.max_text_bytes,
        request_timeout: settings.request_timeout,
    };
    let mut serving = JoinSet::new();
    serving.spawn(http::serve(listener, http::router(services.clone(), http_settings), closing.clone()));
    tracing::info!(url = %format_args!("http://{address}"), database = &*store.name, "listening");

    let file_options = settings.file_options.clone();
    std::thread::spawn(move || {
        if let (Some(_), Err(cause)) = (&file_options.ocr_languages, ear_ingest::check_ocr(&file_options)) {
            tracing::warn!("scans cannot be read: {cause}");
        }
    });
    let kv_disk = Some((options.service.store.data_dir().join("kv"), u64::from(options.kv_disk) << 20));
    let upkeep = upkeep::run(
        services.deletions.clone(),
        services.indexer.clone(),
        Duration::from_secs(options.upkeep.upkeep_interval.into()),
        options.upkeep.retention_days.map(|days| Duration::from_secs_f64(days * SECONDS_A_DAY)),
    );
    tokio::select! {
        started = instance.start(kv_disk) => {
            started?;
            serving.spawn(job_worker::run(services.batches.clone(), None, closing.clone()));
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
    instance.close().await;
    Ok(())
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
