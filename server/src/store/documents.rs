//! Documents: their texts, and what is told of them.

use ear_ingest::{Format, PageMap};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::columns::{damaged, now, sought, to_json};
use super::database::Store;
use super::indexes::{IndexKind, Terms, index_record};
use super::paging::{Listing, PageRequest};
use super::records::{DocumentRecord, Extraction, timestamp};
use super::transaction::{OwnerTransaction, check_room};
use crate::error::ApiError;
use crate::owner::{Caller, Owner};

/// Takes the owner and the kind of index first.
macro_rules! select_record {
    ($rest:literal) => {
        concat!(
            "SELECT id, created_at, title, tokens, characters, bytes, warnings, format, encoding, extractor_version, ",
            "page_starts, passages, remaining FROM documents LEFT JOIN document_indexes ",
            "ON document_indexes.owner = $1 AND document_id = id AND kind = $2 WHERE documents.owner = $1 ",
            $rest
        )
    };
}

pub struct NewDocumentRow<'a> {
    pub id: &'a str,
    pub title: Option<&'a str>,
    pub text: &'a str,
    pub tokens: usize,
    /// The fingerprint of the tokenizer that counted.
    pub tokenizer: &'a str,
    pub warnings: &'a [String],
    pub pages: &'a PageMap,
    pub extraction: &'a Extraction,
    /// Of the index that it is to get.
    pub index_kind: &'a IndexKind,
}

pub struct DocumentRow {
    pub id: String,
    pub title: Option<String>,
    pub text: String,
    pub tokens: usize,
    pub tokenizer: String,
    pub pages: PageMap,
}

impl Store {
    pub async fn add_document(
        &self,
        caller: &Caller,
        document: &NewDocumentRow<'_>,
        terms: &Terms,
    ) -> Result<DocumentRecord, ApiError> {
        let mut transaction = self.begin(&caller.owner).await?;
        if !transaction.insert_document(document).await? {
            let renew = sqlx::query("UPDATE documents SET renewed_at = $3 WHERE owner = $1 AND id = $2");
            renew.bind(transaction.owner).bind(document.id).bind(now()).execute(transaction.connection()).await?;
        }
        transaction.check_room(caller)?;
        transaction.insert_terms(document.id, document.index_kind, terms).await?;
        let query = sqlx::query(select_record!("AND id = $3")).bind(transaction.owner);
        let row =
            query.bind(document.index_kind.as_str()).bind(document.id).fetch_one(transaction.connection()).await?;
        transaction.commit().await?;
        Ok(record(&row)?)
    }

