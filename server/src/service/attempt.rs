//! One attempt at a job: it takes up the last resume point, stores each new one, and keeps its lease alive.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ear_pipeline::ResumePoint;
use tokio::sync::watch;

use super::answering::{AnswerEvent, Listener, stage_of};
use super::job_record::question_of;
use super::jobs::Jobs;
use crate::error::{ApiError, Code};
use crate::store::records::{AnswerRecord, FailureRecord};
use crate::store::{AttemptOutcome, Lease};

/// Before a job is tried again after its engine failed, and before the database is.
const PAUSE: Duration = Duration::from_secs(1);
/// Before a job is tried again whose engine or database is away.
const LONG_PAUSE: Duration = Duration::from_secs(5);

/// A resume point's text, and the reply as it stood there.
type SavedProgress = Option<Arc<(String, AnswerRecord)>>;

pub async fn run(jobs: Arc<Jobs>, mut lease: Lease) {
    if lease.is_taken_over {
        jobs.metrics.jobs_taken_over.inc();
        tracing::warn!(crashes = lease.crashes, "a job whose lease ran out is taken over");
    }
    if lease.is_taken_over && lease.crashes >= jobs.limits.attempts {
        let detail = format!(
            "the server that worked on this answer died {} times in a row with no progress; \
             it may have run out of memory, and its log may say more",
            lease.crashes
        );
        return end(&jobs, &lease, AttemptOutcome::Failed(FailureRecord { code: Code::WorkerCrashed, detail })).await;
    }

    let (sender, mut progress) = watch::channel(None);
    let result = tokio::select! {
        result = answer(&jobs, &lease, sender) => result,
        () = hold(&jobs, &lease, &mut progress) => return log_lost(),
        () = jobs.shutdown.stopping.cancelled() => Err(ApiError::shutting_down()),
    };
    // Dropping the receiver stops the engine.
    let last = progress.borrow().clone();
    drop(progress);
    let outcome = match result {
        Ok(answer) => AttemptOutcome::Finished(Box::new(answer)),
        Err(error) => {
            if last.is_some() && renew(&jobs, &lease, &last).await.is_ok() {
                lease.crashes = 0;
            }
            outcome_of(error, lease.crashes + 1, jobs.limits.attempts)
        }
    };
    end(&jobs, &lease, outcome).await;
}

/// What is not the job's fault costs it no attempt, and what would only happen again gets none.
fn outcome_of(error: ApiError, attempt: u32, attempts: u32) -> AttemptOutcome {
    error.log();
    let ApiError { code, detail, .. } = error;
    match code {
        Code::ShuttingDown => AttemptOutcome::Released { pause: Duration::ZERO, crashed: false },
        Code::DatabaseUnavailable | Code::DiskFull | Code::EngineUnavailable => {
            AttemptOutcome::Released { pause: LONG_PAUSE, crashed: false }
        }
        Code::EngineFailed | Code::Internal if attempt < attempts => {
            AttemptOutcome::Released { pause: PAUSE, crashed: true }
        }
        Code::EngineFailed | Code::Internal => AttemptOutcome::Failed(FailureRecord {
            code,
            detail: format!("{attempt} attempts in a row failed; in the last, {detail}"),
        }),
        _ => AttemptOutcome::Failed(FailureRecord { code, detail }),
    }
}

