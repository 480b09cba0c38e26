//! What is kept of a document's file beside its text: the file itself, and the layout.

use sqlx::Row;

use super::columns::{sought, to_json};
use super::database::Store;
use super::documents::NewDocumentRow;
use super::transaction::OwnerTransaction;
use crate::owner::Owner;

impl Store {
    /// None if the document, or its file, is not stored.
    pub async fn document_file(&self, owner: &Owner, id: &str) -> sqlx::Result<Option<Vec<u8>>> {
        const SELECT: &str = "SELECT COALESCE(document_files.content, document_texts.content) FROM document_files \
                              JOIN document_texts USING (owner, document_id) WHERE owner = $1 AND document_id = $2";
        sqlx::query_scalar(SELECT).bind(owner.as_str()).bind(&*sought(id)).fetch_optional(&self.pool).await
    }
}

impl NewDocumentRow<'_> {
    /// The file, unless it is the text.
    fn distinct_file(&self) -> Option<&[u8]> {
        self.file.filter(|&file| file != self.text.as_bytes())
    }

    pub(super) fn source_bytes(&self) -> usize {
        self.distinct_file().map_or(0, <[u8]>::len) + self.layout.len()
    }
}

impl OwnerTransaction<'_> {
    /// Gives a stored document what `document`, which has the same text, knows better: it may have been read by newer
    /// rules, or come with its file.
    pub(super) async fn update_source(&mut self, document: &NewDocumentRow<'_>, is_new: bool) -> sqlx::Result<()> {
        const FIND: &str = "SELECT extractor_version, source_bytes, \
                            (SELECT COUNT(*) FROM document_files WHERE owner = $1 AND document_id = $2) AS files \
                            FROM documents WHERE owner = $1 AND id = $2";
        const UPDATE: &str = "UPDATE documents SET source_bytes = $3, warnings = $4, format = $5, encoding = $6, \
                              extractor_version = $7, page_starts = $8 WHERE owner = $1 AND id = $2";
        const INSERT_FILE: &str = "INSERT INTO document_files (owner, document_id, content) VALUES ($1, $2, $3)";
        const INSERT_LAYOUT: &str = "INSERT INTO document_layouts (owner, document_id, content) VALUES ($1, $2, $3)";
        let &NewDocumentRow { id, extraction, .. } = document;
        let Some(version) = extraction.extractor_version.map(i64::from) else { return Ok(()) };
        let row = sqlx::query(FIND).bind(self.owner).bind(id).fetch_one(self.connection()).await?;
        let (stored_version, stored_bytes) = (row.try_get::<Option<i64>, _>(0)?, row.try_get::<i64, _>(1)?);
        let has_file = row.try_get::<i64, _>("files")? > 0;
        let is_better = if document.file.is_some() {
            !has_file || stored_version < Some(version)
        } else {
            !has_file && stored_version < Some(version)
        };
        if !is_new && !is_better {
            return Ok(());
        }
        self.execute("DELETE FROM document_files WHERE owner = $1 AND document_id = $2", id).await?;
        self.execute("DELETE FROM document_layouts WHERE owner = $1 AND document_id = $2", id).await?;
        let owner = self.owner;
        let query = |sql| sqlx::query(sql).bind(owner).bind(id);
        if document.file.is_some() {
            query(INSERT_FILE).bind(document.distinct_file()).execute(self.connection()).await?;
        }
        if !document.layout.is_empty() {
            query(INSERT_LAYOUT).bind(document.layout).execute(self.connection()).await?;
        }
        let bytes = document.source_bytes() as i64;
        let update = query(UPDATE).bind(bytes).bind(to_json(&document.warnings)?).bind(extraction.format.name());
        update
            .bind(&extraction.encoding)
            .bind(version)
            .bind(to_json(document.pages)?)
            .execute(self.connection())
            .await?;
        self.added += bytes - stored_bytes;
        Ok(())
    }
}
