use sqlx::Row;
use sqlx::any::AnyRow;

use super::{PageRequest, Store, damaged, documents, now, to_json};
use crate::api::{Answer, Page};
use crate::owner::Owner;
use crate::source::Source;

/// The version of a stored reply's JSON. A new field needs a default; any other change, a new version.
const REPLY_FORMAT: i64 = 1;

impl Store {
    /// Stores the answer together with its inline documents, or nothing.
    pub async fn add_answer(&self, owner: &Owner, answer: &Answer, sources: &[Source]) -> sqlx::Result<()> {
        let mut transaction = self.pool.begin().await?;
        sqlx::query(
            "INSERT INTO answers (owner, id, created_at, status, reply_format, reply) VALUES ($1, $2, $3, $4, $5, $6)",
        )
        .bind(owner.as_str())
        .bind(&answer.id)
        .bind(now())
        .bind(answer.status.name())
        .bind(REPLY_FORMAT)
        .bind(to_json(answer)?)
        .execute(&mut *transaction)
        .await?;
        for source in sources {
            if !source.is_stored {
                documents::insert(&mut transaction, owner, source).await?;
            }
            let link = "INSERT INTO answer_documents (owner, answer_id, document_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
            sqlx::query(link).bind(owner.as_str()).bind(&answer.id).bind(&source.id).execute(&mut *transaction).await?;
        }
        transaction.commit().await
    }

    pub async fn answer(&self, owner: &Owner, id: &str) -> sqlx::Result<Option<Answer>> {
        let query = sqlx::query("SELECT reply_format, reply FROM answers WHERE owner = $1 AND id = $2");
        query.bind(owner.as_str()).bind(id).fetch_optional(&self.pool).await?.as_ref().map(reply).transpose()
    }

    pub async fn answers(&self, owner: &Owner, page: PageRequest) -> sqlx::Result<Page<Answer>> {
        let sql = "SELECT id, created_at, reply_format, reply FROM answers \
                   WHERE owner = $1 AND (created_at, id) < ($2, $3) ORDER BY created_at DESC, id DESC LIMIT $4";
        page.fetch(&self.pool, sql, owner, reply).await
    }

    /// Returns whether the answer existed. Its documents stay.
    pub async fn delete_answer(&self, owner: &Owner, id: &str) -> sqlx::Result<bool> {
        let query = sqlx::query("DELETE FROM answers WHERE owner = $1 AND id = $2").bind(owner.as_str()).bind(id);
        Ok(query.execute(&self.pool).await?.rows_affected() > 0)
    }
}

fn reply(row: &AnyRow) -> sqlx::Result<Answer> {
    match row.try_get("reply_format")? {
        REPLY_FORMAT => serde_json::from_str(&row.try_get::<String, _>("reply")?)
            .map_err(|error| damaged(format!("a stored reply is damaged at column {}", error.column()))),
        newer => Err(damaged(format!("a reply has format {newer}, from a newer version of the server"))),
    }
}
