//! The thread that owns the model. It runs the next steps of all waiting generations as one batch.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use ear_core::TokenId;
use ear_model::{Backend, KvCache, LayerKv, ModelError, Segment, Transformer};
use rayon::ThreadPool;

use super::seats::{Seat, Seats};
use crate::{EngineError, surviving_panics};

/// How long a batch waits for a generation that is still choosing its token. One that is left behind costs a whole
/// further step, so after a long step the wait is a part of that.
const GATHERING: Duration = Duration::from_millis(5);
const WAITS_A_STEP: u32 = 16;

type Logits = Vec<Vec<f32>>;

struct ForwardRequest<K> {
    tokens: Vec<TokenId>,
    kv: KvCache<K>,
    logits: usize,
    done: Sender<Result<(KvCache<K>, Logits), EngineError>>,
}

pub struct Batcher<K> {
    steps: Sender<ForwardRequest<K>>,
    seats: Arc<Seats>,
}

/// A generation's seat in the batches, which wait a moment for it.
pub struct BatchSlot<'a, K> {
    steps: &'a Sender<ForwardRequest<K>>,
    pub seat: Seat<'a>,
}

impl<K: LayerKv + 'static> Batcher<K> {
    /// The thread ends when this is dropped.
    pub fn start<B: Backend<Kv = K>>(model: Arc<Transformer<B>>, pool: Arc<ThreadPool>) -> Self {
        let ((steps, waiting), seats) = (channel(), Arc::new(Seats::default()));
        let taken = seats.clone();
        std::thread::spawn(move || {
            let mut wait = GATHERING;
            while let Some(batch) = gather(&waiting, &taken, wait) {
                let started = Instant::now();
                _ = surviving_panics(|| {
                    pool.install(|| run(&model, batch));
                    Ok(())
                });
                wait = GATHERING.max(started.elapsed() / WAITS_A_STEP);
            }
        });
        Self { steps, seats }
    }

    pub fn slot(&self, is_live: bool) -> BatchSlot<'_, K> {
        BatchSlot { steps: &self.steps, seat: self.seats.take(is_live) }
    }
}

impl<K> BatchSlot<'_, K> {
    /// Adds `tokens` to `kv`, and returns it with the logits after each of the last `logits` of them.
    pub fn step(&self, kv: KvCache<K>, tokens: &[TokenId], logits: usize) -> Result<(KvCache<K>, Logits), EngineError> {
        let (done, outcome) = channel();
        _ = self.steps.send(ForwardRequest { tokens: tokens.to_vec(), kv, logits, done });
        outcome.recv().unwrap_or_else(|_| Err(EngineError::Failed("its step was lost; the log says why".into())))
    }
}

fn gather<K: LayerKv>(
    waiting: &Receiver<ForwardRequest<K>>,
    seats: &Seats,
    wait: Duration,
) -> Option<Vec<ForwardRequest<K>>> {
    let mut batch = vec![waiting.recv().ok()?];
    let deadline = Instant::now() + wait;
    while batch.len() < seats.taken()
        && let Ok(step) = waiting.recv_timeout(deadline.saturating_duration_since(Instant::now()))
    {
        batch.push(step);
    }
    // Questions on one document then stand together, which lets a GPU read it once for them all.
    batch.sort_by_key(|step| step.kv.tokens());
    Some(batch)
}

/// If a batch fails, each of its steps is run alone, so that only the one at fault is lost.
fn run<B: Backend>(model: &Transformer<B>, mut batch: Vec<ForwardRequest<B::Kv>>) {
    // A recurrent state cannot be truncated, so it is copied.
    let start = |step: &ForwardRequest<B::Kv>| {
        (step.kv.tokens(), (batch.len() > 1 && step.kv.state_bytes() > 0).then(|| step.kv.clone()))
    };
    let starts: Vec<_> = batch.iter().map(start).collect();
    match surviving_panics(|| forward(model, &mut batch)) {
        Ok(all) => batch.into_iter().zip(all).for_each(|(step, logits)| _ = step.done.send(Ok((step.kv, logits)))),
        Err(error) if batch.len() == 1 => _ = batch[0].done.send(Err(error)),
        Err(_) => {
            for (mut step, (length, copy)) in batch.into_iter().zip(starts) {
                step.kv = copy.unwrap_or(step.kv);
                match surviving_panics(|| Ok(step.kv.truncate(length).map_err(ModelError::from)?)) {
                    Ok(()) => run(model, vec![step]),
                    Err(error) => _ = step.done.send(Err(error)),
                }
            }
        }
    }
}

fn forward<B: Backend>(
    model: &Transformer<B>,
    batch: &mut [ForwardRequest<B::Kv>],
) -> Result<Vec<Logits>, EngineError> {
    let mut segments: Vec<_> =
        batch.iter_mut().map(|step| Segment { tokens: &step.tokens, kv: &mut step.kv, logits: step.logits }).collect();
    let mut rows: Logits = model.forward(&mut segments).and_then(|rows| rows.to_vec2()).map_err(ModelError::from)?;
    Ok(batch.iter().map(|step| rows.drain(..step.logits).collect()).collect())
}
