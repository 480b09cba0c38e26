//! Pages by position, not by count, so that rows added or deleted meanwhile shift nothing.

use sqlx::any::AnyRow;
use sqlx::{AnyPool, Row};

use super::columns::sought;
use crate::error::ApiError;
use crate::limits;

pub struct PageRequest {
    limit: usize,
    /// The time and id of the last row of the page before.
    before: (i64, String),
}

/// Part of a list, newest first.
pub struct Listing<T> {
    pub items: Vec<T>,
    /// None on the last page.
    pub next_cursor: Option<String>,
}

impl PageRequest {
    pub fn new(limit: Option<u32>, cursor: Option<&str>) -> Result<Self, ApiError> {
        let limit = limit.unwrap_or(50);
        if !(1..=limits::PAGE_SIZE).contains(&limit) {
            return Err(ApiError::invalid(format!("`limit` is {limit}, and must be from 1 to {}", limits::PAGE_SIZE)));
        }
        let before = match cursor {
            None => Some((i64::MAX, String::new())),
            Some(cursor) => cursor.split_once('.').and_then(|(time, id)| Some((time.parse().ok()?, sought(id).into()))),
        };
        let before = before.ok_or_else(|| ApiError::invalid("`cursor` is not a `next_cursor` from this server"))?;
        Ok(Self { limit: limit as usize, before })
    }

    /// `sql` takes the `leading` values, the time and id to stay below, and a limit.
    pub(super) async fn fetch<T>(
        self,
        pool: &AnyPool,
        sql: &'static str,
        leading: &[&str],
        item: fn(&AnyRow) -> sqlx::Result<T>,
    ) -> sqlx::Result<Listing<T>> {
        let query = leading.iter().fold(sqlx::query(sql), |query, &value| query.bind(value));
        let query = query.bind(self.before.0).bind(self.before.1).bind(self.limit as i64 + 1);
        let mut rows = query.fetch_all(pool).await?;
        let mut next_cursor = None;
        if rows.len() > self.limit {
            rows.truncate(self.limit);
            let last = &rows[self.limit - 1];
            next_cursor =
                Some(format!("{}.{}", last.try_get::<i64, _>("created_at")?, last.try_get::<String, _>("id")?));
        }
        Ok(Listing { items: rows.iter().map(item).collect::<sqlx::Result<_>>()?, next_cursor })
    }
}
