//! Gives documents their stored indexes, and has those that are damaged made again.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ear_retrieval::DocumentIndex;
use tokio::sync::Notify;

use super::compute::Compute;
use super::index_cache::IndexCache;
use super::loaded_document::LoadedDocument;
use super::model_slot::ModelSlot;
use crate::error::ApiError;
use crate::owner::Owner;
use crate::store::{IndexKind, IndexRow, Store, Terms};

#[derive(Clone)]
pub struct Indexes {
    pub store: Store,
    pub model: ModelSlot,
    pub compute: Compute,
    pub cache: Arc<IndexCache>,
    /// Wakes the indexer.
    pub queued: Arc<Notify>,
}

impl Indexes {
    /// An index that is not ready comes without vectors, or not at all: retrieval makes up for that, and warns.
    /// An inline document gets the index of its stored twin, as chat clients send theirs with every question.
    pub async fn attach(&self, owner: &Owner, documents: Vec<LoadedDocument>) -> Result<Vec<LoadedDocument>, ApiError> {
        let (kind, to_hash) = (self.model.index_kind()?, owner.clone());
        let identify = move || Ok((documents.iter().map(|document| document.id_for(&to_hash)).collect(), documents));
        let (ids, mut documents): (Vec<String>, _) = self.compute.run(identify).await?;
        for (id, document) in ids.iter().zip(&mut documents) {
            document.index = self.cache.get(owner, id);
        }
        let uncached = ids.iter().zip(&documents).filter(|(_, document)| document.index.is_none());
        let mut wanted = Vec::from_iter(uncached.map(|(id, _)| id.as_str()).collect::<HashSet<_>>());
        let mut rows = self.store.indexes(owner, &wanted, &kind).await?;
        // Only now, so that an index which gets ready in between is not taken for one that has lost vectors.
        wanted.retain(|&id| kind.has_vectors() && rows.get(id).is_some_and(|row| row.record.is_ready()));
        let mut vectors = self.store.vectors(owner, &wanted, &kind).await?;

        let (has_vectors, cache, whose) = (kind.has_vectors(), self.cache.clone(), owner.clone());
        let open_all = move || {
            let (mut opened, mut damaged) = (HashMap::new(), Vec::new());
            for (id, document) in ids.into_iter().zip(&mut documents) {
                if let Some(row) = rows.remove(&id) {
                    let is_ready = row.record.is_ready();
                    let vectors = (has_vectors && is_ready).then(|| vectors.remove(&id).unwrap_or_default());
                    let bytes = row.terms.iter().chain(vectors.iter().map(|(_, bytes)| bytes)).map(Vec::len).sum();
                    let Some(index) = open(&row, vectors, &document.text).map(Arc::new) else {
                        damaged.push(id);
                        continue;
                    };
                    if is_ready {
                        cache.insert(&whose, &id, index.clone(), bytes);
                    }
                    opened.insert(id.clone(), index);
                }
                document.index = document.index.take().or_else(|| opened.get(&id).cloned());
            }
            Ok((documents, damaged))
        };
        let (documents, damaged) = self.compute.run(open_all).await?;
        for id in damaged {
            // The request needs no stored index, and the next one finds the damage again.
            _ = self.rebuild(owner, &id, &kind).await.inspect_err(ApiError::log);
        }
        Ok(documents)
    }

    /// Drops from memory those of documents that expired, or were deleted elsewhere or while they were read.
    pub async fn forget_unstored(&self) -> Result<(), ApiError> {
        for (owner, ids) in self.cache.documents() {
            let ids: Vec<&str> = ids.iter().map(String::as_str).collect();
            let stored: HashMap<_, _> = self.store.document_sizes(&owner, &ids).await?.into_iter().collect();
            ids.into_iter().filter(|&id| !stored.contains_key(id)).for_each(|id| self.cache.forget(&owner, id));
        }
        Ok(())
    }

    pub async fn rebuild(&self, owner: &Owner, id: &str, kind: &IndexKind) -> Result<(), ApiError> {
        tracing::warn!(document_id = id, "a stored index is damaged, and is made again");
        self.store.reset_index(owner, id, kind).await?;
        self.queued.notify_one();
        Ok(())
    }
}

pub fn terms_of(text: &str) -> Terms {
    let index = DocumentIndex::new(text);
    Terms { bytes: index.to_bytes(), passages: index.passage_count() }
}

/// None if it is damaged. `vectors` come with the number of their passages.
pub fn open(row: &IndexRow, vectors: Option<(usize, Vec<u8>)>, text: &str) -> Option<DocumentIndex> {
    let index = DocumentIndex::from_bytes(row.terms.as_ref()?, text)?;
    let passages = index.passage_count();
    match vectors {
        _ if passages != row.record.passages => None,
        Some((embedded, vectors)) => (embedded == passages).then(|| index.with_vectors(vectors)),
        None => Some(index),
    }
}
