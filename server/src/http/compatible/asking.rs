//! Puts a conversation's question in the queue.

use std::sync::Arc;
use std::time::Instant;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::RequestPart;
use super::conversation::{Attachment, Body, Conversation};
use super::narration::Narration;
use crate::api::AnswerRequest;
use crate::http::{App, job};
use crate::owner::{Caller, Owner};
use crate::problem::Problem;
use crate::source::Source;
use crate::{account, file, limits};

pub struct Asked {
    pub model: String,
    pub documents: Vec<RequestPart>,
    pub narration: Narration,
}

/// `settings` has neither a question nor documents.
pub async fn ask(
    app: Arc<App>,
    caller: Caller,
    conversation: Conversation,
    settings: AnswerRequest,
) -> Result<Asked, Problem> {
    let arrived = Instant::now();
    let (question, attachments, mut warnings) = app.compute(move || conversation.finish()).await?;
    let question = AnswerRequest { question, ..settings }.check()?;
    limits::check_count(attachments.len(), limits::DOCUMENTS, "documents")?;
    let model = app.model()?.name.clone();

    let (mut sources, mut documents, mut bytes) = (Vec::new(), Vec::new(), 0);
    for Attachment { mut origin, body } in attachments {
        let source = read(&app, &caller.owner, body, origin.title.clone()).await;
        let source = source.map_err(|problem| problem.within(&origin.path))?;
        bytes += source.text.len();
        limits::check_text_bytes(bytes, app.max_text_bytes)?;
        account::hold(source.text.len())?;
        // There is no upload's reply to say, for one, that a page had no text.
        warnings.extend(source.warnings.iter().map(|warning| format!("{}: {warning}", origin.path)));
        origin.title = origin.title.or_else(|| source.title.clone());
        sources.push(source);
        documents.push(origin);
    }
    let events = job::submit(app, caller, question, sources, warnings, arrived).await?;
    Ok(Asked { model, documents, narration: Narration::new(events) })
}

async fn read(app: &App, owner: &Owner, body: Body, title: Option<String>) -> Result<Source, Problem> {
    match body {
        Body::Text(text) => Source::new(text, title),
        Body::Stored(id) => app.store.document(owner, &id).await?.ok_or_else(|| Problem::not_found("document", &id)),
        Body::Base64(data) => {
            file::from_file(app.compute(move || decode(data)).await?, title, app.file_options()).await
        }
    }
}

/// Takes a `data:` URL too, and the line breaks that `base64` and MIME put in.
fn decode(data: String) -> Result<Vec<u8>, Problem> {
    let header = data.strip_prefix("data:").and_then(|_| data.find(',')).map_or(0, |comma| comma + 1);
    let mut data = data.into_bytes();
    data.drain(..header);
    data.retain(|byte| !byte.is_ascii_whitespace());
    while data.pop_if(|byte| *byte == b'=').is_some() {}
    STANDARD_NO_PAD.decode(data).map_err(|error| Problem::invalid(format!("the file is not base64: {error}")))
}
