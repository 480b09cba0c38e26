//! Collections, and which documents each holds.

use sqlx::Row;
use sqlx::any::AnyRow;

use super::columns::{now, sought, to_json};
use super::database::Store;
use super::paging::{Listing, PageRequest};
use super::records::{CollectionRecord, Metadata, timestamp};
use super::transaction::OwnerTransaction;
use crate::error::ApiError;
use crate::limits;
use crate::owner::Owner;

macro_rules! select_record {
    ($rest:literal) => {
        concat!(
            "SELECT name AS id, created_at, ",
            "(SELECT COUNT(*) FROM collection_documents WHERE owner = $1 AND collection = name) AS documents ",
            "FROM collections WHERE owner = $1 ",
            $rest
        )
    };
}

/// Where an upload goes, and what is said of it.
#[derive(Default)]
pub struct Filing {
    pub collection: Option<String>,
    /// None leaves the document's as it is.
    pub metadata: Option<Metadata>,
    /// The name and digest of a folder's file, which takes the place and the metadata of the one of that name.
    pub file: Option<(String, String)>,
}

/// A document of a collection.
pub struct Member {
    pub id: String,
    pub title: Option<String>,
    pub bytes: usize,
    /// As JSON, which only a filter needs parsed.
    pub metadata: String,
}

impl Store {
    pub async fn add_collection(&self, owner: &Owner, name: &str) -> Result<(), ApiError> {
        let mut transaction = self.begin(owner).await?;
        transaction.insert_collection(name).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn collection(&self, owner: &Owner, name: &str) -> sqlx::Result<Option<CollectionRecord>> {
        let query = sqlx::query(select_record!("AND name = $2")).bind(owner.as_str()).bind(&*sought(name));
        query.fetch_optional(&self.pool).await?.as_ref().map(record).transpose()
    }

    pub async fn collections(&self, owner: &Owner, page: PageRequest) -> sqlx::Result<Listing<CollectionRecord>> {
        let sql = select_record!("AND (created_at, name) < ($2, $3) ORDER BY created_at DESC, name DESC LIMIT $4");
        page.fetch(&self.pool, sql, &[owner.as_str()], record).await
    }

    /// In any order.
    pub async fn members(&self, owner: &Owner, collection: &str) -> sqlx::Result<Vec<Member>> {
        const SELECT: &str = "SELECT id, title, bytes, metadata FROM collection_documents JOIN documents \
                              ON documents.owner = $1 AND id = document_id \
                              WHERE collection_documents.owner = $1 AND collection = $2";
        let query = sqlx::query_as(SELECT).bind(owner.as_str()).bind(sought(collection).into_owned());
        let member =
            |(id, title, bytes, metadata): (_, _, i64, _)| Member { id, title, bytes: bytes as usize, metadata };
        Ok(query.fetch_all(&self.pool).await?.into_iter().map(member).collect())
    }

    /// The id and the digest of the collection's file of this name.
    pub async fn filed(&self, owner: &Owner, collection: &str, name: &str) -> sqlx::Result<Option<(String, String)>> {
        const SELECT: &str = "SELECT document_id, file_digest FROM collection_documents \
                              WHERE owner = $1 AND collection = $2 AND file_name = $3";
        let query = sqlx::query_as(SELECT).bind(owner.as_str()).bind(collection).bind(sought(name).into_owned());
        query.fetch_optional(&self.pool).await
    }

    /// The ids of its documents that no other collection holds.
    pub async fn sole_members(&self, owner: &Owner, collection: &str) -> sqlx::Result<Vec<String>> {
        const SELECT: &str = "SELECT document_id FROM collection_documents AS own WHERE owner = $1 AND collection = $2 \
                              AND NOT EXISTS (SELECT 1 FROM collection_documents \
                              WHERE owner = $1 AND document_id = own.document_id AND collection <> $2)";
        sqlx::query_scalar(SELECT).bind(owner.as_str()).bind(&*sought(collection)).fetch_all(&self.pool).await
    }

    /// Its documents stay. Returns whether it existed.
    pub async fn delete_collection(&self, owner: &Owner, name: &str) -> sqlx::Result<bool> {
        if !self.has("SELECT 1 FROM collections WHERE owner = $1 AND name = $2", owner, name).await? {
            return Ok(false);
        }
        let mut transaction = self.begin_removing(owner).await?;
        let deleted = transaction.execute("DELETE FROM collections WHERE owner = $1 AND name = $2", name).await;
        Ok(self.finish_deletion(transaction, deleted).await? > 0)
    }

    /// The document stays. Returns whether the collection held it.
    pub async fn remove_member(&self, owner: &Owner, collection: &str, id: &str) -> sqlx::Result<bool> {
        const DELETE: &str =
            "DELETE FROM collection_documents WHERE owner = $1 AND collection = $2 AND document_id = $3";
        let mut transaction = self.begin(owner).await?;
        let delete = sqlx::query(DELETE).bind(owner.as_str()).bind(&*sought(collection)).bind(&*sought(id));
        let was_member = delete.execute(transaction.connection()).await?.rows_affected() > 0;
        transaction.commit().await.map(|()| was_member)
    }
}

impl OwnerTransaction<'_> {
    /// Leaves one that is there as it is.
    async fn insert_collection(&mut self, name: &str) -> Result<(), ApiError> {
        const INSERT: &str =
            "INSERT INTO collections (owner, name, created_at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        let insert = sqlx::query(INSERT).bind(self.owner).bind(name).bind(now());
        if insert.execute(self.connection()).await?.rows_affected() == 0 {
            return Ok(());
        }
        let count = sqlx::query_scalar("SELECT COUNT(*) FROM collections WHERE owner = $1").bind(self.owner);
        let count: i64 = count.fetch_one(self.connection()).await?;
        limits::check_count(count as usize, limits::COLLECTIONS, "collections")
    }

