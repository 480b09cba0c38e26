//! Documents: their texts, and what is told of them.

use ear_ingest::{EXTRACTOR_VERSION, Format, PageMap};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::collections::Filing;
use super::columns::{damaged, from_json, now, sought, to_json};
use super::database::Store;
use super::indexes::{IndexKind, Terms, index_record};
use super::paging::{Listing, PageRequest};
use super::records::{DocumentRecord, Extraction, timestamp};
use super::transaction::{OwnerTransaction, check_room};
use crate::error::ApiError;
use crate::owner::{Caller, Owner};

const READ_BY_OLDER_RULES: &str =
    "The file was read by older rules, which let struck-out and hidden text through; upload it again to read it anew.";

/// Takes the owner and the kind of index first.
macro_rules! select_record {
    ($rest:literal) => {
        concat!(
            "SELECT id, created_at, title, tokens, characters, bytes, warnings, format, encoding, extractor_version, ",
            "page_starts, metadata, passages, remaining FROM documents LEFT JOIN document_indexes ",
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
    /// As [`ear_ingest::Layout::to_bytes`] gives it.
    pub layout: &'a [u8],
    pub file: Option<&'a [u8]>,
    /// Of the index that it is to get.
    pub index_kind: &'a IndexKind,
}

/// For the reserve, which allows for a text's terms and vectors. A file and a layout have none, and count for half.
pub(super) fn longest_text(documents: &[NewDocumentRow]) -> usize {
    documents.iter().map(|document| document.text.len() + document.source_bytes() / 2).max().unwrap_or(0)
}

pub struct DocumentRow {
    pub id: String,
    pub title: Option<String>,
    pub text: String,
    pub tokens: usize,
    pub tokenizer: String,
    pub pages: PageMap,
    pub layout: Vec<u8>,
    pub warnings: Vec<String>,
}

impl Store {
    pub async fn add_document(
        &self,
        caller: &Caller,
        document: &NewDocumentRow<'_>,
        terms: &Terms,
        filing: &Filing,
    ) -> Result<DocumentRecord, ApiError> {
        let mut transaction = self.begin_adding(&caller.owner, longest_text(std::slice::from_ref(document))).await?;
        let renewed_at = (!transaction.insert_document(document).await?).then(now);
        transaction.check_room(caller)?;
        transaction.insert_terms(document.id, document.index_kind, terms).await?;
        transaction.finish_upload(document.id, renewed_at, filing, document.index_kind).await
    }

    /// As if a stored document had been uploaded again.
    pub async fn renew_document(
        &self,
        owner: &Owner,
        id: &str,
        filing: &Filing,
        kind: &IndexKind,
    ) -> Result<DocumentRecord, ApiError> {
        self.begin(owner).await?.finish_upload(id, Some(now()), filing, kind).await
    }

    /// Refuses a question if the caller's limit has no room for its inline documents and one byte of its answer.
    pub async fn check_room(&self, caller: &Caller, inline: &[NewDocumentRow<'_>]) -> Result<(), ApiError> {
        if caller.limits.is_none() {
            return Ok(());
        }
        let mut added = 1;
        for document in inline {
            if !self.has_document(&caller.owner, document.id).await? {
                added += (document.text.len() + document.source_bytes()) as i64;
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
        collection: Option<&str>,
        page: PageRequest,
        kind: &IndexKind,
    ) -> sqlx::Result<Listing<DocumentRecord>> {
        if let Some(collection) = collection {
            let sql = select_record!(
                "AND EXISTS (SELECT 1 FROM collection_documents AS members \
                 WHERE members.owner = $1 AND collection = $3 AND members.document_id = id) \
                 AND (created_at, id) < ($4, $5) ORDER BY created_at DESC, id DESC LIMIT $6"
            );
            return page.fetch(&self.pool, sql, &[owner.as_str(), kind.as_str(), collection], record).await;
        }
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
        const SELECT: &str = "SELECT id, title, tokens, tokenizer, page_starts, warnings, format, encoding, \
                              extractor_version, texts.content, layouts.content AS layout FROM documents \
                              JOIN document_texts AS texts ON texts.owner = $1 AND texts.document_id = id \
                              LEFT JOIN document_layouts AS layouts ON layouts.owner = $1 AND layouts.document_id = id \
                              WHERE documents.owner = $1 AND id IN";
        let document = |row: &AnyRow| {
            Ok(DocumentRow {
                id: row.try_get("id")?,
                title: row.try_get("title")?,
                text: String::from_utf8(row.try_get("content")?).map_err(|error| damaged(error.utf8_error()))?,
                tokens: row.try_get::<i64, _>("tokens")? as usize,
                tokenizer: row.try_get("tokenizer")?,
                pages: pages(row)?,
                layout: row.try_get::<Option<_>, _>("layout")?.unwrap_or_default(),
                warnings: warnings(row)?,
            })
        };
        self.fetch_each(SELECT, &[owner.as_str()], ids, document).await
    }
}

impl OwnerTransaction<'_> {
    async fn finish_upload(
        mut self,
        id: &str,
        renewed_at: Option<i64>,
        filing: &Filing,
        kind: &IndexKind,
    ) -> Result<DocumentRecord, ApiError> {
        const RENEW: &str = "UPDATE documents SET renewed_at = $3, is_inline = 0 WHERE owner = $1 AND id = $2";
        let renew = sqlx::query(RENEW).bind(self.owner).bind(id).bind(renewed_at);
        if renew.execute(self.connection()).await?.rows_affected() == 0 {
            return Err(ApiError::not_found("document", id));
        }
        self.file_document(id, filing).await?;
        let query = sqlx::query(select_record!("AND id = $3")).bind(self.owner).bind(kind.as_str()).bind(id);
        let row = query.fetch_one(self.connection()).await?;
        self.commit().await?;
        Ok(record(&row)?)
    }

    /// Returns whether it is new, in which case it counts as inline. One that is there keeps its row, and takes the newer token count.
    pub async fn insert_document(&mut self, document: &NewDocumentRow<'_>) -> sqlx::Result<bool> {
        const FIND: &str = "SELECT tokenizer FROM documents WHERE owner = $1 AND id = $2";
        const RECOUNT: &str = "UPDATE documents SET tokens = $3, tokenizer = $4 WHERE owner = $1 AND id = $2";
        const INSERT: &str = "INSERT INTO documents (owner, id, tokens, tokenizer, created_at, title, bytes, characters, \
                              warnings, format, encoding, extractor_version, page_starts, is_inline) \
                              VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, 1)";
        const INSERT_TEXT: &str = "INSERT INTO document_texts (owner, document_id, content) VALUES ($1, $2, $3)";
        let &NewDocumentRow { id, title, text, tokens, tokenizer, warnings, pages, extraction, index_kind, .. } =
            document;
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
                .bind(extraction.format.name())
                .bind(&extraction.encoding)
                .bind(extraction.extractor_version.map(i64::from))
                .bind(to_json(pages)?)
                .execute(self.connection())
                .await?;
            sqlx::query(INSERT_TEXT).bind(self.owner).bind(id).bind(text.as_bytes()).execute(self.connection()).await?;
            self.added += text.len() as i64;
        } else if counted_by.as_deref() != Some(tokenizer) {
            query(RECOUNT).execute(self.connection()).await?;
        }
        self.update_source(document, counted_by.is_none()).await?;
        self.queue_index(id, index_kind).await.map(|()| counted_by.is_none())
    }
}

fn warnings(row: &AnyRow) -> sqlx::Result<Vec<String>> {
    let mut warnings: Vec<String> = from_json("list of warnings", &row.try_get::<String, _>("warnings")?)?;
    let Extraction { format, extractor_version, .. } = extraction(row)?;
    if format != Format::Text && extractor_version < Some(EXTRACTOR_VERSION) {
        warnings.push(READ_BY_OLDER_RULES.into());
    }
    Ok(warnings)
}

fn pages(row: &AnyRow) -> sqlx::Result<PageMap> {
    serde_json::from_str(&row.try_get::<String, _>("page_starts")?).map_err(damaged)
}

fn extraction(row: &AnyRow) -> sqlx::Result<Extraction> {
    let name: String = row.try_get("format")?;
    let format = Format::named(&name);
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
        warnings: warnings(row)?,
        metadata: from_json("document's metadata", &row.try_get::<String, _>("metadata")?)?,
        index: index_record(row)?,
    })
}
