//! Turns a request's `documents` into their texts, with a few queries however many they are.

use std::collections::HashMap;

use super::account;
use super::loaded_document::LoadedDocument;
use super::selection::{OneDocument, RequestedDocument, Selector};
use crate::error::ApiError;
use crate::limits;
use crate::owner::Owner;
use crate::store::Store;
use crate::store::records::ShortlistRecord;

#[derive(Clone)]
pub struct Loader {
    pub store: Store,
    pub selector: Selector,
    /// Of one request's documents together.
    pub max_text_bytes: usize,
}

impl Loader {
    /// `queries` are what large collections are searched for.
    pub async fn load(
        &self,
        owner: &Owner,
        wanted: Vec<RequestedDocument>,
        queries: Vec<String>,
    ) -> Result<(Vec<LoadedDocument>, Option<ShortlistRecord>), ApiError> {
        let (wanted, shortlist) = self.selector.select(owner, wanted, queries).await?;
        Ok((self.load_each(owner, wanted).await?, shortlist))
    }

    pub async fn load_each(&self, owner: &Owner, wanted: Vec<OneDocument>) -> Result<Vec<LoadedDocument>, ApiError> {
        // How often each is named.
        let mut uses = HashMap::<String, usize>::new();
        for document in &wanted {
            if let OneDocument::Stored(id) = document {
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
            OneDocument::Loaded(document) => Ok(*document),
            OneDocument::Stored(id) => {
                let left = uses.entry(id.clone()).and_modify(|left| *left -= 1).or_default();
                let document = if *left == 0 { stored.remove(&id) } else { stored.get(&id).cloned() };
                document.ok_or_else(|| missing(position, &id))
            }
        };
        wanted.into_iter().enumerate().map(take).collect()
    }

    fn check_sizes(&self, wanted: &[OneDocument], sizes: HashMap<String, usize>) -> Result<(), ApiError> {
        let (mut bytes, mut to_read) = (0, 0);
        for (position, document) in wanted.iter().enumerate() {
            match document {
                OneDocument::Loaded(document) => bytes += document.text.len(),
                OneDocument::Stored(id) => to_read += sizes.get(id).ok_or_else(|| missing(position, id))?,
            }
            limits::check_text_bytes(bytes + to_read, self.max_text_bytes)?;
        }
        account::hold(to_read)
    }
}

fn missing(position: usize, id: &str) -> ApiError {
    ApiError::not_found("document", id).within(&format!("documents[{position}]"))
}
