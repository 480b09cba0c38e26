//! Turns a request's `documents` into their texts, with a few queries however many they are.

use std::collections::HashMap;

use super::account;
use super::loaded_document::LoadedDocument;
use crate::error::ApiError;
use crate::limits;
use crate::owner::Owner;
use crate::store::Store;

pub enum RequestedDocument {
    /// By its id.
    Stored(String),
    Loaded(Box<LoadedDocument>),
}

#[derive(Clone)]
pub struct Loader {
    pub store: Store,
    /// Of one request's documents together.
    pub max_text_bytes: usize,
}

impl Loader {
    pub async fn load(&self, owner: &Owner, wanted: Vec<RequestedDocument>) -> Result<Vec<LoadedDocument>, ApiError> {
        // How often each is named.
        let mut uses = HashMap::<String, usize>::new();
        for document in &wanted {
            if let RequestedDocument::Stored(id) = document {
                *uses.entry(id.clone()).or_default() += 1;
            }
        }
        let ids: Vec<&str> = uses.keys().map(String::as_str).collect();
        // No text is read before it is known that all of them may be.
        self.check_sizes(&wanted, self.store.document_sizes(owner, &ids).await?.into_iter().collect())?;
        let rows = self.store.document_texts(owner, &ids).await?;
        account::hold(rows.iter().map(|row| row.layout.len()).sum())?;
        let mut stored: HashMap<_, LoadedDocument> = rows.into_iter().map(|row| (row.id.clone(), row.into())).collect();

        let take = |(position, document)| match document {
            RequestedDocument::Loaded(document) => Ok(*document),
            RequestedDocument::Stored(id) => {
                let left = uses.entry(id.clone()).and_modify(|left| *left -= 1).or_default();
                let document = if *left == 0 { stored.remove(&id) } else { stored.get(&id).cloned() };
                document.ok_or_else(|| missing(position, &id))
            }
        };
        wanted.into_iter().enumerate().map(take).collect()
    }

    fn check_sizes(&self, wanted: &[RequestedDocument], sizes: HashMap<String, usize>) -> Result<(), ApiError> {
        let (mut bytes, mut to_read) = (0, 0);
        for (position, document) in wanted.iter().enumerate() {
            match document {
                RequestedDocument::Loaded(document) => bytes += document.text.len(),
                RequestedDocument::Stored(id) => to_read += sizes.get(id).ok_or_else(|| missing(position, id))?,
            }
            limits::check_text_bytes(bytes + to_read, self.max_text_bytes)?;
        }
        account::hold(to_read)
    }
}

fn missing(position: usize, id: &str) -> ApiError {
    ApiError::not_found("document", id).within(&format!("documents[{position}]"))
}
