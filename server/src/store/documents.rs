use ear_ingest::{Format, PageMap};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use super::{PageRequest, Store, damaged, now, to_json};
use crate::api::{self, DocumentInfo, Page};
use crate::owner::Owner;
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
    pub async fn add_document(&self, owner: &Owner, source: &Source) -> sqlx::Result<DocumentInfo> {
        let mut transaction = self.pool.begin().await?;
        insert(&mut transaction, owner, source).await?;
        let query = sqlx::query(select_info!("WHERE owner = $1 AND id = $2")).bind(owner.as_str()).bind(&source.id);
        let row = query.fetch_one(&mut *transaction).await?;
        transaction.commit().await?;
        info(&row)
    }

    pub async fn document_info(&self, owner: &Owner, id: &str) -> sqlx::Result<Option<DocumentInfo>> {
        let query = sqlx::query(select_info!("WHERE owner = $1 AND id = $2")).bind(owner.as_str()).bind(id);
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
        let Some(row) = query.bind(owner.as_str()).bind(id).fetch_optional(&self.pool).await? else { return Ok(None) };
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
        let answers = "DELETE FROM answers WHERE owner = $1 \
                       AND id IN (SELECT answer_id FROM answer_documents WHERE owner = $1 AND document_id = $2)";
        let mut transaction = self.pool.begin().await?;
        sqlx::query(answers).bind(owner.as_str()).bind(id).execute(&mut *transaction).await?;
        let document = sqlx::query("DELETE FROM documents WHERE owner = $1 AND id = $2").bind(owner.as_str()).bind(id);
        let deleted = document.execute(&mut *transaction).await?.rows_affected();
        transaction.commit().await?;
        Ok(deleted > 0)
    }
}

/// A document that is there already keeps its row, and takes the newer token count.
pub(super) async fn insert(connection: &mut AnyConnection, owner: &Owner, source: &Source) -> sqlx::Result<()> {
    let sql = "INSERT INTO documents (owner, id, created_at, title, bytes, characters, tokens, tokenizer, warnings, content, \
               format, encoding, extractor_version, page_starts) \
               VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14) \
               ON CONFLICT (owner, id) DO UPDATE SET tokens = excluded.tokens, tokenizer = excluded.tokenizer \
               WHERE documents.tokenizer <> excluded.tokenizer";
    sqlx::query(sql)
        .bind(owner.as_str())
        .bind(&source.id)
        .bind(now())
        .bind(&source.title)
        .bind(source.text.len() as i64)
        .bind(source.text.chars().count() as i64)
        .bind(source.counted.as_ref().map(|(tokens, _)| *tokens as i64))
        .bind(source.counted.as_ref().map(|(_, tokenizer)| tokenizer.clone()))
        .bind(to_json(&source.warnings)?)
        .bind(source.text.as_bytes())
        .bind(source.origin.format.name())
        .bind(&source.origin.encoding)
        .bind(source.origin.extractor_version.map(i64::from))
        .bind(to_json(&source.pages)?)
        .execute(connection)
        .await
        .map(drop)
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
