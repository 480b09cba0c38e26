//! `ear-server serve`: start, run and stop.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use axum::serve::ListenerExt;
use tokio::net::{TcpListener, TcpSocket, lookup_host};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::cli::ServeOptions;
use crate::http::{self, App};
use crate::store::Store;
use crate::{background, logging, model, upkeep};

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
    let mut signals = Signals::new()?;
    let listener = listen(&options.host, options.port)
        .await
        .with_context(|| format!("cannot listen on {} port {}", options.host, options.port))?;
    let store = Store::open(&options.store).await?;
    let app = Arc::new(App::new(store, &options)?);
    let address = listener.local_addr()?;
    if !address.ip().to_canonical().is_loopback() && !app.access.has_keys(&app.store).await? {
        ensure!(
            options.access.allow_no_keys,
            "{} is beyond loopback, and no API key exists; run `ear-server keys create NAME` on the same database, \
             or pass --allow-no-keys",
            options.host
        );
        tracing::warn!("no API key exists, so whoever reaches this port may read and delete everything");
    }

    // Health checks and the verifier work while the model downloads and loads.
    let closing = CancellationToken::new();
    let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
    let server =
        axum::serve(listener, http::router(app.clone())).with_graceful_shutdown(closing.clone().cancelled_owned());
    let mut serving = JoinSet::new();
    serving.spawn(async move { _ = server.await });
    tracing::info!(url = %format_args!("http://{address}"), "listening");

    let (loaded, loading) = oneshot::channel();
    let model_options = options.model.clone();
    let kv_disk = Some((options.store.data_dir.join("kv"), u64::from(options.kv_disk) << 20));
    std::thread::spawn(move || _ = loaded.send(model::load(&model_options, kv_disk)));
    tokio::select! {
        model = loading => {
            app.set_model(model.context("loading the model crashed; its files may be damaged")??);
            serving.spawn(background::work(app.clone(), closing.clone()));
            tokio::spawn(closing.clone().run_until_cancelled_owned(upkeep::run(app.clone(), options.upkeep.clone())));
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
    app.stopping.cancel();
    if !drained {
        _ = tokio::time::timeout(FAREWELL, drain).await;
    }
    app.tasks.close();
    _ = tokio::time::timeout(FAREWELL, app.tasks.wait()).await;
    _ = tokio::time::timeout(FAREWELL, app.store.close()).await;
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

/// Ctrl-C and SIGTERM, caught from the moment this is made.
struct Signals {
    streams: [Signal; 2],
}

impl Signals {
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
