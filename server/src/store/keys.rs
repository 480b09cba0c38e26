//! API keys. Only a key's hash is kept.

use anyhow::{Context, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::columns::now;
use super::database::Store;
use crate::owner::{KeyLimits, Owner};

macro_rules! select_key {
    ($rest:literal) => {
        concat!(
            "SELECT name, owner, created_at, revoked_at, is_suspended, rate, queue_share, storage FROM api_keys ",
            $rest
        )
    };
}

pub struct Key {
    pub name: String,
    pub owner: Owner,
    pub created_at: i64,
    pub revoked_at: Option<i64>,
    /// Since the database was restored.
    pub is_suspended: bool,
    pub limits: KeyLimits,
}

impl Store {
    /// Returns the key and its owner. That is the owner of the key `like`, or else of an earlier key of this name;
    /// or else, for the very first key, of all that was stored without one; or else a new one.
    pub async fn create_key(
        &self,
        name: &str,
        like: Option<&str>,
        limits: KeyLimits,
    ) -> anyhow::Result<(String, Owner)> {
        const INSERT: &str = "INSERT INTO api_keys (hash, name, owner, created_at, rate, queue_share, storage) \
                              VALUES ($1, $2, $3, $4, $5, $6, $7)";
        // Its lock keeps two keys from both being the first. It takes access away, so it may use the reserve.
        let local = Owner::local();
        let mut transaction = self.begin_removing(&local).await?;
        let rows = sqlx::query(select_key!("ORDER BY created_at DESC")).fetch_all(transaction.connection()).await?;
        let keys = rows.iter().map(key).collect::<sqlx::Result<Vec<_>>>()?;
        let is_taken = keys.iter().any(|key| key.name == name && key.revoked_at.is_none());
        ensure!(!is_taken, "there is a key named {name:?} already; revoke it first, or take another name");
        let owner_of = |name| keys.iter().find(|key| key.name == name).map(|key| key.owner.clone());
        let owner = match like {
            Some(like) => owner_of(like).with_context(|| format!("there is no key named {like:?}"))?,
            None if keys.is_empty() => Owner::local(),
            None => owner_of(name).unwrap_or_else(|| Owner::named(format!("own_{}", uuid::Uuid::new_v4().simple()))),
        };

        let mut random = [0; 32];
        getrandom::fill(&mut random)?;
        let secret = format!("ear_{}", URL_SAFE_NO_PAD.encode(random));
        let insert = sqlx::query(INSERT).bind(hash(secret.as_bytes())).bind(name).bind(owner.as_str()).bind(now());
        let KeyLimits { rate, queue_share, storage } = limits;
        let insert = insert.bind(i64::from(rate)).bind(i64::from(queue_share)).bind(i64::from(storage));
        insert.execute(transaction.connection()).await?;
        transaction.commit().await?;
        Ok((secret, owner))
    }

    /// Oldest first, revoked ones too.
    pub async fn keys(&self) -> sqlx::Result<Vec<Key>> {
        sqlx::query(select_key!("ORDER BY created_at")).fetch_all(&self.pool).await?.iter().map(key).collect()
    }

    /// Whether any was ever made.
    pub async fn has_keys(&self) -> sqlx::Result<bool> {
        let query = sqlx::query("SELECT 1 FROM api_keys LIMIT 1");
        Ok(self.promptly(query.fetch_optional(&self.pool)).await?.is_some())
    }

    /// None if it is unknown or revoked.
    pub async fn key(&self, secret: &[u8]) -> sqlx::Result<Option<Key>> {
        let query = sqlx::query(select_key!("WHERE hash = $1 AND revoked_at IS NULL")).bind(hash(secret));
        self.promptly(query.fetch_optional(&self.pool)).await?.as_ref().map(key).transpose()
    }

    /// Returns whether there was such a key in use.
    pub async fn revoke_key(&self, name: &str) -> sqlx::Result<bool> {
        self.file.iter().try_for_each(|file| file.reserve.release())?;
        let query = sqlx::query("UPDATE api_keys SET revoked_at = $2 WHERE name = $1 AND revoked_at IS NULL");
        let existed = query.bind(name).bind(now()).execute(&self.pool).await?.rows_affected() > 0;
        self.exchange_revocations().await.map(|()| existed)
    }

    /// Ends the suspension of one key, or of all. Returns how many there were.
    pub async fn resume_keys(&self, name: Option<&str>) -> sqlx::Result<u64> {
        const RESUME: &str = "UPDATE api_keys SET is_suspended = 0 \
                              WHERE is_suspended = 1 AND revoked_at IS NULL AND name = COALESCE($1, name)";
        Ok(sqlx::query(RESUME).bind(name).execute(&self.pool).await?.rows_affected())
    }

    /// Changes those of the rate, the queue share and the storage that are given. Returns as [`Self::revoke_key`].
    pub async fn limit_key(&self, name: &str, limits: [Option<u32>; 3]) -> sqlx::Result<bool> {
        const UPDATE: &str = "UPDATE api_keys SET rate = COALESCE($2, rate), queue_share = COALESCE($3, queue_share), \
                              storage = COALESCE($4, storage) WHERE name = $1 AND revoked_at IS NULL";
        let query = sqlx::query(UPDATE).bind(name);
        let query = limits.into_iter().fold(query, |query, limit| query.bind(limit.map(i64::from)));
        Ok(query.execute(&self.pool).await?.rows_affected() > 0)
    }
}

fn hash(secret: &[u8]) -> String {
    format!("{:x}", Sha256::digest(secret))
}

fn key(row: &AnyRow) -> sqlx::Result<Key> {
    let limit = |column| row.try_get::<i64, _>(column).map(|limit| limit as u32);
    Ok(Key {
        name: row.try_get("name")?,
        owner: Owner::named(row.try_get("owner")?),
        created_at: row.try_get("created_at")?,
        revoked_at: row.try_get("revoked_at")?,
        is_suspended: limit("is_suspended")? != 0,
        limits: KeyLimits { rate: limit("rate")?, queue_share: limit("queue_share")?, storage: limit("storage")? },
    })
}
