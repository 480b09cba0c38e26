//! An answer's events as those of a chat reply. Streamed and whole replies are made of the same ones.

use std::collections::VecDeque;

use axum::response::Response;
use axum::response::sse::Event;
use futures::{StreamExt, stream};
use tokio::sync::mpsc::UnboundedReceiver;

use super::wording;
use crate::error::{ApiError, Code};
use crate::http::sse::event_stream;
use crate::http::wire::{Answer, Location};
use crate::service::answering::AnswerEvent;

/// In the order in which they come. There is always a `Start`, and some `Answer`, before the `End`.
pub enum ReplyEvent {
    Start {
        prompt_tokens: usize,
        cached_tokens: usize,
    },
    /// Of the stages before the answer.
    Reasoning(String),
    /// Only ever one that the verifier found.
    Quote(String, Location),
    Answer(String),
    End(Box<Answer>),
}

pub struct ReplyStream {
    events: UnboundedReceiver<AnswerEvent>,
    ready: VecDeque<ReplyEvent>,
    /// The stage that last had any text.
    stage: Option<&'static str>,
    escaper: wording::Escaper,
    has_started: bool,
    has_ended: bool,
}

impl ReplyStream {
    pub fn new(events: UnboundedReceiver<AnswerEvent>) -> Self {
        let escaper = wording::Escaper::default();
        Self { events, ready: VecDeque::new(), stage: None, escaper, has_started: false, has_ended: false }
    }

    /// None after the `End` or a problem.
    pub async fn next(&mut self) -> Result<Option<ReplyEvent>, ApiError> {
        while self.ready.is_empty() && !self.has_ended {
            let lost = || AnswerEvent::Error(ApiError::new(Code::Internal, "the answer ended without a reply"));
            let event = self.events.recv().await.unwrap_or_else(lost);
            self.has_ended = matches!(event, AnswerEvent::Done(_) | AnswerEvent::Error(_));
            self.take(event)?;
        }
        Ok(self.ready.pop_front())
    }

    pub fn into_stream(
        self,
        mut encode: impl FnMut(Result<ReplyEvent, ApiError>) -> Vec<Result<Event, axum::Error>> + Send + 'static,
    ) -> Response {
        let events = stream::unfold(self, |mut reply| async {
            let event = reply.next().await.inspect_err(ApiError::log).transpose()?;
            Some((event, reply))
        });
        event_stream(events.flat_map(move |event| stream::iter(encode(event))))
    }

    fn take(&mut self, event: AnswerEvent) -> Result<(), ApiError> {
        let (prompt_tokens, cached_tokens) = match event {
            AnswerEvent::Error(error) => return Err(error),
            // The first report of progress counts what was cached.
            AnswerEvent::Progress { tokens_read, tokens_total } => (tokens_total, tokens_read),
            _ => (0, 0),
        };
        if !std::mem::replace(&mut self.has_started, true) {
            self.ready.push_back(ReplyEvent::Start { prompt_tokens, cached_tokens });
        }
        match event {
            AnswerEvent::Delta { stage, text } if !text.is_empty() => {
                let follows_another = self.stage.replace(stage).is_some_and(|before| before != stage);
                self.ready.push_back(match stage {
                    "answer" => ReplyEvent::Answer(self.escaper.escape(&text)),
                    _ if follows_another => ReplyEvent::Reasoning(format!("\n\n{text}")),
                    _ => ReplyEvent::Reasoning(text),
                });
            }
            AnswerEvent::Evidence(quote) => {
                self.ready.extend(quote.location.map(|at| ReplyEvent::Quote(quote.text, at.into())))
            }
            AnswerEvent::Done(answer) => {
                let answer = Box::new(Answer::from(*answer));
                if self.stage != Some("answer") {
                    self.ready.push_back(ReplyEvent::Answer(wording::no_answer(&answer).into()));
                }
                self.ready.push_back(ReplyEvent::End(answer));
            }
            _ => {}
        }
        Ok(())
    }
}
