//! Batches: what each asks, how far it is, and its results.

use std::collections::HashMap;

use sqlx::Row;
use sqlx::any::AnyRow;

use super::columns::{from_json, now, sought, to_json};
use super::database::Store;
use super::documents::{NewDocumentRow, longest_text};
use super::paging::{Listing, PageRequest};
use super::records::{BatchRecord, BatchStatus, JobRecord, PairRecord, REQUEST_FORMAT, timestamp};
use super::transaction::OwnerTransaction;
use crate::error::{ApiError, Code};
use crate::limits;
use crate::owner::{Caller, Owner};

/// What an answer that is still to be written is expected to take of its owner's storage.
const ANSWER_BYTES: i64 = 8192;
/// The pace is that of so many of the latest answers.
const RECENT: i64 = 48;
/// Answers that are read, or deleted, at once.
const ANSWERS_AT_ONCE: usize = 200;

macro_rules! select_record {
    ($rest:literal) => {
        concat!(
            "SELECT id, created_at, questions, next_pair, end_pair, is_cancelled, ",
            "(SELECT COUNT(*) FROM batch_documents WHERE owner = $1 AND batch_id = batches.id) AS documents, ",
            "(SELECT COUNT(*) FROM batch_answers WHERE owner = $1 AND batch_id = batches.id) AS started, ",
            "(SELECT COUNT(*) FROM jobs WHERE owner = $1 AND batch_id = batches.id) AS unfinished ",
            "FROM batches WHERE owner = $1 ",
            $rest
        )
    };
}

pub struct NewBatch<'a> {
    pub id: &'a str,
    pub questions: &'a [JobRecord],
    /// The ids of all of its documents, the inline ones too.
    pub documents: &'a [String],
    pub inline: &'a [NewDocumentRow<'a>],
}

impl Store {
    pub async fn add_batch(&self, caller: &Caller, batch: &NewBatch<'_>) -> Result<(), ApiError> {
        const INSERT: &str = "INSERT INTO batches (owner, id, created_at, questions, request_format, bytes, end_pair) \
                              VALUES ($1, $2, $3, $4, $5, $6, $7)";
        const INSERT_DOCUMENT: &str = "INSERT INTO batch_documents (owner, batch_id, document_number, document_id) \
                                       SELECT owner, $2, $3, id FROM documents WHERE owner = $1 AND id = $4";
        const WAITING: &str = "SELECT COUNT(*), CAST(SUM(end_pair - next_pair) AS BIGINT) FROM batches \
                               WHERE owner = $1 AND next_pair < end_pair";
        let &NewBatch { id, questions, documents, inline } = batch;
        let (json, pairs) = (to_json(&questions)?, (questions.len() * documents.len()) as i64);
        let mut transaction = self.begin_adding(&caller.owner, longest_text(inline)).await?;
        let insert = sqlx::query(INSERT).bind(transaction.owner).bind(id).bind(now()).bind(&json).bind(REQUEST_FORMAT);
        insert.bind(json.len() as i64).bind(pairs).execute(transaction.connection()).await?;
        transaction.added += json.len() as i64;
        for document in inline {
            transaction.insert_document(document).await?;
        }
        for (number, document) in (0_i64..).zip(documents) {
            let insert = sqlx::query(INSERT_DOCUMENT).bind(transaction.owner).bind(id).bind(number);
            if insert.bind(&*sought(document)).execute(transaction.connection()).await?.rows_affected() == 0 {
                return Err(ApiError::not_found("document", document));
            }
        }
        let waiting = sqlx::query_as(WAITING).bind(transaction.owner);
        let (batches, pairs): (i64, i64) = waiting.fetch_one(transaction.connection()).await?;
        if batches as usize > limits::OPEN_BATCHES {
            let detail = format!("{} batches are unfinished, which is the limit", limits::OPEN_BATCHES);
            return Err(ApiError::new(Code::QueueFull, detail));
        }
        transaction.check_room_with(caller, pairs * ANSWER_BYTES)?;
        Ok(transaction.commit().await?)
    }

    pub async fn batch(&self, owner: &Owner, id: &str) -> sqlx::Result<Option<BatchRecord>> {
        let query = sqlx::query(select_record!("AND id = $2")).bind(owner.as_str()).bind(&*sought(id));
        let mut batch = query.fetch_optional(&self.pool).await?.as_ref().map(record).transpose()?;
        self.estimate(owner, batch.as_mut_slice()).await.map(|()| batch)
    }

