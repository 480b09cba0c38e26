//! Documents' indexes: the terms in one piece, and the vectors in runs of passages. They go with their document.

use std::collections::HashMap;

use sqlx::Row;
use sqlx::any::AnyRow;

use super::database::Store;
use super::records::IndexRecord;
use super::transaction::OwnerTransaction;
use crate::owner::Owner;

/// What makes an index. One of another kind is of no use, and is never read. No index is of the default kind.
#[derive(Clone, Default)]
pub struct IndexKind(String);

impl IndexKind {
    pub fn new(version: u32, embedder: Option<&str>) -> Self {
        Self(embedder.map_or_else(|| version.to_string(), |fingerprint| format!("{version}/{fingerprint}")))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    pub fn has_vectors(&self) -> bool {
        self.0.contains('/')
    }
}

pub struct Terms {
    pub bytes: Vec<u8>,
    pub passages: usize,
}

/// An index whose terms were stored.
pub struct IndexRow {
    pub record: IndexRecord,
    /// None if they are lost. Retrieval tells whether they are damaged.
    pub terms: Option<Vec<u8>>,
}

struct VectorRun {
    document: String,
    first_passage: i64,
    passages: i64,
    /// None if they are damaged.
    vectors: Option<Vec<u8>>,
}

impl Store {
    /// By document, for those of `ids` whose terms were stored.
    pub async fn indexes(
        &self,
        owner: &Owner,
        ids: &[&str],
        kind: &IndexKind,
    ) -> sqlx::Result<HashMap<String, IndexRow>> {
        const SELECT: &str = "SELECT document_id, passages, remaining, terms \
                              FROM document_indexes LEFT JOIN document_terms USING (owner, document_id, kind) \
                              WHERE owner = $1 AND kind = $2 AND document_id IN";
        let index = |row: &AnyRow| {
            let Some(record) = index_record(row)? else { return Ok(None) };
            Ok(Some((row.try_get("document_id")?, IndexRow { record, terms: row.try_get("terms").ok() })))
        };
        Ok(self.fetch_each(SELECT, &[owner.as_str(), kind.as_str()], ids, index).await?.into_iter().flatten().collect())
    }

    /// By document: how many passages from the first on have intact vectors, and those vectors.
    pub async fn vectors(
        &self,
        owner: &Owner,
        ids: &[&str],
        kind: &IndexKind,
    ) -> sqlx::Result<HashMap<String, (usize, Vec<u8>)>> {
        const SELECT: &str = "SELECT document_id, first_passage, passages, checksum, vectors FROM document_vectors \
                              WHERE owner = $1 AND kind = $2 AND document_id IN";
        let run = |row: &AnyRow| {
            Ok(VectorRun {
                document: row.try_get("document_id")?,
                first_passage: row.try_get("first_passage")?,
                passages: row.try_get("passages")?,
                vectors: intact_vectors(row),
            })
        };
        let mut runs = self.fetch_each(SELECT, &[owner.as_str(), kind.as_str()], ids, run).await?;
        runs.sort_by_key(|run| run.first_passage);
        let mut joined = HashMap::<_, (usize, Vec<u8>)>::new();
        for VectorRun { document, first_passage, passages, vectors } in runs {
            let (count, all) = joined.entry(document).or_default();
            if let Some(vectors) = vectors.filter(|_| first_passage == *count as i64) {
                *count = count.saturating_add(passages as usize);
                if all.is_empty() { *all = vectors } else { all.extend_from_slice(&vectors) }
            }
        }
        Ok(joined)
    }

    /// Has a damaged index made again from the start, unless its document is gone.
    pub async fn reset_index(&self, owner: &Owner, id: &str, kind: &IndexKind) -> sqlx::Result<()> {
        let mut transaction = self.begin(owner).await?;
        if transaction.delete_index(id, kind.as_str()).await? {
            transaction.queue_index(id, kind).await?;
        }
        transaction.commit().await
    }
}

impl OwnerTransaction<'_> {
    /// Leaves an index that is there as it is.
    pub async fn queue_index(&mut self, id: &str, kind: &IndexKind) -> sqlx::Result<()> {
        const INSERT: &str =
            "INSERT INTO document_indexes (owner, document_id, kind) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        sqlx::query(INSERT).bind(self.owner).bind(id).bind(kind.as_str()).execute(self.connection()).await.map(drop)
    }

    /// Does nothing if the index has its terms, or its document is gone.
    pub async fn insert_terms(&mut self, id: &str, kind: &IndexKind, terms: &Terms) -> sqlx::Result<()> {
        const COUNT: &str = "UPDATE document_indexes SET passages = $4, remaining = $5, lease_until = 0, attempts = 0 \
                             WHERE owner = $1 AND document_id = $2 AND kind = $3 AND passages IS NULL";
        const INSERT: &str = "INSERT INTO document_terms (owner, document_id, kind, terms) \
                              VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        let owner = self.owner;
        let query = |sql| sqlx::query(sql).bind(owner).bind(id).bind(kind.as_str());
        let passages = terms.passages as i64;
        let count = query(COUNT).bind(passages).bind(if kind.has_vectors() { passages } else { 0 });
        if count.execute(self.connection()).await?.rows_affected() > 0 {
            query(INSERT).bind(terms.bytes.as_slice()).execute(self.connection()).await?;
        }
        Ok(())
    }

    /// With its terms and vectors. Returns whether it existed.
    pub async fn delete_index(&mut self, id: &str, kind: &str) -> sqlx::Result<bool> {
        let delete = sqlx::query("DELETE FROM document_indexes WHERE owner = $1 AND document_id = $2 AND kind = $3");
        Ok(delete.bind(self.owner).bind(id).bind(kind).execute(self.connection()).await?.rows_affected() > 0)
    }
}

/// From the columns `passages` and `remaining`. None until the terms are stored.
pub(super) fn index_record(row: &AnyRow) -> sqlx::Result<Option<IndexRecord>> {
    let Some(passages) = row.try_get::<Option<i64>, _>("passages")? else { return Ok(None) };
    let (passages, remaining) = (passages as usize, row.try_get::<i64, _>("remaining")? as usize);
    Ok(Some(IndexRecord { passages, done: passages.saturating_sub(remaining) }))
}

pub(super) fn checksum(bytes: &[u8]) -> i64 {
    crc32fast::hash(bytes).into()
}

fn intact_vectors(row: &AnyRow) -> Option<Vec<u8>> {
    let bytes: &[u8] = row.try_get("vectors").ok()?;
    (row.try_get::<i64, _>("checksum").ok()? == checksum(bytes)).then(|| bytes.to_vec())
}
