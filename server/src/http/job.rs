//! One accepted question: it waits its turn, runs, is stored, and ends in `done` or `error`.

use std::sync::Arc;
use std::time::Instant;

use ear_engine::Question;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tracing::Instrument;

use super::App;
use super::sweep::Sweep;
use crate::answering::{Listener, Prepared};
use crate::api::{Answer, StreamEvent};
use crate::owner::Owner;
use crate::problem::{Code, Problem};
use crate::queue::Place;
use crate::source::Source;

struct AnswerJob {
    app: Arc<App>,
    place: Place,
    prepared: Prepared,
    events: UnboundedSender<StreamEvent>,
}

/// The job stops when the receiver is dropped, which a hang-up does. `warnings` are the request's own.
pub async fn submit(
    app: Arc<App>,
    owner: Owner,
    question: Question,
    sources: Vec<Source>,
    warnings: Vec<String>,
    arrived: Instant,
) -> Result<UnboundedReceiver<StreamEvent>, Problem> {
    let (model, place) = (app.model()?, app.queue()?.join()?);
    let mut prepared = app.compute(move || Prepared::new(&model, owner, question, sources, arrived)).await?;
    prepared.warnings = warnings;
    let (sender, events) = unbounded_channel();
    tokio::spawn(AnswerJob { app, place, prepared, events: sender }.run().in_current_span());
    Ok(events)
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
    async fn run(self) {
        let (app, events) = (self.app.clone(), self.events.clone());
        let deadline = self.prepared.arrived + app.request_timeout;
        // It runs once both the engine's work and the storing are over, whichever ends last.
        let (owner, documents) = (self.prepared.owner.clone(), self.prepared.document_ids());
        let sweep = self.prepared.question.store.then(|| Arc::new(Sweep { app: app.clone(), owner, documents }));
        let outcome = tokio::select! {
            outcome = self.generate(sweep.clone()) => outcome,
            () = tokio::time::sleep_until(deadline.into()) => Err(app.timed_out()),
            () = app.stopping.cancelled() => Err(Problem::new(Code::ShuttingDown, "the server is shutting down")),
            () = events.closed() => return tracing::info!("the client hung up; its work is stopped"),
        };
        _ = events.send(match outcome {
            Ok((answer, prepared)) => StreamEvent::Done(Box::new(keep(&app, answer, prepared).await)),
            Err(problem) => StreamEvent::Error(problem),
        });
    }

    /// Dropping this future frees the place at once, and stops the engine after its current step.
    async fn generate(mut self, sweep: Option<Arc<Sweep>>) -> Result<(Answer, Prepared), Problem> {
        let model = self.app.model()?;
        let queued = Instant::now();
        let turn = self.place.turn().await;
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
async fn keep(app: &App, mut answer: Answer, prepared: Prepared) -> Answer {
    app.metrics.record_answer(&answer);
    tracing::info!(
        answer_id = answer.id,
        status = answer.status.name(),
        quotes = answer.evidence.len(),
        prompt_tokens = answer.usage.prompt_tokens,
        completion_tokens = answer.usage.completion_tokens,
        ms = answer.timings.total_ms,
        "answered"
    );
    if prepared.question.store
        && let Err(error) = app.store.add_answer(&prepared.owner, &answer, &prepared.sources).await
    {
        let cause = if error.as_database_error().is_some_and(|error| error.is_foreign_key_violation()) {
            "one of its documents was deleted meanwhile".to_owned()
        } else {
            let problem = Problem::from(error);
            problem.log();
            problem.detail
        };
        answer.warnings.push(format!("This answer and its inline documents were not stored: {cause}."));
    }
    answer
}
