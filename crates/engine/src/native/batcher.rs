//! The thread that owns the model. It runs the next steps of all waiting jobs as one batch.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use ear_core::TokenId;
use ear_model::{Backend, KvCache, LayerKv, ModelError, Segment, Transformer};
use rayon::ThreadPool;

use crate::EngineError;

/// How long a batch waits for a job that is still choosing its token.
const GATHERING: Duration = Duration::from_millis(5);

type Logits = Vec<Vec<f32>>;

struct Step<K> {
    tokens: Vec<TokenId>,
    kv: KvCache<K>,
    logits: usize,
    done: Sender<Result<(KvCache<K>, Logits), String>>,
}

pub struct Batcher<K> {
    steps: Sender<Step<K>>,
    seats: Arc<AtomicUsize>,
}

/// A job's seat in the batches, which wait a moment for it.
pub struct Seat<'a, K>(&'a Batcher<K>);

impl<K: LayerKv + 'static> Batcher<K> {
    /// The thread ends when this is dropped.
    pub fn start<B: Backend<Kv = K>>(model: Transformer<B>, pool: ThreadPool) -> Self {
        let ((steps, waiting), seats) = (channel(), Arc::new(AtomicUsize::new(0)));
        let taken = seats.clone();
        std::thread::spawn(move || {
            while let Some(batch) = gather(&waiting, &taken) {
                pool.install(|| run(&model, batch));
            }
        });
        Self { steps, seats }
    }

    pub fn seat(&self) -> Seat<'_, K> {
        self.seats.fetch_add(1, Ordering::Relaxed);
        Seat(self)
    }
}

impl<K> Seat<'_, K> {
    pub fn is_alone(&self) -> bool {
        self.0.seats.load(Ordering::Relaxed) == 1
    }

    /// Adds `tokens` to `kv`, and returns it with the logits after each of the last `logits` of them.
    pub fn step(&self, kv: KvCache<K>, tokens: &[TokenId], logits: usize) -> Result<(KvCache<K>, Logits), EngineError> {
        let (done, outcome) = channel();
        _ = self.0.steps.send(Step { tokens: tokens.to_vec(), kv, logits, done });
        outcome.recv().unwrap_or_else(|_| Err("its thread has stopped".into())).map_err(EngineError::Failed)
    }
}

impl<K> Drop for Seat<'_, K> {
    fn drop(&mut self) {
        self.0.seats.fetch_sub(1, Ordering::Relaxed);
    }
}

fn gather<K>(waiting: &Receiver<Step<K>>, seats: &AtomicUsize) -> Option<Vec<Step<K>>> {
    let mut batch = vec![waiting.recv().ok()?];
    let deadline = Instant::now() + GATHERING;
    while batch.len() < seats.load(Ordering::Relaxed)
        && let Ok(step) = waiting.recv_timeout(deadline.saturating_duration_since(Instant::now()))
    {
        batch.push(step);
    }
    Some(batch)
}

fn run<B: Backend>(model: &Transformer<B>, mut batch: Vec<Step<B::Kv>>) {
    let mut segments: Vec<_> =
        batch.iter_mut().map(|step| Segment { tokens: &step.tokens, kv: &mut step.kv, logits: step.logits }).collect();
    let mut forward = || Ok::<_, ModelError>(model.forward(&mut segments)?.to_vec2()?);
    let mut rows: Result<Logits, String> = match catch_unwind(AssertUnwindSafe(&mut forward)) {
        Ok(rows) => rows.map_err(|error| error.to_string()),
        Err(_) => Err("it crashed; the log says where".into()),
    };
    for Step { kv, logits, done, .. } in batch {
        _ = done.send(rows.as_mut().map(|rows| (kv, rows.drain(..logits).collect())).map_err(|cause| cause.clone()));
    }
}