    /// Refuses a question if the caller's limit has no room for its inline documents and one byte of its answer.
    pub async fn check_room(&self, caller: &Caller, inline: &[NewDocumentRow<'_>]) -> Result<(), ApiError> {
        if caller.limits.is_none() {
            return Ok(());
        }
        let mut added = 1;
        for document in inline {
            if !self.has_document(&caller.owner, document.id).await? {
                added += document.text.len() as i64;
            }
        }
        check_room(caller, self.stored_bytes(&caller.owner).await?, added)
    }

    pub async fn has_document(&self, owner: &Owner, id: &str) -> sqlx::Result<bool> {
        let query = sqlx::query("SELECT 1 FROM documents WHERE owner = $1 AND id = $2").bind(owner.as_str()).bind(id);
        Ok(query.fetch_optional(&self.pool).await?.is_some())
    }

    pub async fn document(&self, owner: &Owner, id: &str, kind: &IndexKind) -> sqlx::Result<Option<DocumentRecord>> {
        let query = sqlx::query(select_record!("AND id = $3")).bind(owner.as_str()).bind(kind.as_str());
        query.bind(&*sought(id)).fetch_optional(&self.pool).await?.as_ref().map(record).transpose()
    }

    pub async fn documents(
        &self,
        owner: &Owner,
        page: PageRequest,
        kind: &IndexKind,
    ) -> sqlx::Result<Listing<DocumentRecord>> {
        let sql = select_record!("AND (created_at, id) < ($3, $4) ORDER BY created_at DESC, id DESC LIMIT $5");
        page.fetch(&self.pool, sql, &[owner.as_str(), kind.as_str()], record).await
    }

    /// The id and the bytes of text of each of `ids` that exists, in any order.
    pub async fn document_sizes(&self, owner: &Owner, ids: &[&str]) -> sqlx::Result<Vec<(String, usize)>> {
        let size = |row: &AnyRow| Ok((row.try_get("id")?, row.try_get::<i64, _>("bytes")? as usize));
        self.fetch_each("SELECT id, bytes FROM documents WHERE owner = $1 AND id IN", &[owner.as_str()], ids, size)
            .await
    }

    /// Each of `ids` that exists, in any order.
    pub async fn document_texts(&self, owner: &Owner, ids: &[&str]) -> sqlx::Result<Vec<DocumentRow>> {
        const SELECT: &str =
            "SELECT id, title, tokens, tokenizer, content, page_starts FROM documents WHERE owner = $1 AND id IN";
        let document = |row: &AnyRow| {
            Ok(DocumentRow {
                id: row.try_get("id")?,
                title: row.try_get("title")?,
                text: String::from_utf8(row.try_get("content")?).map_err(|error| damaged(error.utf8_error()))?,
                tokens: row.try_get::<i64, _>("tokens")? as usize,
                tokenizer: row.try_get("tokenizer")?,
                pages: pages(row)?,
            })
        };
        self.fetch_each(SELECT, &[owner.as_str()], ids, document).await
    }

    /// Deletes the document, its indexes and every answer that read it. Returns whether it existed.
    pub async fn delete_document(&self, owner: &Owner, id: &str) -> sqlx::Result<bool> {
        let mut transaction = self.begin(owner).await?;
        let existed = transaction.delete_document(&sought(id)).await?;
        if existed {
            transaction.commit().await?;
            self.erase_deleted().await;
        }
        Ok(existed)
    }
}

impl OwnerTransaction<'_> {
    /// Returns whether the document is new. One that is there keeps its row, and takes the newer token count.
    pub async fn insert_document(&mut self, document: &NewDocumentRow<'_>) -> sqlx::Result<bool> {
        const FIND: &str = "SELECT tokenizer FROM documents WHERE owner = $1 AND id = $2";
        const RECOUNT: &str = "UPDATE documents SET tokens = $3, tokenizer = $4 WHERE owner = $1 AND id = $2";
        const INSERT: &str = "INSERT INTO documents (owner, id, tokens, tokenizer, created_at, title, bytes, characters, \
                              warnings, content, format, encoding, extractor_version, page_starts) \
                              VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)";
        let &NewDocumentRow { id, title, text, tokens, tokenizer, warnings, pages, extraction, index_kind } = document;
        let find = sqlx::query_scalar(FIND).bind(self.owner).bind(id);
        let counted_by: Option<String> = find.fetch_optional(self.connection()).await?;
        let query = |sql| sqlx::query(sql).bind(self.owner).bind(id).bind(tokens as i64).bind(tokenizer);
        if counted_by.is_none() {
            query(INSERT)
                .bind(now())
                .bind(title)
                .bind(text.len() as i64)
                .bind(text.chars().count() as i64)
                .bind(to_json(&warnings)?)
                .bind(text.as_bytes())
                .bind(extraction.format.name())
                .bind(&extraction.encoding)
                .bind(extraction.extractor_version.map(i64::from))
                .bind(to_json(pages)?)
                .execute(self.connection())
                .await?;
            self.added += text.len() as i64;
        } else if counted_by.as_deref() != Some(tokenizer) {
            query(RECOUNT).execute(self.connection()).await?;
        }
        self.queue_index(id, index_kind).await?;
        Ok(counted_by.is_none())
    }

    pub async fn delete_document(&mut self, id: &str) -> sqlx::Result<bool> {
        const ANSWERS: &str = "DELETE FROM answers WHERE owner = $1 AND id IN \
                               (SELECT answer_id FROM answer_documents WHERE owner = $1 AND document_id = $2) \
                               RETURNING bytes";
        self.delete(ANSWERS, id).await?;
        Ok(self.delete("DELETE FROM documents WHERE owner = $1 AND id = $2 RETURNING bytes", id).await? > 0)
    }
}

fn pages(row: &AnyRow) -> sqlx::Result<PageMap> {
    serde_json::from_str(&row.try_get::<String, _>("page_starts")?).map_err(damaged)
}

fn extraction(row: &AnyRow) -> sqlx::Result<Extraction> {
    let name: String = row.try_get("format")?;
    let format = Format::ALL.into_iter().find(|format| format.name() == name);
    Ok(Extraction {
        format: format.ok_or_else(|| damaged(format!("a document has the unknown format {name:?}")))?,
        encoding: row.try_get("encoding")?,
        extractor_version: row.try_get::<Option<i64>, _>("extractor_version")?.map(|version| version as u32),
    })
}

fn record(row: &AnyRow) -> sqlx::Result<DocumentRecord> {
    let count = |column| row.try_get::<i64, _>(column).map(i64::cast_unsigned);
    Ok(DocumentRecord {
        id: row.try_get("id")?,
        created_at: timestamp(row.try_get("created_at")?),
        title: row.try_get("title")?,
        tokens: count("tokens")?,
        characters: count("characters")?,
        bytes: count("bytes")?,
        pages: pages(row)?.count(),
        extraction: extraction(row)?,
        warnings: serde_json::from_str(&row.try_get::<String, _>("warnings")?).map_err(damaged)?,
        index: index_record(row)?,
    })
}
