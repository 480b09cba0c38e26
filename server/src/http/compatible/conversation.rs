//! Sorts a conversation's parts into one question and its documents.

use ear_core::{is_blank, sentences};
use ear_pipeline::{Exchange, Question};

use super::extension::RequestPart;
use super::{lone_message, template, wording};
use crate::error::{ApiError, Code};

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
    /// The blocks that a client's template marks as documents; None if no text was such a template.
    sources: Option<Vec<Attachment>>,
    /// The paths of system text. It is instructions, which as a document would come back as a verified quote.
    system: Vec<String>,
    /// Text from the user's earlier turns.
    background: Vec<Text>,
    /// Text from the user's latest turn.
    asked: Vec<Text>,
    /// The questions that have had their replies.
    earlier: Vec<Exchange>,
    awaits_reply: bool,
    /// Whether the request names documents outside its messages.
    pub has_further_documents: bool,
    pub warnings: Vec<String>,
}

impl Conversation {
    /// Called as each message begins.
    pub fn hear(&mut self, speaker: Speaker) {
        match speaker {
            Speaker::System => {}
            Speaker::User => self.awaits_reply = true,
            Speaker::Assistant => {
                self.awaits_reply = false;
                self.earlier.extend(self.asked.last().map(|Text { text, .. }| {
                    Exchange::new(lone_message::split(text).map_or(text.as_str(), |split| &text[split.question]), "")
                }));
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
        // As a document, what a model made up in one turn would be a verified quote in the next.
        if speaker == Speaker::Assistant {
            if let Some(last) = self.earlier.last_mut().filter(|last| last.answer.is_empty()) {
                *last = Exchange::new(&last.question, wording::answer_in(&text));
            }
            return;
        }
        let text = self.take_sources(&path, text);
        match speaker {
            _ if text.chars().all(is_blank) => {}
            Speaker::System => self.system.push(path),
            _ => self.asked.push(Text { path, text }),
        }
    }

    /// Returns what is left that may be a question.
    fn take_sources(&mut self, path: &str, text: String) -> String {
        let blocks = template::documents(&text);
        // What was said in a chat may hold such tags.
        if blocks.is_empty() || template::is_about_the_chat(&text) {
            return template::without_file_list(&text).to_owned();
        }
        let question = template::without_file_list(template::question(&text, &blocks)).to_owned();
        let (sources, mut counted, mut start) = (self.sources.get_or_insert_default(), 0, 0);
        for block in blocks.into_iter().filter(|block| !text[block.inner.clone()].chars().all(is_blank)) {
            start += text[std::mem::replace(&mut counted, block.inner.start)..block.inner.start].chars().count();
            let origin = RequestPart { path: path.to_owned(), title: block.name, start, source_id: block.id };
            sources.push(Attachment { origin, body: Body::Text(text[block.inner].to_owned()) });
        }
        question
    }

    pub fn attach(&mut self, path: String, title: Option<String>, body: Body) {
        self.attachments.push(Attachment { origin: RequestPart { path, title, start: 0, source_id: None }, body });
    }

    /// Leaves the attachments as the only documents.
    pub fn drop_background(&mut self) {
        let sources = self.sources.take().into_iter().flatten().map(|source| source.origin.path);
        let texts = self.system.drain(..).chain(self.background.drain(..).map(|part| part.path));
        self.warnings.extend(unread_warning(texts.chain(sources)));
    }

    /// The latest of the exchanges before the question.
    pub fn take_earlier(&mut self) -> Vec<Exchange> {
        let older = self.earlier.len().saturating_sub(Question::MAX_EARLIER);
        if older > 0 {
            self.warnings.push(format!("Only the last {} questions and replies were read.", Question::MAX_EARLIER));
        }
        self.earlier.split_off(older)
    }

    /// Returns the question, the documents with the attachments first, and the warnings.
    pub fn finish(mut self) -> Result<(String, Vec<Attachment>, Vec<String>), ApiError> {
        if !self.awaits_reply {
            return Err(ApiError::invalid("`messages` must end with the user's question; prefill is not supported"));
        }
        if self.asked.is_empty() {
            return Err(ApiError::invalid("the last user message has no text, so there is no question"));
        }
        // An error, as a client then does without. Open WebUI would take any reply for the words to search by.
        if self.asked.iter().any(|part| template::is_about_the_chat(&part.text)) {
            let detail = "a task about a `<chat_history>` is not supported: this server answers from documents";
            return Err(ApiError::new(Code::NotSupported, detail));
        }
        let is_template = self.sources.is_some();
        if let Some(sources) = self.sources.take() {
            self.attachments.extend(sources);
            (self.system, self.background) = Default::default();
            self.warnings.push("Only the sources and the question were read, not the text around them.".into());
        }
        let question = if self.attachments.is_empty() && !is_template && !self.has_further_documents {
            self.take_question()
        } else {
            self.asked.drain(..).map(|part| part.text).collect::<Vec<_>>().join("\n\n")
        };
        self.end_turn();
        self.warnings.extend(unread_warning(self.system.drain(..)));
        for Text { path, text } in std::mem::take(&mut self.background) {
            self.attach(path, None, Body::Text(text));
        }
        Ok((question, self.attachments, self.warnings))
    }

    /// With nothing attached, the latest turn may hold documents too.
    fn take_question(&mut self) -> String {
        let asking = self.asked.iter().rposition(|part| lone_message::asks(&part.text));
        let Text { path, text } = self.asked.remove(asking.unwrap_or(self.asked.len() - 1));
        // Beside a longer text it is only a question; beside a line of instructions, it is both.
        let elsewhere = length_of(&self.background) + length_of(&self.asked);
        let Some(split) = (text.len() > elsewhere).then(|| lone_message::split(&text)).flatten() else {
            return text;
        };
        let question = text[split.question].trim();
        let shown: String = question.chars().take(SHOWN_CHARACTERS).collect();
        let more = if shown.len() < question.len() { "…" } else { "" };
        self.warnings.push(format!("`{path}` was read as a document and this question: {shown}{more}"));
        let start = text[..split.document.start].chars().count();
        let origin = RequestPart { path, title: None, start, source_id: None };
        self.attachments.push(Attachment { origin, body: Body::Text(text[split.document].to_owned()) });
        question.to_owned()
    }
}

fn length_of(texts: &[Text]) -> usize {
    texts.iter().map(|part| part.text.len()).sum()
}

fn unread_warning(mut paths: impl Iterator<Item = String>) -> Option<String> {
    let first = paths.next()?;
    let others = if paths.next().is_some() { " and other text before the question" } else { "" };
    Some(format!("Only the documents and the question were read, not `{first}`{others}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_earlier_reply_is_recalled_without_its_quotes_and_a_refusal_not_at_all() {
        let mut conversation = Conversation::default();
        for reply in ["900\n\n> [1] \"Rent: 900\"", "No evidence: the model found nothing on this in what it read."] {
            for (speaker, text) in [(Speaker::User, "How much?"), (Speaker::Assistant, reply)] {
                conversation.hear(speaker);
                conversation.add_text(speaker, String::new(), text.into());
            }
        }
        assert_eq!(Vec::from_iter(conversation.take_earlier().into_iter().map(|earlier| earlier.answer)), ["900", ""]);
    }
}
