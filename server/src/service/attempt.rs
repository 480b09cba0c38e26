//! One attempt at a job: it takes up the last milestone, stores each new one, and keeps its lease alive.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ear_engine::Milestone;
use tokio::sync::watch;

use crate::answering::{Listener, Prepared};
use crate::api::{Answer, AnswerRequest, Failure, StreamEvent};
use crate::http::{App, Sweep, job, sources};
use crate::problem::{Code, Problem};
use crate::store::{Claim, Ending};

/// Before a job is tried again after its engine failed, and before the database is.
const PAUSE: Duration = Duration::from_secs(1);
/// Before a job is tried again whose engine or database is away.
const LONG_PAUSE: Duration = Duration::from_secs(5);

/// A milestone's text, and the reply as it stood there.
type Reached = Option<Arc<(String, Answer)>>;

pub async fn run(app: Arc<App>, mut claim: Claim) {
    if claim.is_taken_over {
        app.metrics.jobs_taken_over.inc();
        tracing::warn!(crashes = claim.crashes, "a job whose lease ran out is taken over");
    }
    if claim.is_taken_over && claim.crashes >= app.background.attempts {
        let detail = format!(
            "the server that worked on this answer died {} times in a row with no progress; \
             it may have run out of memory, and its log may say more",
            claim.crashes
        );
        return end(&app, &claim, Ending::Failed(Failure { code: Code::WorkerCrashed, detail })).await;
    }

    let (sender, mut reached) = watch::channel(None);
    let outcome = tokio::select! {
        outcome = answer(&app, &claim, sender) => outcome,
        () = hold(&app, &claim, &mut reached) => return log_lost(),
        () = app.stopping.cancelled() => Err(Problem::new(Code::ShuttingDown, "the server is shutting down")),
    };
    // Dropping the receiver stops the engine.
    let last = reached.borrow().clone();
    drop(reached);
    let ending = match outcome {
        Ok(answer) => Ending::Finished(Box::new(answer)),
        Err(problem) => {
            if last.is_some() && renew(&app, &claim, &last).await.is_ok() {
                claim.crashes = 0;
            }
            ending_of(problem, claim.crashes + 1, app.background.attempts)
        }
    };
    end(&app, &claim, ending).await;
}

/// What is not the job's fault costs it no attempt, and what would only happen again gets none.
fn ending_of(problem: Problem, attempt: u32, attempts: u32) -> Ending {
    problem.log();
    let Problem { code, detail, .. } = problem;
    match code {
        Code::ShuttingDown => Ending::Released { pause: Duration::ZERO, crashed: false },
        Code::DatabaseUnavailable | Code::DiskFull | Code::EngineUnavailable => {
            Ending::Released { pause: LONG_PAUSE, crashed: false }
        }
        Code::EngineFailed | Code::Internal if attempt < attempts => Ending::Released { pause: PAUSE, crashed: true },
        Code::EngineFailed | Code::Internal => Ending::Failed(Failure {
            code,
            detail: format!("{attempt} attempts in a row failed; in the last, {detail}"),
        }),
        _ => Ending::Failed(Failure { code, detail }),
    }
}

