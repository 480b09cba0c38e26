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

/// So few that their rows take little memory beside the indexes that are made of them.
const READ_AT_ONCE: usize = 250;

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
        let to_hash = owner.clone();
        let identify = move || Ok((documents.iter().map(|document| document.id_for(&to_hash)).collect(), documents));
        let (ids, mut documents): (Vec<String>, _) = self.compute.run(identify).await?;
        let indexes = self.fetch(owner, &Vec::from_iter(ids.iter().map(String::as_str))).await?;
        let match_up = move || {
            let mut damaged = HashSet::new();
            for ((id, document), index) in ids.into_iter().zip(&mut documents).zip(indexes) {
                document.index = index;
                damaged.extend(document.index.take_if(|index| !index.is_of(&document.text)).map(|_| id));
            }
            Ok((documents, damaged))
        };
        let (documents, damaged) = self.compute.run(match_up).await?;
        self.rebuild_each(owner, damaged).await.map(|()| documents)
    }

    /// One for each of `ids`, from memory or from the store.
    pub async fn fetch(&self, owner: &Owner, ids: &[&str]) -> Result<Vec<Option<Arc<DocumentIndex>>>, ApiError> {
        let cached: Vec<_> = ids.iter().map(|id| self.cache.get(owner, id)).collect();
        let uncached = ids.iter().zip(&cached).filter(|(_, index)| index.is_none()).map(|(&id, _)| id);
        let mut read = HashMap::new();
        for ids in Vec::from_iter(uncached.collect::<HashSet<_>>()).chunks(READ_AT_ONCE) {
            read.extend(self.read(owner, ids).await?);
        }
        Ok(cached.into_iter().zip(ids).map(|(index, &id)| index.or_else(|| read.get(id).cloned())).collect())
    }

    async fn read(&self, owner: &Owner, ids: &[&str]) -> Result<Vec<(String, Arc<DocumentIndex>)>, ApiError> {
        let kind = self.model.index_kind()?;
        let (rows, has_vectors) = (self.store.indexes(owner, ids, &kind).await?, kind.has_vectors());
        // Only now, so that an index which gets ready in between is not taken for one that has lost vectors.
        let ready = rows.iter().filter(|(_, row)| has_vectors && row.record.is_ready()).map(|(id, _)| id.as_str());
        let ready = Vec::from_iter(ready);
        let mut vectors = self.store.vectors(owner, &ready, &kind).await?;

        let (cache, whose) = (self.cache.clone(), owner.clone());
        let open_all = move || {
            let (mut opened, mut damaged) = (Vec::new(), HashSet::new());
            for (id, row) in rows {
                let is_ready = row.record.is_ready();
                let vectors = (has_vectors && is_ready).then(|| vectors.remove(&id).unwrap_or_default());
                let bytes = row.terms.iter().chain(vectors.iter().map(|(_, bytes)| bytes)).map(Vec::len).sum();
                let Some(index) = open(&row, vectors).map(Arc::new) else {
                    damaged.insert(id);
                    continue;
                };
                if is_ready {
                    cache.insert(&whose, &id, index.clone(), bytes);
                }
                opened.push((id, index));
            }
            Ok((opened, damaged))
        };
        let (opened, damaged) = self.compute.run(open_all).await?;
        self.rebuild_each(owner, damaged).await.map(|()| opened)
    }

    async fn rebuild_each(&self, owner: &Owner, damaged: HashSet<String>) -> Result<(), ApiError> {
        for id in damaged {
            self.cache.forget(owner, &id);
            // The request needs no stored index, and the next one finds the damage again.
            _ = self.rebuild(owner, &id, &self.model.index_kind()?).await.inspect_err(ApiError::log);
        }
        Ok(())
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
pub fn open(row: &IndexRow, vectors: Option<(usize, Vec<u8>)>) -> Option<DocumentIndex> {
    let index = DocumentIndex::from_bytes(row.terms.as_ref()?)?;
    let passages = index.passage_count();
    match vectors {
        _ if passages != row.record.passages => None,
        Some((embedded, vectors)) => (embedded == passages).then(|| index.with_vectors(vectors)),
        None => Some(index),
    }
}