    pub async fn batches(&self, owner: &Owner, page: PageRequest) -> sqlx::Result<Listing<BatchRecord>> {
        let sql = select_record!("AND (created_at, id) < ($2, $3) ORDER BY created_at DESC, id DESC LIMIT $4");
        let mut listing = page.fetch(&self.pool, sql, &[owner.as_str()], record).await?;
        self.estimate(owner, &mut listing.items).await.map(|()| listing)
    }

    /// Fills in the time that is left to those that run.
    async fn estimate(&self, owner: &Owner, batches: &mut [BatchRecord]) -> sqlx::Result<()> {
        const PACE: &str = "SELECT COUNT(*), COUNT(jobs.id), COALESCE(MIN(started_at), 0) FROM (SELECT answer_id, \
                            started_at FROM batch_answers WHERE owner = $1 AND batch_id = $2 AND started_at IS NOT NULL \
                            ORDER BY document_number DESC, started_at DESC LIMIT $3) AS recent \
                            LEFT JOIN jobs ON jobs.owner = $1 AND jobs.id = answer_id";
        for batch in batches.iter_mut().filter(|batch| batch.status == BatchStatus::Running) {
            let query = sqlx::query_as(PACE).bind(owner.as_str()).bind(&batch.id).bind(RECENT);
            let (started, running, since): (i64, i64, i64) = query.fetch_one(&self.pool).await?;
            let (milliseconds, undone) = (self.clock().await? - since, (batch.total - batch.done) as i64);
            batch.seconds_left = seconds_left(milliseconds, started - running, running, undone);
        }
        Ok(())
    }

    /// Every pair of the next few documents from `first` on, and the number to go on from. Empty at the end.
    pub async fn batch_results(
        &self,
        owner: &Owner,
        batch: &BatchRecord,
        first: i64,
    ) -> sqlx::Result<(Vec<PairRecord>, i64)> {
        const DOCUMENTS: &str = "SELECT document_number, id, title FROM batch_documents JOIN documents \
                                 ON documents.owner = $1 AND id = document_id WHERE batch_documents.owner = $1 \
                                 AND batch_id = $2 AND document_number >= $3 ORDER BY document_number LIMIT $4";
        const STARTED: &str = "SELECT document_number, question_index, answer_id FROM batch_answers \
                               WHERE owner = $1 AND batch_id = $2 AND document_number >= $3 AND document_number < $4";
        let count = ANSWERS_AT_ONCE.div_ceil(batch.questions.len()) as i64;
        let query = sqlx::query_as(DOCUMENTS).bind(owner.as_str()).bind(&batch.id).bind(first).bind(count);
        let documents: Vec<(i64, String, Option<String>)> = query.fetch_all(&self.pool).await?;
        let end = documents.last().map_or(first, |(number, ..)| number + 1);
        let query = sqlx::query_as(STARTED).bind(owner.as_str()).bind(&batch.id).bind(first).bind(end);
        let started: Vec<(i64, i64, String)> = query.fetch_all(&self.pool).await?;
        let started: HashMap<_, _> = started.iter().map(|(number, index, id)| ((*number, *index), &**id)).collect();
        let answers = self.intact_answers(owner, &Vec::from_iter(started.values().copied())).await?;
        let answers: HashMap<_, _> = answers.iter().map(|answer| (answer.id.as_str(), answer)).collect();

        let mut pairs = Vec::new();
        for (number, id, title) in documents {
            for (question_index, question) in batch.questions.iter().enumerate() {
                let answer_id = started.get(&(number, question_index as i64));
                pairs.push(PairRecord {
                    document_id: id.clone(),
                    title: title.clone(),
                    question_index,
                    question: question.clone(),
                    was_started: answer_id.is_some(),
                    answer: answer_id.and_then(|id| answers.get(id)).map(|&answer| answer.clone()),
                });
            }
        }
        Ok((pairs, end))
    }

    /// Its finished answers stay. Does nothing to one that has ended.
    pub async fn cancel_batch(&self, owner: &Owner, id: &str) -> sqlx::Result<()> {
        let mut transaction = self.begin_removing(owner).await?;
        let cancelled = transaction.cancel_batch(id).await;
        self.finish_deletion(transaction, cancelled).await
    }

    /// Takes a cancelled or ended batch away, with the answers that no other batch has and the inline documents that
    /// nothing else lists. Returns those documents' ids.
    pub async fn delete_batch(&self, owner: &Owner, id: &str) -> sqlx::Result<Vec<String>> {
        loop {
            // In steps, so that other writers get their turns.
            let mut transaction = self.begin_removing(owner).await?;
            let step = transaction.shrink_batch(id).await;
            if let Some(documents) = self.finish_deletion(transaction, step).await? {
                return Ok(documents);
            }
        }
    }
}

