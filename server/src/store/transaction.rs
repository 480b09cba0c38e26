//! A transaction on one owner's rows. One runs at a time for each owner, on all replicas together.

use std::io;

use sqlx::{Any, AnyConnection, Transaction};
use tokio::sync::OwnedMutexGuard;

use super::database::Store;
use super::reserve::Reserve;
use crate::error::{ApiError, Code};
use crate::owner::{Caller, Owner};

pub(super) struct OwnerTransaction<'a> {
    pub owner: &'a str,
    /// The bytes that it adds to what the owner stores; negative if it frees some.
    pub added: i64,
    stored: i64,
    transaction: Transaction<'static, Any>,
    _writer: Option<OwnedMutexGuard<()>>,
}

impl Store {
    pub(super) async fn begin<'a>(&self, owner: &'a Owner) -> sqlx::Result<OwnerTransaction<'a>> {
        self.begin_with(owner, Reserve::hold).await
    }

    /// For one that stores texts, the longest of which has `text_bytes`.
    pub(super) async fn begin_adding<'a>(
        &self,
        owner: &'a Owner,
        text_bytes: usize,
    ) -> sqlx::Result<OwnerTransaction<'a>> {
        self.begin_with(owner, |reserve| reserve.hold_for_text(text_bytes as u64)).await
    }

    /// For one that takes something away, which must work on a full disk too.
    pub(super) async fn begin_removing<'a>(&self, owner: &'a Owner) -> sqlx::Result<OwnerTransaction<'a>> {
        self.begin_with(owner, Reserve::release).await
    }

    async fn begin_with<'a>(
        &self,
        owner: &'a Owner,
        prepare: impl FnOnce(&Reserve) -> io::Result<()>,
    ) -> sqlx::Result<OwnerTransaction<'a>> {
        const LOCK: &str = "INSERT INTO owners (owner) VALUES ($1) \
                            ON CONFLICT (owner) DO UPDATE SET stored_bytes = owners.stored_bytes RETURNING stored_bytes";
        let mut writer = None;
        if let Some(file) = &self.file {
            writer = Some(file.writer.clone().lock_owned().await);
            prepare(&file.reserve)?;
        }
        // In a task, because a hang-up in the middle of BEGIN could leave a transaction open in the pool.
        let pool = self.pool.clone();
        let begin = async { tokio::spawn(async move { pool.begin().await }).await.map_err(io::Error::other)? };
        let mut transaction = self.promptly(begin).await?;
        let stored = sqlx::query_scalar(LOCK).bind(owner.as_str()).fetch_one(&mut *transaction).await?;
        Ok(OwnerTransaction { owner: owner.as_str(), added: 0, stored, transaction, _writer: writer })
    }

    /// What counts against the limit on storage.
    pub async fn stored_bytes(&self, owner: &Owner) -> sqlx::Result<i64> {
        let query = sqlx::query_scalar("SELECT stored_bytes FROM owners WHERE owner = $1").bind(owner.as_str());
        Ok(query.fetch_optional(&self.pool).await?.unwrap_or(0))
    }
}

impl OwnerTransaction<'_> {
    pub fn connection(&mut self) -> &mut AnyConnection {
        &mut self.transaction
    }

    /// Runs a statement that takes the owner and `id`, and returns how many rows it changed.
    pub async fn execute(&mut self, sql: &'static str, id: &str) -> sqlx::Result<u64> {
        Ok(sqlx::query(sql).bind(self.owner).bind(id).execute(self.connection()).await?.rows_affected())
    }

    /// The same for one that deletes rows and returns their `bytes`.
    pub async fn delete(&mut self, sql: &'static str, id: &str) -> sqlx::Result<usize> {
        let freed: Vec<i64> = sqlx::query_scalar(sql).bind(self.owner).bind(id).fetch_all(self.connection()).await?;
        self.added -= freed.iter().sum::<i64>();
        Ok(freed.len())
    }

    /// The same for one that selects one text a row.
    pub async fn ids(&mut self, sql: &'static str, id: &str) -> sqlx::Result<Vec<String>> {
        sqlx::query_scalar(sql).bind(self.owner).bind(id).fetch_all(self.connection()).await
    }

    pub fn check_room(&self, caller: &Caller) -> Result<(), ApiError> {
        self.check_room_with(caller, 0)
    }

    /// With the bytes that are `to_come` from what it starts.
    pub fn check_room_with(&self, caller: &Caller, to_come: i64) -> Result<(), ApiError> {
        if self.added > 0 { check_room(caller, self.stored, self.added + to_come) } else { Ok(()) }
    }

    pub async fn commit(mut self) -> sqlx::Result<()> {
        if self.added != 0 {
            let query = sqlx::query("UPDATE owners SET stored_bytes = stored_bytes + $2 WHERE owner = $1");
            query.bind(self.owner).bind(self.added).execute(self.connection()).await?;
        }
        self.transaction.commit().await
    }
}

pub(super) fn check_room(caller: &Caller, stored: i64, added: i64) -> Result<(), ApiError> {
    match caller.limits.map(|limits| i64::from(limits.storage) << 20) {
        Some(limit) if stored + added > limit => Err(ApiError::new(
            Code::StorageExceeded,
            format!(
                "{stored} bytes are stored, this would add at least {added}, and the key's limit is {limit}; \
                 delete documents or answers, or ask with `store: false`"
            ),
        )),
        _ => Ok(()),
    }
}
