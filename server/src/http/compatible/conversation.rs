//! Sorts a conversation's parts into one question and its documents.

use ear_core::{is_blank, sentences};

use super::extension::RequestPart;
use super::lone_message;
use crate::error::ApiError;

/// How much of a guessed question its warning repeats.
const SHOWN_CHARACTERS: usize = 200;

pub enum Body {
    Text(String),
    Base64(String),
    /// The id of a stored document.
    Stored(String),
}

pub struct Attachment {
    pub origin: RequestPart,
    pub body: Body,
}

struct Text {
    path: String,
    text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Speaker {
    System,
    User,
    Assistant,
}

#[derive(Default)]
pub struct Conversation {
    attachments: Vec<Attachment>,
    /// Text from the system, and from the user's earlier turns.
    background: Vec<Text>,
    /// Text from the user's latest turn.
    asked: Vec<Text>,
    has_replies: bool,
    awaits_reply: bool,
    pub warnings: Vec<String>,
}

impl Conversation {
    /// Called as each message begins.
    pub fn hear(&mut self, speaker: Speaker) {
        match speaker {
            Speaker::System => {}
            Speaker::User => self.awaits_reply = true,
            Speaker::Assistant => {
                (self.has_replies, self.awaits_reply) = (true, false);
                // A question that has had its reply is no document.
                self.asked.retain(|Text { text, .. }| !lone_message::asks(text) || sentences(text).len() > 1);
                self.end_turn();
            }
        }
    }

    pub fn end_turn(&mut self) {
        self.background.append(&mut self.asked);
    }

    pub fn add_text(&mut self, speaker: Speaker, path: String, text: String) {
        match speaker {
            _ if text.chars().all(is_blank) => {}
            Speaker::System => self.background.push(Text { path, text }),
            Speaker::User => self.asked.push(Text { path, text }),
            // As a document, what a model made up in one turn would be a verified quote in the next.
            Speaker::Assistant => {}
        }
    }

    pub fn attach(&mut self, path: String, title: Option<String>, body: Body) {
        self.attachments.push(Attachment { origin: RequestPart { path, title, start: 0 }, body });
    }

    /// Leaves the attachments as the only documents.
    pub fn drop_background(&mut self) {
        if let Some(first) = self.background.first() {
            let others = if self.background.len() > 1 { " and other text before the question" } else { "" };
            self.warnings.push(format!("Only the documents and the question were read, not `{}`{others}.", first.path));
        }
        self.background.clear();
    }

    /// Returns the question, the documents with the attachments first, and the warnings.
    pub fn finish(mut self) -> Result<(String, Vec<Attachment>, Vec<String>), ApiError> {
        if !self.awaits_reply {
            return Err(ApiError::invalid("`messages` must end with the user's question; prefill is not supported"));
        }
        if self.asked.is_empty() {
            return Err(ApiError::invalid("the last user message has no text, so there is no question"));
        }
        if self.has_replies {
            self.warnings.push("Earlier questions and replies were not read: each question stands alone.".into());
        }
        let question = if self.attachments.is_empty() {
            self.take_question()
        } else {
            self.asked.drain(..).map(|part| part.text).collect::<Vec<_>>().join("\n\n")
        };
        self.end_turn();
        for Text { path, text } in std::mem::take(&mut self.background) {
            self.attach(path, None, Body::Text(text));
        }
        if self.attachments.is_empty() {
            return Err(ApiError::invalid("there is no document to answer from; send one with the question"));
        }
        Ok((question, self.attachments, self.warnings))
    }

    /// With nothing attached, the latest turn may hold documents too.
    fn take_question(&mut self) -> String {
        let asking = self.asked.iter().rposition(|part| lone_message::asks(&part.text));
        let Text { path, text } = self.asked.remove(asking.unwrap_or(self.asked.len() - 1));
        // Beside a longer text it is only a question; beside a line of instructions, it is both.
        let elsewhere: usize = self.background.iter().chain(&self.asked).map(|part| part.text.len()).sum();
        let Some(split) = (text.len() > elsewhere).then(|| lone_message::split(&text)).flatten() else {
            return text;
        };
        let question = text[split.question].trim();
        let shown: String = question.chars().take(SHOWN_CHARACTERS).collect();
        let more = if shown.len() < question.len() { "…" } else { "" };
        self.warnings.push(format!("`{path}` was read as a document and this question: {shown}{more}"));
        let origin = RequestPart { path, title: None, start: text[..split.document.start].chars().count() };
        self.attachments.push(Attachment { origin, body: Body::Text(text[split.document].to_owned()) });
        question.to_owned()
    }
}
