//! Turns a request's `documents` into their texts.

use super::App;
use crate::api::DocumentRef;
use crate::owner::Owner;
use crate::problem::Problem;
use crate::source::Source;
use crate::{account, limits};

pub async fn resolve(app: &App, owner: &Owner, documents: Vec<DocumentRef>) -> Result<Vec<Source>, Problem> {
    if documents.is_empty() {
        return Err(Problem::invalid("`documents` is empty; give at least one"));
    }
    limits::check_count(documents.len(), limits::DOCUMENTS, "`documents`")?;
    let mut sources = Vec::new();
    let mut bytes = 0;
    for (index, document) in documents.into_iter().enumerate() {
        let source = match document {
            DocumentRef { id: Some(id), text: None, title: None } => {
                app.store.document(owner, &id).await?.ok_or_else(|| Problem::not_found("document", &id))
            }
            DocumentRef { id: None, text: Some(text), title } => Source::new(text, title),
            _ => Err(Problem::invalid("give either `id` alone, or `text` with an optional `title`")),
        };
        let source = source.map_err(|problem| problem.within(&format!("documents[{index}]")))?;
        bytes += source.text.len();
        limits::check_text_bytes(bytes, app.max_text_bytes)?;
        if source.is_stored {
            account::hold(source.text.len())?;
        }
        sources.push(source);
    }
    Ok(sources)
}
