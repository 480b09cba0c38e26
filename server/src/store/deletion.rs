//! Deletes answers and documents, with all that hangs on them.

use std::collections::HashSet;

use super::columns::sought;
use super::database::Store;
use super::transaction::OwnerTransaction;
use crate::owner::Owner;

const ANSWERS_OF: &str = "SELECT answer_id FROM answer_documents WHERE owner = $1 AND document_id = $2";
const DOCUMENTS_OF: &str = "SELECT document_id FROM answer_documents WHERE owner = $1 AND answer_id = $2";

impl Store {
    /// The ids of the answers and jobs that list a document.
    pub async fn answers_listing(&self, owner: &Owner, document: &str) -> sqlx::Result<Vec<String>> {
        sqlx::query_scalar(ANSWERS_OF).bind(owner.as_str()).bind(&*sought(document)).fetch_all(&self.pool).await
    }

    /// Its job goes with it, and so do its inline documents that no other answer lists. Returns their ids, or None
    /// if the answer did not exist.
    pub async fn delete_answer(&self, owner: &Owner, id: &str) -> sqlx::Result<Option<Vec<String>>> {
        if !self.has("SELECT id FROM answers WHERE owner = $1 AND id = $2", owner, id).await? {
            return Ok(None);
        }
        let mut transaction = self.begin_removing(owner).await?;
        let documents = transaction.delete_answer(&sought(id)).await;
        self.finish_deletion(transaction, documents).await
    }

    /// The answers that list it go too, but for those in `spared`, which only forget it. Returns the ids of all the
    /// documents that went, or None if this one did not exist.
    pub async fn delete_document(
        &self,
        owner: &Owner,
        id: &str,
        spared: &HashSet<String>,
    ) -> sqlx::Result<Option<Vec<String>>> {
        if !self.has("SELECT id FROM documents WHERE owner = $1 AND id = $2", owner, id).await?
            && !self.has(ANSWERS_OF, owner, id).await?
        {
            return Ok(None);
        }
        let mut transaction = self.begin_removing(owner).await?;
        let documents = transaction.delete_with_answers(&sought(id), spared).await;
        self.finish_deletion(transaction, documents).await
    }

    /// Asked before removing, which frees the reserve for a moment and compacts the file.
    pub(super) async fn has(&self, sql: &'static str, owner: &Owner, id: &str) -> sqlx::Result<bool> {
        Ok(sqlx::query(sql).bind(owner.as_str()).bind(&*sought(id)).fetch_optional(&self.pool).await?.is_some())
    }

    pub(super) async fn finish_deletion<T>(
        &self,
        transaction: OwnerTransaction<'_>,
        deleted: sqlx::Result<T>,
    ) -> sqlx::Result<T> {
        let outcome = async move {
            let deleted = deleted?;
            transaction.commit().await.map(|()| deleted)
        };
        let outcome = outcome.await;
        // Whatever happened, for it takes the reserve back.
        self.erase_deleted().await;
        outcome
    }
}

impl OwnerTransaction<'_> {
    /// As [`Store::delete_answer`].
    pub async fn delete_answer(&mut self, id: &str) -> sqlx::Result<Option<Vec<String>>> {
        let listed = self.ids(DOCUMENTS_OF, id).await?;
        if self.delete("DELETE FROM answers WHERE owner = $1 AND id = $2 RETURNING bytes", id).await? == 0 {
            return Ok(None);
        }
        self.delete_unlisted(listed).await.map(Some)
    }

    /// Those of `documents` that are inline, and that no answer or batch lists. Returns their ids.
    pub(super) async fn delete_unlisted(&mut self, documents: Vec<String>) -> sqlx::Result<Vec<String>> {
        const UNLISTED: &str = "DELETE FROM documents WHERE owner = $1 AND id = $2 AND is_inline = 1 \
                                AND NOT EXISTS (SELECT 1 FROM answer_documents WHERE owner = $1 AND document_id = $2) \
                                AND NOT EXISTS (SELECT 1 FROM batch_documents WHERE owner = $1 AND document_id = $2) \
                                RETURNING bytes + source_bytes";
        let mut deleted = Vec::new();
        for document in documents {
            if self.delete(UNLISTED, &document).await? > 0 {
                deleted.push(document);
            }
        }
        Ok(deleted)
    }

    /// One that no answer lists. Returns whether it existed.
    pub async fn delete_document(&mut self, id: &str) -> sqlx::Result<bool> {
        const DELETE: &str = "DELETE FROM documents WHERE owner = $1 AND id = $2 RETURNING bytes + source_bytes";
        Ok(self.delete(DELETE, id).await? > 0)
    }

    async fn delete_with_answers(&mut self, id: &str, spared: &HashSet<String>) -> sqlx::Result<Option<Vec<String>>> {
        const UNLINK: &str = "DELETE FROM answer_documents WHERE owner = $1 AND document_id = $2";
        let mut deleted = Vec::new();
        for answer_id in self.ids(ANSWERS_OF, id).await? {
            let answer = if spared.contains(&answer_id) { self.answer(&answer_id).await? } else { None };
            // Its other documents may have been deleted since it was spared.
            match answer.filter(|answer| answer.lists_other_than(id)) {
                Some(answer) => self.set_reply(&answer_id, &answer.without_document(id)).await?,
                None => deleted.extend(self.delete_answer(&answer_id).await?.unwrap_or_default()),
            }
        }
        self.execute(UNLINK, id).await?;
        if self.delete_document(id).await? {
            deleted.push(id.to_owned());
        }
        Ok(Some(deleted).filter(|deleted| !deleted.is_empty()))
    }
}