    pub(super) async fn file_document(&mut self, id: &str, filing: &Filing) -> Result<(), ApiError> {
        const REPLACE: &str = "DELETE FROM collection_documents WHERE owner = $1 AND collection = $2 AND file_name = $3 \
                               RETURNING (SELECT metadata FROM documents WHERE owner = $1 AND id = document_id)";
        const INSERT: &str = "INSERT INTO collection_documents (owner, collection, document_id, file_name, file_digest) \
                              VALUES ($1, $2, $3, $4, $5) ON CONFLICT (owner, collection, document_id) DO UPDATE SET \
                              file_name = COALESCE($4, collection_documents.file_name), \
                              file_digest = COALESCE($5, collection_documents.file_digest)";
        let mut metadata = filing.metadata.as_ref().map(to_json).transpose()?;
        if let Some(collection) = &filing.collection {
            self.insert_collection(collection).await?;
            let (name, digest) = filing.file.clone().unzip();
            let replace = sqlx::query_scalar(REPLACE).bind(self.owner).bind(collection).bind(&name);
            let inherited: Option<String> = replace.fetch_all(self.connection()).await?.pop();
            metadata = metadata.or(inherited.filter(|inherited| inherited != "{}"));
            let insert = sqlx::query(INSERT).bind(self.owner).bind(collection).bind(id).bind(name).bind(digest);
            insert.execute(self.connection()).await?;
        }
        if let Some(metadata) = metadata {
            let update = sqlx::query("UPDATE documents SET metadata = $3 WHERE owner = $1 AND id = $2");
            update.bind(self.owner).bind(id).bind(metadata).execute(self.connection()).await?;
        }
        Ok(())
    }
}

fn record(row: &AnyRow) -> sqlx::Result<CollectionRecord> {
    Ok(CollectionRecord {
        name: row.try_get("id")?,
        created_at: timestamp(row.try_get("created_at")?),
        documents: row.try_get::<i64, _>("documents")? as usize,
    })
}
