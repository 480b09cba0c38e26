//! The queue of indexes that are not ready.
//!
//! A lease only spares replicas the same work. What keeps an index right is that a result is stored only where the
//! index still stands at its start, in the owner's transaction, which a deletion takes too.

use std::ops::Range;
use std::time::Duration;

use sqlx::Row;

use super::columns::after;
use super::database::Store;
use super::indexes::{IndexKind, Terms, checksum, index_record};
use super::records::IndexRecord;
use crate::owner::Owner;

/// Each turn in a row that stores nothing doubles the next lease, up to so many times.
const MOST_DOUBLINGS: i64 = 8;

/// A turn at one document's index.
pub struct IndexLease {
    pub owner: Owner,
    pub document: String,
    /// None if the terms are still to be made.
    pub record: Option<IndexRecord>,
}

impl Store {
    /// Owners take turns, and of an owner's indexes that which is nearest to its end comes first. A turn that fails
    /// or is killed leaves its lease to run out, so that its document is tried ever more rarely.
    pub async fn lease_index(&self, kind: &IndexKind, term: Duration) -> sqlx::Result<Option<IndexLease>> {
        const OWNER: &str = "SELECT owner FROM owners WHERE EXISTS (SELECT 1 FROM document_indexes \
                             WHERE kind = $1 AND document_indexes.owner = owners.owner AND remaining > 0 \
                             AND lease_until <= $2) ORDER BY indexed_at LIMIT 1";
        const FIND: &str = "SELECT document_id, passages, remaining, attempts FROM document_indexes \
                            WHERE kind = $1 AND owner = $2 AND remaining > 0 AND lease_until <= $3 \
                            ORDER BY remaining LIMIT 1";
        const HOLD: &str = "UPDATE document_indexes SET lease_until = $4, attempts = attempts + 1 \
                            WHERE owner = $1 AND document_id = $2 AND kind = $3";
        loop {
            let now = self.clock().await?;
            let next = sqlx::query_scalar(OWNER).bind(kind.as_str()).bind(now).fetch_optional(&self.pool);
            let Some(owner) = self.promptly(next).await?.map(Owner::named) else { return Ok(None) };
            let mut transaction = self.begin(&owner).await?;
            let find = sqlx::query(FIND).bind(kind.as_str()).bind(owner.as_str()).bind(now);
            // Another replica may have been quicker.
            let Some(row) = find.fetch_optional(transaction.connection()).await? else { continue };
            let (document, attempts): (String, i64) = (row.try_get("document_id")?, row.try_get("attempts")?);
            let until = after(now, term * (1 << attempts.clamp(0, MOST_DOUBLINGS)));
            let hold = sqlx::query(HOLD).bind(owner.as_str()).bind(&document).bind(kind.as_str()).bind(until);
            hold.execute(transaction.connection()).await?;
            let served = sqlx::query("UPDATE owners SET indexed_at = $2 WHERE owner = $1").bind(owner.as_str());
            served.bind(now).execute(transaction.connection()).await?;
            transaction.commit().await?;
            return Ok(Some(IndexLease { owner, document, record: index_record(&row)? }));
        }
    }

    /// Ends the turn.
    pub async fn add_terms(&self, lease: &IndexLease, kind: &IndexKind, terms: &Terms) -> sqlx::Result<()> {
        let mut transaction = self.begin(&lease.owner).await?;
        transaction.insert_terms(&lease.document, kind, terms).await?;
        transaction.commit().await
    }

    /// Ends the turn, also with no passages. False if the index no longer stands at their start.
    pub async fn add_vectors(
        &self,
        lease: &IndexLease,
        kind: &IndexKind,
        passages: Range<usize>,
        vectors: &[u8],
    ) -> sqlx::Result<bool> {
        const ADVANCE: &str = "UPDATE document_indexes SET remaining = remaining - $5, lease_until = 0, attempts = 0 \
                               WHERE owner = $1 AND document_id = $2 AND kind = $3 AND passages - remaining = $4";
        const INSERT: &str = "INSERT INTO document_vectors (owner, document_id, kind, first_passage, passages, \
                              checksum, vectors) VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING";
        let query = |sql| {
            let query = sqlx::query(sql).bind(lease.owner.as_str()).bind(&lease.document).bind(kind.as_str());
            query.bind(passages.start as i64).bind(passages.len() as i64)
        };
        let mut transaction = self.begin(&lease.owner).await?;
        let is_next = query(ADVANCE).execute(transaction.connection()).await?.rows_affected() > 0;
        if is_next && !passages.is_empty() {
            query(INSERT).bind(checksum(vectors)).bind(vectors).execute(transaction.connection()).await?;
        }
        transaction.commit().await.map(|()| is_next)
    }

    /// Of all owners.
    pub async fn count_pending_indexes(&self, kind: &IndexKind) -> sqlx::Result<i64> {
        let query = sqlx::query_scalar("SELECT COUNT(*) FROM document_indexes WHERE kind = $1 AND remaining > 0");
        self.promptly(query.bind(kind.as_str()).fetch_one(&self.pool)).await
    }

