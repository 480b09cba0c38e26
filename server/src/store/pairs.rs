//! Turns a batch's next pair into a job. The batch moves on in the same transaction, so no pair is lost or doubled.

use sqlx::Row;

use super::batches::requests;
use super::database::Store;
use super::indexes::IndexKind;
use super::records::{AnswerRecord, JobDocument, JobRecord, REQUEST_FORMAT};
use super::transaction::OwnerTransaction;
use crate::error::ApiError;
use crate::owner::{Caller, Owner};

/// Pairs that take an earlier answer in one transaction.
const REUSED_AT_ONCE: usize = 200;
/// A pair waits for its document's vectors, unless so many turns in a row have failed to make any.
const FAILED_TURNS: i64 = 3;

/// What the store cannot know of a pair.
pub trait PairStart: Sync {
    fn index_kind(&self) -> &IndexKind;

    /// Equal for requests that get the same answer.
    fn key(&self, request: &JobRecord) -> String;

    /// What is shown until its job ends.
    fn outline(&self, request: &JobRecord) -> AnswerRecord;
}

impl Store {
    /// The owner and id of the batches whose next pair may be started, in their turn. With `only`, of that one alone.
    pub async fn due_batches(&self, only: Option<&str>) -> sqlx::Result<Vec<(Owner, String)>> {
        const DUE: &str = "SELECT batches.owner, id FROM batches JOIN owners ON owners.owner = batches.owner \
                           WHERE next_pair < end_pair AND request_format = $1 AND id = COALESCE($2, id) AND NOT EXISTS \
                           (SELECT 1 FROM jobs WHERE owner = batches.owner AND batch_id = batches.id AND lease IS NULL) \
                           ORDER BY owners.served_at, batches.served_at";
        let query = sqlx::query_as(DUE).bind(REQUEST_FORMAT).bind(only);
        let due: Vec<(String, String)> = self.promptly(query.fetch_all(&self.pool)).await?;
        Ok(due.into_iter().map(|(owner, id)| (Owner::named(owner), id)).collect())
    }

    /// Passes the pairs that have been answered before, and makes a job of the next. Returns whether it got on.
    pub async fn advance_batch(&self, owner: &Owner, id: &str, start: &impl PairStart) -> Result<bool, ApiError> {
        const FIND: &str =
            "SELECT questions, next_pair, end_pair FROM batches WHERE owner = $1 AND id = $2 AND next_pair < end_pair";
        const DOCUMENT: &str = "SELECT document_number, document_id FROM batch_documents \
                                WHERE owner = $1 AND batch_id = $2 AND document_number >= $3 ORDER BY 1 LIMIT 1";
        const LINK: &str = "INSERT INTO batch_answers (owner, batch_id, document_number, question_index, answer_id, \
                            started_at) VALUES ($1, $2, $3, $4, $5, $6)";
        const ADVANCE: &str = "UPDATE batches SET next_pair = $3, served_at = $4 WHERE owner = $1 AND id = $2";
        let now = self.clock().await?;
        let mut transaction = self.begin(owner).await?;
        let query = |sql| sqlx::query(sql).bind(owner.as_str()).bind(id);
        let Some(row) = query(FIND).fetch_optional(transaction.connection()).await? else { return Ok(false) };
        let (requests, first, end): (_, i64, i64) = (requests(&row)?, row.try_get(1)?, row.try_get(2)?);
        let (width, mut next) = (requests.len() as i64, first);
        for _ in 0..REUSED_AT_ONCE {
            // Documents may have been deleted.
            let Some(row) = query(DOCUMENT).bind(next / width).fetch_optional(transaction.connection()).await? else {
                next = end;
                break;
            };
            let (number, document): (i64, String) = (row.try_get(0)?, row.try_get(1)?);
            next = next.max(number * width);
            let documents = vec![JobDocument { id: document.clone() }];
            let request = JobRecord { documents, ..requests[(next % width) as usize].clone() };
            let key = start.key(&request);
            let (answer, started_at) = match transaction.finished_answer(&key).await? {
                Some(earlier) => (earlier, None),
                None if transaction.is_being_indexed(&document, start.index_kind()).await? => break,
                None => {
                    let answer = start.outline(&request);
                    transaction.insert_pair(id, &key, &answer, &request).await?;
                    (answer.id, Some(now))
                }
            };
            let link = query(LINK).bind(number).bind(next % width).bind(answer).bind(started_at);
            link.execute(transaction.connection()).await?;
            next += 1;
            if started_at.is_some() {
                break;
            }
        }
        if next > first {
            query(ADVANCE).bind(next).bind(now).execute(transaction.connection()).await?;
            transaction.commit().await?;
        }
        Ok(next > first)
    }
}

impl OwnerTransaction<'_> {
    async fn finished_answer(&mut self, key: &str) -> sqlx::Result<Option<String>> {
        const FIND: &str = "SELECT id FROM answers WHERE owner = $1 AND pair_key = $2 \
                            AND status NOT IN ('queued', 'running', 'cancelled', 'failed') ORDER BY has_feedback";
        Ok(self.ids(FIND, key).await?.pop())
    }

    async fn is_being_indexed(&mut self, document: &str, kind: &IndexKind) -> sqlx::Result<bool> {
        const FIND: &str = "SELECT 1 FROM document_indexes \
                            WHERE owner = $1 AND document_id = $2 AND kind = $3 AND remaining > 0 AND attempts <= $4";
        let query = sqlx::query(FIND).bind(self.owner).bind(document).bind(kind.as_str()).bind(FAILED_TURNS);
        Ok(query.fetch_optional(self.connection()).await?.is_some())
    }

    async fn insert_pair(
        &mut self,
        batch: &str,
        key: &str,
        answer: &AnswerRecord,
        request: &JobRecord,
    ) -> Result<(), ApiError> {
        self.insert_answer(&Caller::unlimited(Owner::named(self.owner.into())), answer, &[]).await?;
        let update = sqlx::query("UPDATE answers SET pair_key = $3 WHERE owner = $1 AND id = $2");
        update.bind(self.owner).bind(&answer.id).bind(key).execute(self.connection()).await?;
        Ok(self.insert_job(&answer.id, request, Some(batch)).await?)
    }
}
