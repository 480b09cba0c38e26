//! Answers, and the idempotency keys that they are stored under.

use sqlx::any::AnyRow;
use sqlx::{Any, Executor, Row};

use super::columns::{damaged, from_json, now, sought, to_json};
use super::database::Store;
use super::documents::{NewDocumentRow, longest_text};
use super::paging::{Listing, PageRequest};
use super::records::{AnswerRecord, AnswerStatus, FeedbackRecord, REPLY_FORMAT};
use super::transaction::OwnerTransaction;
use crate::error::{ApiError, Code};
use crate::owner::{Caller, Owner};

macro_rules! select_reply {
    ($rest:literal) => {
        concat!("SELECT id, created_at, status, reply_format, reply, failure, retry_request FROM answers ", $rest)
    };
}

impl Store {
    /// Stores the answer together with its inline documents, or nothing. If another try of the same request
    /// got there first, returns that one's answer instead.
    pub async fn add_answer(
        &self,
        caller: &Caller,
        answer: &AnswerRecord,
        inline: &[NewDocumentRow<'_>],
    ) -> Result<Option<AnswerRecord>, ApiError> {
        let mut transaction = self.begin_adding(&caller.owner, longest_text(inline)).await?;
        if let Some(earlier) = earlier(transaction.connection(), caller).await? {
            return Ok(Some(earlier));
        }
        transaction.insert_answer(caller, answer, inline).await?;
        transaction.commit().await?;
        Ok(None)
    }

    /// The answer that was stored under the caller's idempotency key.
    pub async fn earlier_answer(&self, caller: &Caller) -> Result<Option<AnswerRecord>, ApiError> {
        earlier(&self.pool, caller).await
    }

    pub async fn answer(&self, owner: &Owner, id: &str) -> sqlx::Result<Option<AnswerRecord>> {
        let query = sqlx::query(select_reply!("WHERE owner = $1 AND id = $2")).bind(owner.as_str()).bind(&*sought(id));
        query.fetch_optional(&self.pool).await?.as_ref().map(reply).transpose()
    }

    /// Without those of batches.
    pub async fn answers(&self, owner: &Owner, page: PageRequest) -> sqlx::Result<Listing<AnswerRecord>> {
        let sql = select_reply!(
            "WHERE owner = $1 AND pair_key IS NULL AND (created_at, id) < ($2, $3) \
             ORDER BY created_at DESC, id DESC LIMIT $4"
        );
        page.fetch(&self.pool, sql, &[owner.as_str()], reply).await
    }

    pub async fn answers_with_feedback(&self, owner: &Owner) -> sqlx::Result<Vec<String>> {
        let query = sqlx::query_scalar("SELECT id FROM answers WHERE owner = $1 AND has_feedback = 1 ORDER BY id");
        query.bind(owner.as_str()).fetch_all(&self.pool).await
    }

    /// Takes the place of any earlier feedback. `seen` is the answer as it was when the quotes were found.
    pub async fn set_feedback(
        &self,
        caller: &Caller,
        seen: &AnswerRecord,
        feedback: &FeedbackRecord,
    ) -> Result<AnswerRecord, ApiError> {
        let mut transaction = self.begin(&caller.owner).await?;
        let answer = transaction.answer(&seen.id).await?.filter(|answer| answer.document_ids == seen.document_ids);
        let gone = || ApiError::new(Code::NotFound, "the answer, or one of its documents, was deleted meanwhile");
        let answer = AnswerRecord { feedback: Some(feedback.clone()), ..answer.ok_or_else(gone)? };
        transaction.set_reply(&answer.id, &answer).await?;
        transaction.check_room(caller)?;
        transaction.commit().await?;
        Ok(answer)
    }

    /// Those of `ids` that exist, and are not damaged.
    pub async fn intact_answers(&self, owner: &Owner, ids: &[&str]) -> sqlx::Result<Vec<AnswerRecord>> {
        let sql = select_reply!("WHERE owner = $1 AND id IN");
        let answers = self.fetch_each(sql, &[owner.as_str()], ids, |row| Ok(reply(row).ok())).await?;
        Ok(answers.into_iter().flatten().collect())
    }
}

impl OwnerTransaction<'_> {
    pub async fn insert_answer(
        &mut self,
        caller: &Caller,
        answer: &AnswerRecord,
        inline: &[NewDocumentRow<'_>],
    ) -> Result<(), ApiError> {
        const INSERT: &str = "INSERT INTO answers (owner, id, created_at, status, reply_format, reply, bytes, \
                              retry_key, retry_request) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)";
        const LINK: &str =
            "INSERT INTO answer_documents (owner, answer_id, document_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        let (reply, retry) = (to_json(answer)?, caller.idempotency_key.clone());
        self.added += reply.len() as i64;
        sqlx::query(INSERT)
            .bind(self.owner)
            .bind(&answer.id)
            .bind(now())
            .bind(answer.status.name())
            .bind(REPLY_FORMAT)
            .bind(&reply)
            .bind(reply.len() as i64)
            .bind(retry.as_ref().map(|retry| retry.key.clone()))
            .bind(retry.map(|retry| retry.request))
            .execute(self.connection())
            .await?;
        for document in inline {
            self.insert_document(document).await?;
        }
        for document in answer.document_ids.iter().flatten() {
            let link = sqlx::query(LINK).bind(self.owner).bind(&answer.id).bind(document);
            link.execute(self.connection()).await.map_err(|error| match error.as_database_error() {
                Some(cause) if cause.is_foreign_key_violation() => {
                    ApiError::new(Code::NotFound, "one of its documents was deleted meanwhile")
                }
                _ => error.into(),
            })?;
        }
        Ok(())
    }

    pub async fn answer(&mut self, id: &str) -> sqlx::Result<Option<AnswerRecord>> {
        let query = sqlx::query(select_reply!("WHERE owner = $1 AND id = $2")).bind(self.owner).bind(id);
        query.fetch_optional(self.connection()).await?.as_ref().map(reply).transpose()
    }

    pub async fn set_reply(&mut self, id: &str, answer: &AnswerRecord) -> sqlx::Result<()> {
        const UPDATE: &str = "UPDATE answers SET reply_format = $3, reply = $4, bytes = $5, has_feedback = $6 WHERE owner = $1 AND id = $2";
        let size =
            sqlx::query_scalar("SELECT bytes FROM answers WHERE owner = $1 AND id = $2").bind(self.owner).bind(id);
        let (before, reply): (i64, _) = (size.fetch_one(self.connection()).await?, to_json(answer)?);
        self.added += reply.len() as i64 - before;
        let update = sqlx::query(UPDATE).bind(self.owner).bind(id).bind(REPLY_FORMAT).bind(&reply);
        update
            .bind(reply.len() as i64)
            .bind(i64::from(answer.feedback.is_some()))
            .execute(self.connection())
            .await
            .map(drop)
    }
}

pub(super) async fn earlier(
    database: impl Executor<'_, Database = Any>,
    caller: &Caller,
) -> Result<Option<AnswerRecord>, ApiError> {
    let Some(key) = &caller.idempotency_key else { return Ok(None) };
    let query = sqlx::query(select_reply!("WHERE owner = $1 AND retry_key = $2"));
    let Some(row) = query.bind(caller.owner.as_str()).bind(&key.key).fetch_optional(database).await? else {
        return Ok(None);
    };
    if row.try_get::<String, _>("retry_request")? != key.request {
        let id: String = row.try_get("id")?;
        let detail = format!("this `Idempotency-Key` was used for another request, whose answer is {id}");
        return Err(ApiError::new(Code::IdempotencyKeyReused, detail));
    }
    Ok(Some(reply(&row)?))
}

fn reply(row: &AnyRow) -> sqlx::Result<AnswerRecord> {
    let mut answer: AnswerRecord = match row.try_get("reply_format")? {
        REPLY_FORMAT => from_json("reply", &row.try_get::<String, _>("reply")?)?,
        newer => return Err(damaged(format!("a reply has format {newer}, from a newer version of the server"))),
    };
    // A job changes its state without rewriting its reply.
    let status: String = row.try_get("status")?;
    answer.status = AnswerStatus::OF_JOBS.into_iter().find(|known| known.name() == status).unwrap_or(answer.status);
    answer.failure = row.try_get::<Option<String>, _>("failure")?.map(|json| from_json("error", &json)).transpose()?;
    Ok(answer)
}