    /// Notes that `kind` is in use, and queues each document that has no index of it. Returns how many.
    pub async fn queue_missing_indexes(&self, kind: &IndexKind) -> sqlx::Result<u64> {
        macro_rules! unindexed {
            () => {
                "NOT EXISTS (SELECT 1 FROM document_indexes \
                 WHERE document_indexes.owner = documents.owner AND document_id = id AND kind = $2)"
            };
        }
        const USE: &str =
            "INSERT INTO index_kinds (kind, used_at) VALUES ($1, $2) ON CONFLICT (kind) DO UPDATE SET used_at = $2";
        const FIND: &str = concat!("SELECT 1 FROM documents WHERE owner = $1 AND ", unindexed!(), " LIMIT 1");
        const QUEUE: &str = concat!(
            "INSERT INTO document_indexes (owner, document_id, kind) ",
            "SELECT owner, id, $2 FROM documents WHERE owner = $1 AND ",
            unindexed!()
        );
        let now = self.clock().await?;
        self.promptly(sqlx::query(USE).bind(kind.as_str()).bind(now).execute(&self.pool)).await?;
        let owners = sqlx::query_scalar("SELECT owner FROM owners WHERE stored_bytes > 0");
        let mut queued = 0;
        for owner in owners.fetch_all(&self.pool).await?.into_iter().map(Owner::named) {
            let find = sqlx::query(FIND).bind(owner.as_str()).bind(kind.as_str());
            if find.fetch_optional(&self.pool).await?.is_some() {
                let mut transaction = self.begin(&owner).await?;
                queued += transaction.execute(QUEUE, kind.as_str()).await?;
                transaction.commit().await?;
            }
        }
        Ok(queued)
    }

    /// Deletes the indexes of the kinds that no server has used for `age`. Returns how many.
    pub async fn drop_unused_indexes(&self, age: Duration) -> sqlx::Result<usize> {
        let before = self.clock().await? - age.as_millis() as i64;
        let unused = sqlx::query_scalar::<_, String>("SELECT kind FROM index_kinds WHERE used_at < $1").bind(before);
        let mut dropped = 0;
        for kind in unused.fetch_all(&self.pool).await? {
            let of_kind = sqlx::query_as("SELECT owner, document_id FROM document_indexes WHERE kind = $1").bind(&kind);
            let indexes: Vec<(String, String)> = of_kind.fetch_all(&self.pool).await?;
            for (owner, document) in indexes {
                let owner = Owner::named(owner);
                let mut transaction = self.begin(&owner).await?;
                dropped += usize::from(transaction.delete_index(&document, &kind).await?);
                transaction.commit().await?;
            }
            let forget = sqlx::query("DELETE FROM index_kinds WHERE kind = $1 AND used_at < $2");
            forget.bind(&kind).bind(before).execute(&self.pool).await?;
        }
        Ok(dropped)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::owner::Caller;
    use crate::store::{Missing, NewDocumentRow};

    const TERM: Duration = Duration::from_secs(3600);

    async fn add(store: &Store, kind: &IndexKind, owner: &str, id: &str, passages: usize) {
        let caller = Caller::unlimited(Owner::named(owner.into()));
        let (pages, extraction) = (&Default::default(), &Default::default());
        let (text, tokenizer, index_kind) = ("Text.", "", kind);
        let row = NewDocumentRow {
            id,
            title: None,
            text,
            tokens: 1,
            tokenizer,
            warnings: &[],
            pages,
            extraction,
            layout: &[],
            file: None,
            index_kind,
        };
        store.add_document(&caller, &row, &Terms { bytes: vec![0], passages }, &Default::default()).await.unwrap();
    }

    #[tokio::test]
    async fn owners_take_turns_and_a_huge_document_waits_for_its_owners_small_ones() {
        let (folder, kind) = (tempfile::tempdir().unwrap(), IndexKind::new(1, Some("a")));
        let store = Store::open(None, folder.path(), Missing::Create).await.unwrap();
        add(&store, &kind, "a", "a huge", 1_000_000).await;
        add(&store, &kind, "b", "b huge", 2_000_000).await;
        let mut turns = Vec::new();
        for turn in 0..10 {
            if turn == 2 {
                add(&store, &kind, "a", "a small", 2).await;
            }
            let lease = store.lease_index(&kind, TERM).await.unwrap().unwrap();
            let done = lease.record.unwrap().done;
            assert!(store.add_vectors(&lease, &kind, done..done + 1, &[1]).await.unwrap());
            turns.push(lease.document);
            // Owners are told apart by the millisecond.
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        let (of_a, of_b): (Vec<_>, Vec<_>) = turns.iter().partition(|document| document.starts_with('a'));
        assert_eq!(of_a, ["a huge", "a small", "a small", "a huge", "a huge"]);
        assert_eq!(of_b, ["b huge"; 5]);
    }

    #[tokio::test]
    async fn a_late_turn_stores_nothing() {
        let (folder, kind) = (tempfile::tempdir().unwrap(), IndexKind::new(1, Some("a")));
        let store = Store::open(None, folder.path(), Missing::Create).await.unwrap();
        add(&store, &kind, "a", "one", 9).await;
        let late = store.lease_index(&kind, Duration::ZERO).await.unwrap().unwrap();
        let lease = store.lease_index(&kind, TERM).await.unwrap().unwrap();
        assert!(store.lease_index(&kind, TERM).await.unwrap().is_none());
        assert!(store.add_vectors(&lease, &kind, 0..2, &[1, 2]).await.unwrap());
        assert!(!store.add_vectors(&late, &kind, 0..3, &[7, 8, 9]).await.unwrap());
        assert_eq!(store.vectors(&lease.owner, &["one"], &kind).await.unwrap()["one"], (2, vec![1, 2]));

        store.delete_document(&lease.owner, "one", &Default::default()).await.unwrap();
        assert!(!store.add_vectors(&lease, &kind, 2..3, &[3]).await.unwrap());
        store.add_terms(&lease, &kind, &Terms { bytes: vec![0], passages: 9 }).await.unwrap();
        assert!(store.vectors(&lease.owner, &["one"], &kind).await.unwrap().is_empty());
        assert!(store.indexes(&lease.owner, &["one"], &kind).await.unwrap().is_empty());
    }
}
