//! What is told of a reply while it is written.

use ear_pipeline::ResumePoint;

use crate::error::ApiError;
use crate::store::records::{AnswerRecord, QuoteRecord, StepRecord, UsageRecord};

pub enum AnswerEvent {
    /// Of the prompt. The first counts what was cached.
    Progress {
        tokens_read: usize,
        tokens_total: usize,
    },
    Stage(&'static str),
    Delta {
        stage: &'static str,
        text: String,
    },
    Evidence(QuoteRecord),
    Step(StepRecord),
    /// The last event.
    Done(Box<AnswerRecord>),
    /// The last event, in place of `Done`.
    Error(ApiError),
}

/// Whoever waits for a reply.
pub trait Listener {
    fn is_gone(&self) -> bool;

    fn is_background(&self) -> bool {
        false
    }

    fn notify(&mut self, event: AnswerEvent);

    /// All that was told so far can be taken up again from `point`.
    fn on_resume_point(&mut self, _point: ResumePoint) {}
}

impl AnswerEvent {
    /// Those that would have ended in `answer`.
    pub fn all_of(mut answer: AnswerRecord) -> Vec<Self> {
        let UsageRecord { prompt_tokens: tokens_total, cached_tokens, .. } = answer.usage;
        let progress = |tokens_read| Self::Progress { tokens_read, tokens_total };
        let mut events = vec![progress(cached_tokens), progress(tokens_total)];
        for stage in ["thinking", "analysis", "evidence", "reasoning", "answer"] {
            let told = match stage_of(&mut answer, stage).cloned() {
                Some(text) if text.is_empty() => continue,
                Some(text) => vec![Self::Delta { stage, text }],
                None => Self::of_evidence(&answer),
            };
            events.push(Self::Stage(stage));
            events.extend(told);
        }
        events.push(Self::Done(Box::new(answer)));
        events
    }

    fn of_evidence(answer: &AnswerRecord) -> Vec<Self> {
        let (mut quotes, mut events) = (answer.evidence.iter().cloned().map(Self::Evidence), Vec::new());
        for step in &answer.steps {
            if matches!(step, StepRecord::Quote { .. }) {
                events.extend(quotes.next());
            }
            events.push(Self::Step(step.clone()));
        }
        events.extend(quotes);
        events
    }
}

/// The text of a stage, by its name in an event.
pub fn stage_of<'a>(answer: &'a mut AnswerRecord, stage: &str) -> Option<&'a mut String> {
    match stage {
        "thinking" => Some(&mut answer.thinking),
        "analysis" => Some(&mut answer.analysis),
        "reasoning" => Some(&mut answer.reasoning),
        "answer" => Some(&mut answer.answer),
        _ => None,
    }
}