async fn answer(app: &Arc<App>, claim: &Claim, reached: watch::Sender<Reached>) -> Result<Answer, Problem> {
    let waited = (chrono::Utc::now().timestamp_millis() - claim.created_at).max(0) as u64;
    let request: AnswerRequest = serde_json::from_str(&claim.request).map_err(|error| {
        Problem::new(Code::Internal, format!("the stored job is damaged at column {}", error.column()))
    })?;
    let (question, arrived) = (request.check()?, Instant::now());
    let sources = sources::resolve(app, &claim.owner, request.documents).await?;
    let accepted = app.store.answer(&claim.owner, &claim.id).await?;
    let Answer { id, created_at, .. } = accepted.ok_or_else(|| Problem::not_found("answer", &claim.id))?;

    let (model, owner, milestone) = (app.model()?, claim.owner.clone(), claim.milestone.clone());
    let prepare = move || {
        let mut prepared = Prepared::new(&model, owner, question, sources, arrived)?;
        let resumes = |text: &String| Milestone::from_text(text).is_some_and(|last| prepared.resume(&model, &last));
        let stored = milestone.as_ref().map(resumes);
        if stored == Some(false) {
            prepared.warnings.push("This answer was begun again: the model or its settings had changed.".into());
        }
        let so_far = Answer { id, created_at, ..prepared.outline(&model) };
        let recorder = Recorder { so_far, last: milestone.filter(|_| stored == Some(true)), reached };
        Ok((prepared, recorder, model))
    };
    let (prepared, mut recorder, model) = app.compute(prepare).await?;

    let turn = app.queue()?.turns.take(&claim.owner).await;
    let sweep = Sweep::new(app.clone(), claim.owner.clone(), prepared.document_ids());
    let write = move || {
        let _held = (turn, sweep);
        let written = prepared.run(&model, &mut recorder)?;
        Ok::<_, Problem>(Answer { id: recorder.so_far.id, created_at: recorder.so_far.created_at, ..written })
    };
    let mut answer = app.tasks.spawn_blocking(write).await??;
    answer.timings.queue_ms += waited;
    answer.timings.total_ms += waited;
    Ok(answer)
}

/// Returns when the job is no longer this attempt's. While the database is away, the work goes on.
async fn hold(app: &App, claim: &Claim, reached: &mut watch::Receiver<Reached>) {
    let (mut doubts, mut unsaved) = (app.background.doubts.subscribe(), None);
    loop {
        tokio::select! {
            Ok(()) = reached.changed() => unsaved = reached.borrow_and_update().clone(),
            _ = doubts.changed() => {}
            () = tokio::time::sleep(app.background.lease / 3) => {}
        }
        match renew(app, claim, &unsaved).await {
            Ok(true) => unsaved = None,
            Ok(false) => return,
            Err(error) => tracing::warn!(detail = Problem::from(error).detail, "a job's lease cannot be renewed"),
        }
    }
}

async fn renew(app: &App, claim: &Claim, reached: &Reached) -> sqlx::Result<bool> {
    let reached = reached.as_deref().map(|(milestone, so_far)| (milestone.as_str(), so_far));
    app.store.renew_job(claim, app.background.lease, reached).await
}

/// Tries for as long as the server runs, so that an outage costs no finished work.
async fn end(app: &App, claim: &Claim, ending: Ending) {
    let was_held = loop {
        match app.store.end_job(claim, &ending).await {
            Ok(was_held) => break was_held,
            Err(error) => tracing::warn!(detail = Problem::from(error).detail, "a job's end cannot be stored"),
        }
        if app.stopping.run_until_cancelled(tokio::time::sleep(PAUSE)).await.is_none() {
            return;
        }
    };
    match ending {
        _ if !was_held => log_lost(),
        Ending::Finished(answer) => job::record(app, &answer),
        Ending::Failed(Failure { code, .. }) => {
            app.metrics.jobs_failed.inc();
            tracing::error!(?code, "a job failed");
        }
        Ending::Released { .. } => tracing::info!("a job was put back"),
    }
}

fn log_lost() {
    tracing::info!("a job was cancelled, or is another's now");
}

struct Recorder {
    so_far: Answer,
    /// The milestone that was resumed from, until it is passed.
    last: Option<String>,
    reached: watch::Sender<Reached>,
}

impl Listener for Recorder {
    fn is_gone(&self) -> bool {
        self.reached.is_closed()
    }

    fn notify(&mut self, event: StreamEvent) {
        match event {
            StreamEvent::Delta { stage, text } => {
                self.so_far.stage_mut(stage).into_iter().for_each(|all| *all += &text)
            }
            StreamEvent::Evidence(quote) => self.so_far.evidence.push(quote),
            StreamEvent::Step(step) => self.so_far.steps.push(step),
            _ => {}
        }
    }

    fn on_milestone(&mut self, milestone: Milestone) {
        // Coming to the same milestone again is no progress, and must not wipe out the count of crashes.
        let text = milestone.to_text();
        if self.last.as_ref() != Some(&text) {
            self.reached.send_replace(Some(Arc::new((text, self.so_far.clone()))));
        }
    }
}
