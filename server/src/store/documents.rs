use ear_ingest::{Format, PageMap};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::change::Change;
use super::{PageRequest, Store, damaged, now, sought, to_json};
use crate::api::{self, DocumentInfo, Page};
use crate::owner::{Caller, Owner};
use crate::problem::Problem;
use crate::source::{Origin, Source};

macro_rules! select_info {
    ($rest:literal) => {
        concat!(
            "SELECT id, created_at, title, tokens, characters, bytes, warnings, ",
            "format, encoding, extractor_version, page_starts FROM documents ",
            $rest
        )
    };
}

impl Store {
    /// `source` must have its id and its token count.
    pub async fn add_document(&self, caller: &Caller, source: &Source) -> Result<DocumentInfo, Problem> {
        let mut change = self.change(&caller.owner).await?;
        if !change.insert_document(source).await? {
            let renew = sqlx::query("UPDATE documents SET renewed_at = $3 WHERE owner = $1 AND id = $2");
            renew.bind(change.owner).bind(&source.id).bind(now()).execute(change.connection()).await?;
        }
        change.check_room(caller)?;
        let query = sqlx::query(select_info!("WHERE owner = $1 AND id = $2")).bind(change.owner).bind(&source.id);
        let row = query.fetch_one(change.connection()).await?;
        change.commit().await?;
        Ok(info(&row)?)
    }

    pub async fn has_document(&self, owner: &Owner, id: &str) -> sqlx::Result<bool> {
        let query = sqlx::query("SELECT 1 FROM documents WHERE owner = $1 AND id = $2").bind(owner.as_str()).bind(id);
        Ok(query.fetch_optional(&self.pool).await?.is_some())
    }

    pub async fn document_info(&self, owner: &Owner, id: &str) -> sqlx::Result<Option<DocumentInfo>> {
        let query = sqlx::query(select_info!("WHERE owner = $1 AND id = $2")).bind(owner.as_str()).bind(&*sought(id));
        query.fetch_optional(&self.pool).await?.as_ref().map(info).transpose()
    }

    pub async fn documents(&self, owner: &Owner, page: PageRequest) -> sqlx::Result<Page<DocumentInfo>> {
        let sql =
            select_info!("WHERE owner = $1 AND (created_at, id) < ($2, $3) ORDER BY created_at DESC, id DESC LIMIT $4");
        page.fetch(&self.pool, sql, owner, info).await
    }

    pub async fn document(&self, owner: &Owner, id: &str) -> sqlx::Result<Option<Source>> {
        let query = sqlx::query(
            "SELECT title, tokens, tokenizer, content, format, encoding, extractor_version, page_starts \
             FROM documents WHERE owner = $1 AND id = $2",
        );
        let Some(row) = query.bind(owner.as_str()).bind(&*sought(id)).fetch_optional(&self.pool).await? else {
            return Ok(None);
        };
        Ok(Some(Source {
            id: Some(id.to_owned()),
            title: row.try_get("title")?,
            text: String::from_utf8(row.try_get("content")?).map_err(|error| damaged(error.utf8_error()))?,
            warnings: Vec::new(),
            is_stored: true,
            counted: Some((row.try_get::<i64, _>("tokens")? as usize, row.try_get("tokenizer")?)),
            pages: pages(&row)?,
            origin: origin(&row)?,
        }))
    }

    /// Deletes the document and every answer that read it. Returns whether it existed.
    pub async fn delete_document(&self, owner: &Owner, id: &str) -> sqlx::Result<bool> {
        let mut change = self.change(owner).await?;
        let existed = change.delete_document(&sought(id)).await?;
        if existed {
            change.commit().await?;
            self.erase_deleted().await;
        }
        Ok(existed)
    }
}

impl Change<'_> {
    /// Returns whether the document is new. One that is there keeps its row, and takes the newer token count.
    pub async fn insert_document(&mut self, source: &Source) -> sqlx::Result<bool> {
        const FIND: &str = "SELECT tokenizer FROM documents WHERE owner = $1 AND id = $2";
        const RECOUNT: &str = "UPDATE documents SET tokens = $3, tokenizer = $4 WHERE owner = $1 AND id = $2";
        const INSERT: &str = "INSERT INTO documents (owner, id, tokens, tokenizer, created_at, title, bytes, characters, \
                              warnings, content, format, encoding, extractor_version, page_starts) \
                              VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)";
        let (tokens, tokenizer) = source.counted.clone().map(|(tokens, by)| (tokens as i64, by)).unzip();
        let find = sqlx::query_scalar(FIND).bind(self.owner).bind(&source.id);
        let counted_by: Option<String> = find.fetch_optional(self.connection()).await?;
        let query = |sql| sqlx::query(sql).bind(self.owner).bind(&source.id).bind(tokens).bind(&tokenizer);
        if counted_by.is_some() {
            if counted_by != tokenizer {
                query(RECOUNT).execute(self.connection()).await?;
            }
            return Ok(false);
        }
        query(INSERT)
            .bind(now())
            .bind(&source.title)
            .bind(source.text.len() as i64)
            .bind(source.text.chars().count() as i64)
            .bind(to_json(&source.warnings)?)
            .bind(source.text.as_bytes())
            .bind(source.origin.format.name())
            .bind(&source.origin.encoding)
            .bind(source.origin.extractor_version.map(i64::from))
            .bind(to_json(&source.pages)?)
            .execute(self.connection())
            .await?;
        self.added += source.text.len() as i64;
        Ok(true)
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

fn origin(row: &AnyRow) -> sqlx::Result<Origin> {
    let name: String = row.try_get("format")?;
    let format = Format::ALL.into_iter().find(|format| format.name() == name);
    Ok(Origin {
        format: format.ok_or_else(|| damaged(format!("a document has the unknown format {name:?}")))?,
        encoding: row.try_get("encoding")?,
        extractor_version: row.try_get::<Option<i64>, _>("extractor_version")?.map(|version| version as u32),
        digest: None,
    })
}

fn info(row: &AnyRow) -> sqlx::Result<DocumentInfo> {
    let count = |column| row.try_get::<i64, _>(column).map(i64::cast_unsigned);
    let Origin { format, encoding, extractor_version, .. } = origin(row)?;
    Ok(DocumentInfo {
        id: row.try_get("id")?,
        created_at: api::timestamp(row.try_get("created_at")?),
        title: row.try_get("title")?,
        tokens: count("tokens")?,
        characters: count("characters")?,
        bytes: count("bytes")?,
        pages: pages(row)?.count(),
        format: format.name(),
        encoding,
        extractor_version,
        warnings: serde_json::from_str(&row.try_get::<String, _>("warnings")?).map_err(damaged)?,
    })
}