async fn answer(jobs: &Jobs, lease: &Lease, progress: watch::Sender<SavedProgress>) -> Result<AnswerRecord, ApiError> {
    let waited = (chrono::Utc::now().timestamp_millis() - lease.created_at).max(0) as u64;
    let mut request = lease.request()?;
    let (shortlist, (question, documents)) = (request.shortlist.take(), question_of(request));
    let accepted = jobs.store.answer(&lease.owner, &lease.id).await?;
    let AnswerRecord { id, created_at, .. } = accepted.ok_or_else(|| ApiError::not_found("answer", &lease.id))?;
    let mut prepared =
        jobs.planning.prepare(&lease.owner, question, documents, Instant::now()).await?.shortlisted(shortlist);

    let (answerer, point) = (jobs.model.answerer()?, lease.resume_point.clone());
    let resume = move || {
        let resumes =
            |text: &String| ResumePoint::from_text(text).is_some_and(|last| prepared.resume(&answerer, &last));
        let stored = point.as_ref().map(resumes);
        if stored == Some(false) {
            let warning = "This answer was begun again: the model, its settings or the passages found had changed.";
            prepared.warnings.push(warning.into());
        }
        let so_far = AnswerRecord { id, created_at, ..prepared.outline(&answerer) };
        let recorder = Recorder { so_far, last: point.filter(|_| stored == Some(true)), progress };
        Ok((prepared, recorder, answerer))
    };
    let (prepared, mut recorder, answerer) = jobs.planning.compute.run(resume).await?;

    let permit = jobs.model.queue()?.permits.take(&lease.owner).await;
    let sweep = jobs.sweeper.after_reading(lease.owner.clone(), prepared.document_ids());
    let held = (permit, sweep, jobs.planning.while_writing());
    let write = move || {
        let _held = held;
        let written = prepared.run(&answerer, &mut recorder)?;
        Ok::<_, ApiError>(AnswerRecord { id: recorder.so_far.id, created_at: recorder.so_far.created_at, ..written })
    };
    let mut answer = jobs.shutdown.tasks.spawn_blocking(write).await??;
    answer.timings.queue_ms += waited;
    answer.timings.total_ms += waited;
    Ok(answer)
}

/// Returns when the job is no longer this attempt's. While the database is away, the work goes on.
async fn hold(jobs: &Jobs, lease: &Lease, progress: &mut watch::Receiver<SavedProgress>) {
    let (mut doubts, mut unsaved) = (jobs.doubts.subscribe(), None);
    loop {
        tokio::select! {
            Ok(()) = progress.changed() => unsaved = progress.borrow_and_update().clone(),
            _ = doubts.changed() => {}
            () = tokio::time::sleep(jobs.limits.lease / 3) => {}
        }
        match renew(jobs, lease, &unsaved).await {
            Ok(true) => unsaved = None,
            Ok(false) => return,
            Err(error) => tracing::warn!(detail = error.detail, "a job's lease cannot be renewed"),
        }
    }
}

async fn renew(jobs: &Jobs, lease: &Lease, progress: &SavedProgress) -> Result<bool, ApiError> {
    let progress = progress.as_deref().map(|(point, so_far)| (point.as_str(), so_far));
    jobs.disk.write(|| jobs.store.renew_job(lease, jobs.limits.lease, progress)).await
}

/// Tries for as long as the server runs, so that an outage costs no finished work.
async fn end(jobs: &Jobs, lease: &Lease, outcome: AttemptOutcome) {
    let was_held = loop {
        match jobs.disk.write(|| jobs.store.end_job(lease, &outcome)).await {
            Ok(was_held) => break was_held,
            Err(error) => tracing::warn!(detail = error.detail, "a job's end cannot be stored"),
        }
        if jobs.shutdown.stopping.run_until_cancelled(tokio::time::sleep(PAUSE)).await.is_none() {
            return;
        }
    };
    match outcome {
        _ if !was_held => log_lost(),
        AttemptOutcome::Finished(answer) => jobs.metrics.record_answer(&answer),
        AttemptOutcome::Failed(FailureRecord { code, .. }) => {
            jobs.metrics.jobs_failed.inc();
            tracing::error!(?code, "a job failed");
        }
        AttemptOutcome::Released { .. } => tracing::info!("a job was put back"),
    }
}

fn log_lost() {
    tracing::info!("a job was cancelled, or is another's now");
}

struct Recorder {
    so_far: AnswerRecord,
    /// The resume point that was resumed from, until it is passed.
    last: Option<String>,
    progress: watch::Sender<SavedProgress>,
}

impl Listener for Recorder {
    fn is_gone(&self) -> bool {
        self.progress.is_closed()
    }

    fn is_background(&self) -> bool {
        true
    }

    fn notify(&mut self, event: AnswerEvent) {
        match event {
            AnswerEvent::Delta { stage, text } => {
                stage_of(&mut self.so_far, stage).into_iter().for_each(|all| *all += &text)
            }
            AnswerEvent::Evidence(quote) => self.so_far.evidence.push(quote),
            AnswerEvent::Step(step) => self.so_far.steps.push(step),
            _ => {}
        }
    }

    fn on_resume_point(&mut self, point: ResumePoint) {
        // Coming to the same resume point again is no progress, and must not wipe out the count of crashes.
        let text = point.to_text();
        if self.last.as_ref() != Some(&text) {
            self.progress.send_replace(Some(Arc::new((text, self.so_far.clone()))));
        }
    }
}
