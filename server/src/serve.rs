//! `ear-server serve`: start, run and stop.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::cli::ServeOptions;
use crate::http::{self, App};
use crate::store::Store;
use crate::{logging, model};

/// Time for the last errors to be sent once the grace is over.
const FAREWELL: Duration = Duration::from_secs(2);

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
    let listener = TcpListener::bind((options.host.as_str(), options.port))
        .await
        .with_context(|| format!("cannot listen on {} port {}", options.host, options.port))?;
    let store = Store::open(options.database_url.as_deref(), &options.data_dir).await?;
    let app = Arc::new(App::new(store, &options)?);

    // Health checks and the verifier work while the model downloads and loads.
    let address = listener.local_addr()?;
    let closing = CancellationToken::new();
    let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
    let server =
        axum::serve(listener, http::router(app.clone())).with_graceful_shutdown(closing.clone().cancelled_owned());
    let mut server = tokio::spawn(server.into_future());
    tracing::info!(url = %format_args!("http://{address}"), "listening");

    let (loaded, loading) = oneshot::channel();
    let model_options = options.model.clone();
    let kv_disk = Some((options.data_dir.join("kv"), u64::from(options.kv_disk) << 20));
    std::thread::spawn(move || _ = loaded.send(model::load(&model_options, kv_disk)));
    tokio::select! {
        model = loading => {
            app.set_model(model.context("loading the model crashed; its files may be damaged")??);
            tracing::info!(page = %format_args!("http://{address}/"), docs = %format_args!("http://{address}/docs"), "ready");
            signals.next().await;
        }
        () = signals.next() => {}
    }

    tracing::info!(grace_seconds = options.shutdown_grace, "shutting down");
    closing.cancel();
    let drained = tokio::select! {
        _ = &mut server => true,
        () = tokio::time::sleep(Duration::from_secs(options.shutdown_grace.into())) => false,
        () = signals.next() => false,
    };
    app.stopping.cancel();
    if !drained {
        _ = tokio::time::timeout(FAREWELL, server).await;
    }
    app.tasks.close();
    _ = tokio::time::timeout(FAREWELL, app.tasks.wait()).await;
    _ = tokio::time::timeout(FAREWELL, app.store.close()).await;
    Ok(())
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