impl OwnerTransaction<'_> {
    async fn cancel_batch(&mut self, id: &str) -> sqlx::Result<()> {
        const CANCEL: &str = "UPDATE batches SET is_cancelled = 1, end_pair = next_pair WHERE owner = $1 AND id = $2 \
                              AND (next_pair < end_pair OR id IN (SELECT batch_id FROM jobs WHERE owner = $1))";
        self.execute(CANCEL, id).await?;
        for answer in self.ids("SELECT id FROM jobs WHERE owner = $1 AND batch_id = $2", id).await? {
            self.execute("DELETE FROM batch_answers WHERE owner = $1 AND answer_id = $2", &answer).await?;
            self.delete_answer(&answer).await?;
        }
        Ok(())
    }

    /// Deletes some of its answers, or with none left the batch, for which it returns as [`Self::delete_bare_batch`].
    async fn shrink_batch(&mut self, id: &str) -> sqlx::Result<Option<Vec<String>>> {
        const OWN: &str = "SELECT answer_id FROM batch_answers AS own WHERE owner = $1 AND batch_id = $2 AND NOT EXISTS \
                           (SELECT 1 FROM batch_answers WHERE owner = $1 AND answer_id = own.answer_id AND batch_id <> $2) \
                           LIMIT $3";
        let query = sqlx::query_scalar(OWN).bind(self.owner).bind(id).bind(ANSWERS_AT_ONCE as i64);
        let answers: Vec<String> = query.fetch_all(self.connection()).await?;
        for answer in &answers {
            self.execute("DELETE FROM batch_answers WHERE owner = $1 AND answer_id = $2", answer).await?;
            self.delete_answer(answer).await?;
        }
        if answers.is_empty() { self.delete_bare_batch(id).await.map(Some) } else { Ok(None) }
    }

    /// Leaves its answers. Returns the ids of the inline documents that went with it.
    pub(super) async fn delete_bare_batch(&mut self, id: &str) -> sqlx::Result<Vec<String>> {
        const INLINE: &str = "SELECT id FROM batch_documents JOIN documents ON documents.owner = $1 AND id = document_id \
                              WHERE batch_documents.owner = $1 AND batch_id = $2 AND is_inline = 1";
        let inline = self.ids(INLINE, id).await?;
        self.delete("DELETE FROM batches WHERE owner = $1 AND id = $2 RETURNING bytes", id).await?;
        self.delete_unlisted(inline).await
    }
}

pub(super) fn requests(row: &AnyRow) -> sqlx::Result<Vec<JobRecord>> {
    from_json("batch", &row.try_get::<String, _>("questions")?)
}

fn record(row: &AnyRow) -> sqlx::Result<BatchRecord> {
    let count = |column| row.try_get::<i64, _>(column).map(|count| count as usize);
    let questions: Vec<String> = requests(row)?.into_iter().map(|request| request.question).collect();
    let (next_pair, unfinished) = (count("next_pair")?, count("unfinished")?);
    let status = match () {
        () if count("is_cancelled")? == 1 => BatchStatus::Cancelled,
        () if next_pair >= count("end_pair")? && unfinished == 0 => BatchStatus::Completed,
        () if next_pair == 0 => BatchStatus::Queued,
        () => BatchStatus::Running,
    };
    Ok(BatchRecord {
        id: row.try_get("id")?,
        created_at: timestamp(row.try_get("created_at")?),
        status,
        done: count("started")? - unfinished,
        total: count("documents")? * questions.len(),
        questions,
        seconds_left: None,
    })
}

/// Of the `undone` pairs, those that are `running` count as half done: they had their share of the time too.
fn seconds_left(milliseconds: i64, finished: i64, running: i64, undone: i64) -> Option<u64> {
    let (halves_done, halves_left) = (2 * finished + running, (2 * undone - running).max(0));
    (finished > 0).then(|| (milliseconds.max(0) * halves_left / (halves_done * 1000)).cast_unsigned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_counts_the_work_of_answers_that_still_run() {
        assert_eq!(seconds_left(40_000, 0, 6, 200), None);
        // Ten seconds a pair, asked one at a time and six at a time.
        assert_eq!(seconds_left(10_000, 1, 0, 199), Some(1990));
        assert_eq!(seconds_left(40_000, 1, 6, 199), Some(1960));
        assert_eq!(seconds_left(-5, 1, 6, 2), Some(0));
    }
}
