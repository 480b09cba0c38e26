//! Questions whose callers wait: each takes its turn, runs, is stored, and ends in `Done` or `Error`. Also the history.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ear_pipeline::Question;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{OwnedMutexGuard, watch};
use tracing::Instrument;

use super::answering::{AnswerEvent, Listener, Prepared, without_documents};
use super::disk_space::DiskSpace;
use super::in_flight_keys::InFlightKeys;
use super::metrics::Metrics;
use super::model_slot::ModelSlot;
use super::planning::Planning;
use super::queue::QueueTicket;
use super::selection::RequestedDocument;
use super::shutdown::Shutdown;
use super::sweep::{Sweep, Sweeper};
use crate::error::ApiError;
use crate::owner::{Caller, Owner};
use crate::store::records::AnswerRecord;
use crate::store::{Listing, PageRequest, Store};

pub struct Answers {
    pub(super) store: Store,
    pub(super) model: ModelSlot,
    pub(super) disk: DiskSpace,
    pub(super) planning: Planning,
    pub(super) sweeper: Sweeper,
    pub(super) in_flight: InFlightKeys,
    pub(super) job_doubts: watch::Sender<()>,
    pub(super) metrics: Arc<Metrics>,
    pub(super) shutdown: Shutdown,
    /// From a question's arrival.
    pub(super) timeout: Duration,
}

pub struct Submission {
    pub question: Question,
    pub documents: Vec<RequestedDocument>,
    /// About the request itself.
    pub warnings: Vec<String>,
    pub arrived: Instant,
}

struct AnswerTask {
    answers: Arc<Answers>,
    caller: Caller,
    ticket: QueueTicket,
    prepared: Prepared,
    events: UnboundedSender<AnswerEvent>,
}

impl Answers {
    /// The work stops when the receiver is dropped, which a hang-up does.
    pub async fn submit(
        self: Arc<Self>,
        caller: Caller,
        submission: Submission,
    ) -> Result<UnboundedReceiver<AnswerEvent>, ApiError> {
        let Submission { mut question, documents, mut warnings, arrived } = submission;
        let (sender, events) = unbounded_channel();
        if documents.is_empty() && question.previous.is_none() {
            let answer = without_documents(&*self.model.answerer()?, question.text, warnings);
            AnswerEvent::all_of(answer).into_iter().for_each(|event| _ = sender.send(event));
            return Ok(events);
        }
        if !question.store && question.samples > 1 && self.model.answerer()?.has_remote_judge() {
            question.samples = 1;
            warnings.push("`samples` had no effect: with `store: false`, nothing is sent to a remote judge.".into());
        }
        // A retry's answer needs no place in the queue, but its wait for an earlier try does.
        if self.replay(&caller, &sender).await? {
            return Ok(events);
        }
        let ticket = self.model.queue()?.join(&caller)?;
        let only_try = self.in_flight.begin(&caller).await;
        if self.replay(&caller, &sender).await? {
            return Ok(events);
        }
        let prepared = self.planning.prepare(&caller.owner, question, documents, arrived).await?;
        if prepared.plan.question.store {
            self.store.check_room(&caller, &prepared.inline_rows(&self.model.index_kind()?)).await?;
        }
        let mut task = AnswerTask { answers: self, caller, ticket, prepared, events: sender };
        task.prepared.warnings.extend(warnings);
        tokio::spawn(task.run(only_try).in_current_span());
        Ok(events)
    }

    pub async fn list(&self, owner: &Owner, page: PageRequest) -> Result<Listing<AnswerRecord>, ApiError> {
        Ok(self.store.answers(owner, page).await?)
    }

    pub async fn get(&self, owner: &Owner, id: &str) -> Result<AnswerRecord, ApiError> {
        self.store.answer(owner, id).await?.ok_or_else(|| ApiError::not_found("answer", id))
    }

    /// Stops a background answer, and returns it as it stands.
    pub async fn cancel(&self, owner: &Owner, id: &str) -> Result<AnswerRecord, ApiError> {
        self.store.cancel_job(owner, id).await?;
        self.job_doubts.send_replace(());
        self.get(owner, id).await
    }

    /// Returns whether an earlier try of this request has been answered.
    async fn replay(&self, caller: &Caller, to: &UnboundedSender<AnswerEvent>) -> Result<bool, ApiError> {
        let Some(earlier) = self.store.earlier_answer(caller).await? else { return Ok(false) };
        AnswerEvent::all_of(earlier).into_iter().for_each(|event| _ = to.send(event));
        Ok(true)
    }

    /// A reply that cannot be stored is still sent, with a warning.
    async fn keep(&self, caller: &Caller, mut answer: AnswerRecord, prepared: Prepared) -> AnswerRecord {
        self.metrics.record_answer(&answer);
        if !prepared.plan.question.store {
            return answer;
        }
        let add = async {
            let kind = self.model.index_kind()?;
            let inline = prepared.inline_rows(&kind);
            self.disk.write(|| self.store.add_answer(caller, &answer, &inline)).await
        };
        match add.await {
            Ok(earlier) => {
                self.planning.indexes.queued.notify_one();
                earlier.unwrap_or(answer)
            }
            Err(error) => {
                error.log();
                answer.warnings.push(format!("This answer and its inline documents were not stored: {error}."));
                answer
            }
        }
    }
}

impl Listener for UnboundedSender<AnswerEvent> {
    fn is_gone(&self) -> bool {
        self.is_closed()
    }

    fn notify(&mut self, event: AnswerEvent) {
        _ = self.send(event);
    }
}

impl AnswerTask {
    async fn run(self, _only_try: Option<OwnedMutexGuard<()>>) {
        let (answers, caller, events) = (self.answers.clone(), self.caller.clone(), self.events.clone());
        let deadline = self.prepared.arrived + answers.timeout;
        // It runs once both the engine's work and the storing are over, whichever ends last.
        let sweep = || Arc::new(answers.sweeper.after_reading(caller.owner.clone(), self.prepared.document_ids()));
        let sweep = self.prepared.plan.question.store.then(sweep);
        let outcome = tokio::select! {
            outcome = self.generate(sweep.clone()) => outcome,
            () = tokio::time::sleep_until(deadline.into()) => Err(ApiError::timed_out(answers.timeout)),
            () = answers.shutdown.stopping.cancelled() => Err(ApiError::shutting_down()),
            () = events.closed() => return tracing::info!("the client hung up; its work is stopped"),
        };
        _ = events.send(match outcome {
            Ok((answer, prepared)) => AnswerEvent::Done(Box::new(answers.keep(&caller, answer, prepared).await)),
            Err(error) => AnswerEvent::Error(error),
        });
    }

    /// Dropping this future frees the place at once, and stops the engine after its current step.
    async fn generate(mut self, sweep: Option<Arc<Sweep>>) -> Result<(AnswerRecord, Prepared), ApiError> {
        let Answers { model, planning, metrics, shutdown, .. } = &*self.answers;
        let (answerer, queued) = (model.answerer()?, Instant::now());
        let held = (model.queue()?.wait(&self.caller, &mut self.ticket).await, sweep, planning.while_writing());
        metrics.queue_wait.observe(queued.elapsed().as_secs_f64());

        let (mut listener, mut events) = unbounded_channel();
        let prepared = self.prepared;
        let work = shutdown.tasks.spawn_blocking(move || {
            let _held = held;
            prepared.run(&answerer, &mut listener).map(|answer| (answer, prepared))
        });
        while let Some(event) = events.recv().await {
            self.events.notify(event);
        }
        work.await?
    }
}
