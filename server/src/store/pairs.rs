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

/// A document's questions are started in any order within each run of so many. All of those may be searched for at once.
const OPEN_AT_ONCE: usize = 32;

#[derive(Clone)]
pub struct Pair {
    pub question_index: usize,
    pub request: JobRecord,
}

/// Pairs of one document that need an answer, of which any may be started next.
pub struct OpenPairs {
    pub batch: String,
    pub document: String,
    pub pairs: Vec<Pair>,
}

pub enum Advance {
    Moved,
    Stood,
    /// None of these was picked.
    Undecided(OpenPairs),
}

/// What the store cannot know of a pair.
pub trait PairStart: Sync {
    fn index_kind(&self) -> &IndexKind;

    /// Equal for requests that get the same answer.
    fn key(&self, request: &JobRecord) -> String;

    /// The one to start, perhaps with passages added.
    fn pick(&self, open: &OpenPairs) -> Option<Pair>;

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

    /// Passes the pairs that have been answered before, and makes a job of the next. `next_pair` counts those that are past.
    pub async fn advance_batch(&self, owner: &Owner, id: &str, start: &impl PairStart) -> Result<Advance, ApiError> {
        const FIND: &str =
            "SELECT questions, next_pair, end_pair FROM batches WHERE owner = $1 AND id = $2 AND next_pair < end_pair";
        const DOCUMENT: &str = "SELECT document_number, document_id FROM batch_documents \
                                WHERE owner = $1 AND batch_id = $2 AND document_number >= $3 ORDER BY 1 LIMIT 1";
        const LINKED: &str = "SELECT question_index FROM batch_answers \
                              WHERE owner = $1 AND batch_id = $2 AND document_number = $3 AND question_index >= $4";
        const LINK: &str = "INSERT INTO batch_answers (owner, batch_id, document_number, question_index, answer_id, \
                            started_at) VALUES ($1, $2, $3, $4, $5, $6)";
        const ADVANCE: &str = "UPDATE batches SET next_pair = $3, served_at = $4 WHERE owner = $1 AND id = $2";
        let now = self.clock().await?;
        let mut transaction = self.begin(owner).await?;
        let query = |sql| sqlx::query(sql).bind(owner.as_str()).bind(id);
        let Some(row) = query(FIND).fetch_optional(transaction.connection()).await? else { return Ok(Advance::Stood) };
        let (requests, first, end): (_, i64, i64) = (requests(&row)?, row.try_get(1)?, row.try_get(2)?);
        let (width, mut next, mut reused, mut undecided) = (requests.len() as i64, first, 0, None);
        while reused < REUSED_AT_ONCE {
            // Documents may have been deleted.
            let Some(row) = query(DOCUMENT).bind(next / width).fetch_optional(transaction.connection()).await? else {
                next = end;
                break;
            };
            let (number, document): (i64, String) = (row.try_get(0)?, row.try_get(1)?);
            next = next.max(number * width);
            let link = |index: usize, answer: String, started_at: Option<i64>| {
                query(LINK).bind(number).bind(index as i64).bind(answer).bind(started_at)
            };
            let run = (next % width) as usize / OPEN_AT_ONCE * OPEN_AT_ONCE;
            let linked = sqlx::query_scalar(LINKED).bind(owner.as_str()).bind(id).bind(number).bind(run as i64);
            let linked: Vec<i64> = linked.fetch_all(transaction.connection()).await?;
            let (run_end, mut pairs) = (requests.len().min(run + OPEN_AT_ONCE), Vec::new());
            for question_index in (run..run_end).filter(|&index| !linked.contains(&(index as i64))) {
                let documents = vec![JobDocument { id: document.clone() }];
                let request = JobRecord { documents, ..requests[question_index].clone() };
                match transaction.finished_answer(&start.key(&request)).await? {
                    Some(earlier) => {
                        link(question_index, earlier, None).execute(transaction.connection()).await?;
                        reused += 1;
                    }
                    None => pairs.push(Pair { question_index, request }),
                }
            }
            next = number * width + (run_end - pairs.len()) as i64;
            if pairs.is_empty() {
                continue;
            } else if transaction.is_being_indexed(&document, start.index_kind()).await? {
                break;
            }
            let open = OpenPairs { batch: id.to_owned(), document, pairs };
            let Some(Pair { question_index, request }) = start.pick(&open) else {
                undecided = Some(Advance::Undecided(open));
                break;
            };
            let answer = start.outline(&request);
            transaction.insert_pair(id, &start.key(&request), &answer, &request).await?;
            link(question_index, answer.id, Some(now)).execute(transaction.connection()).await?;
            next += 1;
            break;
        }
        if next > first {
            query(ADVANCE).bind(next).bind(now).execute(transaction.connection()).await?;
            transaction.commit().await?;
        }
        Ok(undecided.unwrap_or(if next > first { Advance::Moved } else { Advance::Stood }))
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
