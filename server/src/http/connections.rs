//! Accepts connections, and sees to it that idle ones keep nobody out.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// For a request's headers, from the connection's start or from its last response.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
/// A connection that has to make way gets this long to send its first request.
const FIRST_REQUEST: Duration = Duration::from_millis(250);
/// With no place free, one more connection is asked to close after each such wait.
const EVICTION_PAUSE: Duration = Duration::from_millis(10);
const MOST_CONNECTIONS: u64 = 16_384;

/// The open connections that have not been asked to close, the oldest first.
#[derive(Clone, Default)]
struct OpenConnections(Arc<Mutex<BTreeMap<u64, CancellationToken>>>);

/// Returns once `closing` is cancelled and the requests under way have ended.
pub async fn serve(mut listener: TcpListener, router: Router, closing: CancellationToken) {
    // Half of the open files are left to the database, the parsers and the KV.
    let files = rlimit::increase_nofile_limit(2 * MOST_CONNECTIONS).unwrap_or(2 * MOST_CONNECTIONS);
    let places = Arc::new(Semaphore::new((files / 2).min(MOST_CONNECTIONS) as usize));
    let (open, tasks) = (OpenConnections::default(), TaskTracker::new());
    let accepting = async {
        for number in 0_u64.. {
            let (stream, _) = Listener::accept(&mut listener).await;
            let place = open.make_way(&places).await;
            let (open, router, evicted) = (open.clone(), router.clone(), closing.child_token());
            open.lock().insert(number, evicted.clone());
            tasks.spawn(async move {
                serve_connection(stream, router, evicted).await;
                open.lock().remove(&number);
                drop(place);
            });
        }
    };
    closing.run_until_cancelled(accepting).await;
    drop(listener);
    tasks.close();
    tasks.wait().await;
}

impl OpenConnections {
    async fn make_way(&self, places: &Arc<Semaphore>) -> OwnedSemaphorePermit {
        loop {
            if places.available_permits() == 0
                && let Some((_, oldest)) = self.lock().pop_first()
            {
                oldest.cancel();
            }
            if let Ok(Ok(place)) = timeout(EVICTION_PAUSE, places.clone().acquire_owned()).await {
                return place;
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<u64, CancellationToken>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Once `evicted`, it ends as soon as no request is under way.
async fn serve_connection(stream: TcpStream, router: Router, evicted: CancellationToken) {
    _ = stream.set_nodelay(true);
    let (opened, has_asked, router) = (Instant::now(), AtomicBool::new(false), TowerToHyperService::new(router));
    let service = service_fn(|request| {
        has_asked.store(true, Ordering::SeqCst);
        router.call(request)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    let made_way = async {
        evicted.cancelled().await;
        sleep_until(opened + FIRST_REQUEST).await;
    };
    tokio::select! {
        _ = &mut connection => return,
        () = made_way => {}
    }
    if has_asked.load(Ordering::SeqCst) {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}
