//! A job's events as the pieces of a chat reply. Streamed and whole replies are made of the same pieces.

use std::collections::VecDeque;

use axum::response::Response;
use axum::response::sse::Event;
use futures::{StreamExt, stream};
use tokio::sync::mpsc::UnboundedReceiver;

use super::wording;
use crate::api::{Answer, Location, StreamEvent};
use crate::http::event_stream;
use crate::problem::{Code, Problem};

/// In the order in which they come. There is always a `Start`, and some `Answer`, before the `End`.
pub enum Piece {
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

pub struct Narration {
    events: UnboundedReceiver<StreamEvent>,
    ready: VecDeque<Piece>,
    /// The stage that last had any text.
    stage: Option<&'static str>,
    escaper: wording::Escaper,
    has_started: bool,
    has_ended: bool,
}

impl Narration {
    pub fn new(events: UnboundedReceiver<StreamEvent>) -> Self {
        let escaper = wording::Escaper::default();
        Self { events, ready: VecDeque::new(), stage: None, escaper, has_started: false, has_ended: false }
    }

    /// None after the `End` or a problem.
    pub async fn next(&mut self) -> Result<Option<Piece>, Problem> {
        while self.ready.is_empty() && !self.has_ended {
            let lost = || StreamEvent::Error(Problem::new(Code::Internal, "the answer ended without a reply"));
            let event = self.events.recv().await.unwrap_or_else(lost);
            self.has_ended = matches!(event, StreamEvent::Done(_) | StreamEvent::Error(_));
            self.take(event)?;
        }
        Ok(self.ready.pop_front())
    }

    pub fn into_stream(
        self,
        mut encode: impl FnMut(Result<Piece, Problem>) -> Vec<Result<Event, axum::Error>> + Send + 'static,
    ) -> Response {
        let pieces = stream::unfold(self, |mut narration| async {
            let piece = narration.next().await.inspect_err(Problem::log).transpose()?;
            Some((piece, narration))
        });
        event_stream(pieces.flat_map(move |piece| stream::iter(encode(piece))))
    }

    fn take(&mut self, event: StreamEvent) -> Result<(), Problem> {
        let (prompt_tokens, cached_tokens) = match event {
            StreamEvent::Error(problem) => return Err(problem),
            // The first report of progress counts what was cached.
            StreamEvent::Progress { tokens_read, tokens_total } => (tokens_total, tokens_read),
            _ => (0, 0),
        };
        if !std::mem::replace(&mut self.has_started, true) {
            self.ready.push_back(Piece::Start { prompt_tokens, cached_tokens });
        }
        match event {
            StreamEvent::Delta { stage, text } if !text.is_empty() => {
                let follows_another = self.stage.replace(stage).is_some_and(|before| before != stage);
                self.ready.push_back(match stage {
                    "answer" => Piece::Answer(self.escaper.escape(&text)),
                    _ if follows_another => Piece::Reasoning(format!("\n\n{text}")),
                    _ => Piece::Reasoning(text),
                });
            }
            StreamEvent::Evidence(quote) => self.ready.extend(quote.location.map(|at| Piece::Quote(quote.text, at))),
            StreamEvent::Done(answer) => {
                if self.stage != Some("answer") {
                    self.ready.push_back(Piece::Answer(wording::no_answer(&answer).into()));
                }
                self.ready.push_back(Piece::End(answer));
            }
            _ => {}
        }
        Ok(())
    }
}
