//! Deletes what is older than the operator allows.

use std::time::Duration;

use super::database::Store;
use crate::owner::Owner;

const ANSWERS: &str = "SELECT id FROM answers WHERE owner = $1 AND created_at < $2 \
                       AND id NOT IN (SELECT id FROM jobs WHERE owner = $1) LIMIT $3";
const DOCUMENTS: &str = "SELECT id FROM documents WHERE owner = $1 AND created_at < $2 \
                         AND NOT EXISTS (SELECT 1 FROM answer_documents WHERE owner = $1 AND document_id = documents.id) \
                         AND NOT EXISTS (SELECT 1 FROM batch_documents WHERE owner = $1 AND document_id = documents.id) \
                         AND COALESCE(renewed_at, 0) < $2 LIMIT $3";
const BATCHES: &str = "SELECT id FROM batches WHERE owner = $1 AND served_at < $2 AND created_at < $2 \
                       AND next_pair >= end_pair \
                       AND NOT EXISTS (SELECT 1 FROM jobs WHERE owner = $1 AND batch_id = batches.id) LIMIT $3";

impl Store {
    /// Deletes the answers and batches older than `age` that have ended, and the documents that were not uploaded within
    /// it and that none of the rest reads. Returns how many answers and documents. A transaction takes `at_once` of each.
    pub async fn expire(&self, age: Duration, at_once: i64) -> sqlx::Result<(usize, usize)> {
        let before = self.clock().await? - age.as_millis() as i64;
        let owners =
            sqlx::query_scalar("SELECT owner FROM owners WHERE stored_bytes > 0").fetch_all(&self.pool).await?;
        let mut deleted = (0, 0);
        for owner in owners.into_iter().map(Owner::named) {
            let expired = |sql| sqlx::query_scalar::<_, String>(sql).bind(owner.as_str()).bind(before).bind(at_once);
            // Asked first, because removing frees the reserve, which another program on the disk may then take.
            while expired(ANSWERS).fetch_optional(&self.pool).await?.is_some()
                || expired(DOCUMENTS).fetch_optional(&self.pool).await?.is_some()
                || expired(BATCHES).fetch_optional(&self.pool).await?.is_some()
            {
                let mut transaction = self.begin_removing(&owner).await?;
                let removing = async {
                    let (answers, mut inline) = (expired(ANSWERS).fetch_all(transaction.connection()).await?, 0);
                    for id in expired(BATCHES).fetch_all(transaction.connection()).await? {
                        inline += transaction.delete_bare_batch(&id).await?.len();
                    }
                    for id in &answers {
                        inline += transaction.delete_answer(id).await?.unwrap_or_default().len();
                    }
                    let documents = expired(DOCUMENTS).fetch_all(transaction.connection()).await?;
                    for id in &documents {
                        transaction.delete_document(id).await?;
                    }
                    Ok((answers.len(), inline + documents.len()))
                };
                let counts = removing.await;
                let (answers, documents) = self.finish_deletion(transaction, counts).await?;
                deleted = (deleted.0 + answers, deleted.1 + documents);
            }
        }
        Ok(deleted)
    }
}
