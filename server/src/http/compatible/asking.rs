//! Puts a conversation's question in the queue.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::FromRef;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::conversation::{Attachment, Body, Conversation};
use super::extension::RequestPart;
use super::reply_stream::ReplyStream;
use crate::error::ApiError;
use crate::http::state::RouterState;
use crate::http::wire::{AnswerRequest, requested};
use crate::limits;
use crate::owner::{Caller, Owner};
use crate::service::account;
use crate::service::answers::{Answers, Submission};
use crate::service::compute::Compute;
use crate::service::documents::Documents;
use crate::service::files::{FileDetails, Files};
use crate::service::health::Health;
use crate::service::loaded_document::LoadedDocument;
use crate::service::selection::RequestedDocument;

/// What both vendors' routes need.
#[derive(Clone)]
pub struct Asker {
    pub compute: Compute,
    answers: Arc<Answers>,
    documents: Arc<Documents>,
    files: Arc<Files>,
    health: Arc<Health>,
    max_text_bytes: usize,
}

pub struct Asked {
    pub model: String,
    pub documents: Vec<RequestPart>,
    pub reply: ReplyStream,
}

impl FromRef<RouterState> for Asker {
    fn from_ref(RouterState { services, settings }: &RouterState) -> Self {
        Self {
            compute: services.compute.clone(),
            answers: services.answers.clone(),
            documents: services.documents.clone(),
            files: services.files.clone(),
            health: services.health.clone(),
            max_text_bytes: settings.max_text_bytes,
        }
    }
}

impl Asker {
    /// `settings` has no question, and only the documents of `ear.documents`.
    pub async fn ask(
        self,
        caller: Caller,
        mut conversation: Conversation,
        mut settings: AnswerRequest,
    ) -> Result<Asked, ApiError> {
        let arrived = Instant::now();
        let earlier = conversation.take_earlier();
        let further = settings.documents.take().map(requested).transpose().map_err(|error| error.within("ear"))?;
        conversation.has_further_documents = further.is_some();
        let further = further.unwrap_or_default();
        let (question, attachments, warnings) = self.compute.run(move || conversation.finish()).await?;
        let mut question = AnswerRequest { question, ..settings }.check()?;
        question.earlier = earlier;
        limits::check_count(attachments.len() + further.len(), limits::DOCUMENTS, "documents")?;
        let model = self.health.model_name()?;

        let (mut documents, mut origins, mut bytes) = (Vec::new(), Vec::new(), 0);
        for Attachment { mut origin, body } in attachments {
            let document = self.read(&caller.owner, body, origin.title.clone()).await;
            let document = document.map_err(|error| error.within(&origin.path))?;
            bytes += document.text.len();
            limits::check_text_bytes(bytes, self.max_text_bytes)?;
            account::hold(document.text.len() + document.layout.len())?;
            origin.title = origin.title.or_else(|| document.title.clone());
            documents.push(RequestedDocument::from(document));
            origins.push(origin);
        }
        documents.extend(further);
        let events = self.answers.submit(caller, Submission { question, documents, warnings, arrived }).await?;
        Ok(Asked { model, documents: origins, reply: ReplyStream::new(events) })
    }

    async fn read(&self, owner: &Owner, body: Body, title: Option<String>) -> Result<LoadedDocument, ApiError> {
        match body {
            Body::Text(text) => LoadedDocument::new(text, title),
            Body::Stored(id) => self.documents.load(owner, &id).await,
            Body::Base64(data) => {
                let bytes = self.compute.run(move || decode(data)).await?;
                let document = self.files.read(bytes, FileDetails { title, ..FileDetails::default() }, None).await?;
                // It would be held for as long as the question waits.
                Ok(LoadedDocument { file: None, ..document })
            }
        }
    }
}

/// Takes a `data:` URL too, and the line breaks that `base64` and MIME put in.
fn decode(data: String) -> Result<Vec<u8>, ApiError> {
    let header = data.strip_prefix("data:").and_then(|_| data.find(',')).map_or(0, |comma| comma + 1);
    let mut data = data.into_bytes();
    data.drain(..header);
    data.retain(|byte| !byte.is_ascii_whitespace());
    while data.pop_if(|byte| *byte == b'=').is_some() {}
    STANDARD_NO_PAD.decode(data).map_err(|error| ApiError::invalid(format!("the file is not base64: {error}")))
}
