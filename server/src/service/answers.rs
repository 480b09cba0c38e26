//! One accepted question: it waits its turn, runs, is stored, and ends in `done` or `error`.

use std::sync::Arc;
use std::time::Instant;

use ear_engine::Question;
use tokio::sync::OwnedMutexGuard;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tracing::Instrument;

use super::App;
use super::sweep::Sweep;
use crate::answering::{Listener, Prepared};
use crate::api::{Answer, StreamEvent};
use crate::owner::Caller;
use crate::problem::{Code, Problem};
use crate::queue::Place;
use crate::source::Source;

struct AnswerJob {
    app: Arc<App>,
    caller: Caller,
    place: Place,
    prepared: Prepared,
    events: UnboundedSender<StreamEvent>,
}

/// The job stops when the receiver is dropped, which a hang-up does. `warnings` are the request's own.
pub async fn submit(
    app: Arc<App>,
    caller: Caller,
    question: Question,
    sources: Vec<Source>,
    warnings: Vec<String>,
    arrived: Instant,
) -> Result<UnboundedReceiver<StreamEvent>, Problem> {
    let (sender, events) = unbounded_channel();
    // A retry's answer needs no place in the queue, but its wait for an earlier try does.
    if replay(&app, &caller, &sender).await? {
        return Ok(events);
    }
    let (model, place) = (app.model()?, app.queue()?.join(&caller)?);
    let only_try = app.tries.begin(&caller).await;
    if replay(&app, &caller, &sender).await? {
        return Ok(events);
    }
    let owner = caller.owner.clone();
    let mut prepared = app.compute(move || Prepared::new(&model, owner, question, sources, arrived)).await?;
    if prepared.question.store {
        app.store.check_room(&caller, &prepared.sources).await?;
    }
    prepared.warnings = warnings;
    tokio::spawn(AnswerJob { app, caller, place, prepared, events: sender }.run(only_try).in_current_span());
    Ok(events)
}

/// Returns whether an earlier try of this request has been answered.
async fn replay(app: &App, caller: &Caller, to: &UnboundedSender<StreamEvent>) -> Result<bool, Problem> {
    let earlier = app.store.earlier_answer(caller).await?;
    Ok(earlier.map(|answer| answer.into_events().into_iter().try_for_each(|event| to.send(event).ok())).is_some())
}

impl Listener for UnboundedSender<StreamEvent> {
    fn is_gone(&self) -> bool {
        self.is_closed()
    }

    fn notify(&mut self, event: StreamEvent) {
        _ = self.send(event);
    }
}

impl AnswerJob {
    async fn run(self, _only_try: Option<OwnedMutexGuard<()>>) {
        let (app, caller, events) = (self.app.clone(), self.caller.clone(), self.events.clone());
        let deadline = self.prepared.arrived + app.request_timeout;
        // It runs once both the engine's work and the storing are over, whichever ends last.
        let (owner, documents) = (self.prepared.owner.clone(), self.prepared.document_ids());
        let sweep = self.prepared.question.store.then(|| Arc::new(Sweep::new(app.clone(), owner, documents)));
        let outcome = tokio::select! {
            outcome = self.generate(sweep.clone()) => outcome,
            () = tokio::time::sleep_until(deadline.into()) => Err(app.timed_out()),
            () = app.stopping.cancelled() => Err(Problem::new(Code::ShuttingDown, "the server is shutting down")),
            () = events.closed() => return tracing::info!("the client hung up; its work is stopped"),
        };
        _ = events.send(match outcome {
            Ok((answer, prepared)) => StreamEvent::Done(Box::new(keep(&app, &caller, answer, prepared).await)),
            Err(problem) => StreamEvent::Error(problem),
        });
    }

    /// Dropping this future frees the place at once, and stops the engine after its current step.
    async fn generate(mut self, sweep: Option<Arc<Sweep>>) -> Result<(Answer, Prepared), Problem> {
        let model = self.app.model()?;
        let queued = Instant::now();
        let turn = self.app.queue()?.turn(&self.caller, &mut self.place).await;
        self.app.metrics.queue_wait.observe(queued.elapsed().as_secs_f64());

        let (mut listener, mut events) = unbounded_channel();
        let prepared = self.prepared;
        let work = self.app.tasks.spawn_blocking(move || {
            let _held = (turn, sweep);
            prepared.run(&model, &mut listener).map(|answer| (answer, prepared))
        });
        while let Some(event) = events.recv().await {
            self.events.notify(event);
        }
        work.await?
    }
}

/// A reply that cannot be stored is still sent, with a warning.
async fn keep(app: &App, caller: &Caller, mut answer: Answer, prepared: Prepared) -> Answer {
    record(app, &answer);
    if !prepared.question.store {
        return answer;
    }
    match app.store.add_answer(caller, &answer, &prepared.sources).await {
        Ok(earlier) => earlier.unwrap_or(answer),
        Err(problem) => {
            problem.log();
            answer.warnings.push(format!("This answer and its inline documents were not stored: {problem}."));
            answer
        }
    }
}

pub fn record(app: &App, answer: &Answer) {
    app.metrics.record_answer(answer);
    tracing::info!(
        answer_id = answer.id,
        status = answer.status.name(),
        quotes = answer.evidence.len(),
        prompt_tokens = answer.usage.prompt_tokens,
        completion_tokens = answer.usage.completion_tokens,
        ms = answer.timings.total_ms,
        "answered"
    );
}
