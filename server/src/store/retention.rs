//! Deletes what is older than the operator allows.

use std::time::Duration;

use super::database::Store;
use crate::owner::Owner;

const ANSWERS: &str = "SELECT id FROM answers WHERE owner = $1 AND created_at < $2 \
                       AND id NOT IN (SELECT id FROM jobs WHERE owner = $1) LIMIT $3";
const DOCUMENTS: &str = "SELECT id FROM documents WHERE owner = $1 AND created_at < $2 \
                         AND NOT EXISTS (SELECT 1 FROM answer_documents WHERE owner = $1 AND document_id = documents.id) \
                         AND COALESCE(renewed_at, 0) < $2 LIMIT $3";

impl Store {
    /// Deletes the answers older than `age` that have ended, and the documents that were not uploaded within
    /// it and that no remaining answer reads. Returns how many of each. A transaction takes up to `batch` of each.
    pub async fn expire(&self, age: Duration, batch: i64) -> sqlx::Result<(usize, usize)> {
        let before = self.clock().await? - age.as_millis() as i64;
        let owners =
            sqlx::query_scalar("SELECT owner FROM owners WHERE stored_bytes > 0").fetch_all(&self.pool).await?;
        let mut deleted = (0, 0);
        for owner in owners.into_iter().map(Owner::named) {
            loop {
                let mut transaction = self.begin_removing(&owner).await?;
                let expired = |sql| sqlx::query_scalar::<_, String>(sql).bind(owner.as_str()).bind(before).bind(batch);
                let answers = expired(ANSWERS).fetch_all(transaction.connection()).await?;
                for id in &answers {
                    deleted.1 += transaction.delete_answer(id).await?.unwrap_or_default().len();
                }
                let documents = expired(DOCUMENTS).fetch_all(transaction.connection()).await?;
                for id in &documents {
                    transaction.delete_document(id).await?;
                }
                if answers.is_empty() && documents.is_empty() {
                    break;
                }
                transaction.commit().await?;
                self.erase_deleted().await;
                deleted = (deleted.0 + answers.len(), deleted.1 + documents.len());
            }
        }
        // The last transaction has left the reserve free.
        self.erase_deleted().await;
        Ok(deleted)
    }
}
