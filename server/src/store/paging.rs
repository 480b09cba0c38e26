//! Pages by position, not by count, so that rows added or deleted meanwhile shift nothing.

use sqlx::any::AnyRow;
use sqlx::{AnyPool, Row};

use super::sought;
use crate::api::{Page, PageQuery};
use crate::limits;
use crate::owner::Owner;
use crate::problem::Problem;

pub struct PageRequest {
    limit: usize,
    /// The time and id of the last row of the page before.
    before: (i64, String),
}

impl TryFrom<PageQuery> for PageRequest {
    type Error = Problem;

    fn try_from(query: PageQuery) -> Result<Self, Problem> {
        let limit = query.limit.unwrap_or(50);
        if !(1..=limits::PAGE_SIZE).contains(&limit) {
            return Err(Problem::invalid(format!("`limit` is {limit}, and must be from 1 to {}", limits::PAGE_SIZE)));
        }
        let before = match query.cursor {
            None => Some((i64::MAX, String::new())),
            Some(cursor) => cursor.split_once('.').and_then(|(time, id)| Some((time.parse().ok()?, sought(id).into()))),
        };
        let before = before.ok_or_else(|| Problem::invalid("`cursor` is not a `next_cursor` from this server"))?;
        Ok(Self { limit: limit as usize, before })
    }
}

impl PageRequest {
    /// `sql` takes the owner, the time and id to stay below, and a limit.
    pub(super) async fn fetch<T>(
        self,
        pool: &AnyPool,
        sql: &'static str,
        owner: &Owner,
        item: fn(&AnyRow) -> sqlx::Result<T>,
    ) -> sqlx::Result<Page<T>> {
        let query =
            sqlx::query(sql).bind(owner.as_str()).bind(self.before.0).bind(self.before.1).bind(self.limit as i64 + 1);
        let mut rows = query.fetch_all(pool).await?;
        let mut next_cursor = None;
        if rows.len() > self.limit {
            rows.truncate(self.limit);
            let last = &rows[self.limit - 1];
            next_cursor =
                Some(format!("{}.{}", last.try_get::<i64, _>("created_at")?, last.try_get::<String, _>("id")?));
        }
        Ok(Page { data: rows.iter().map(item).collect::<sqlx::Result<_>>()?, next_cursor })
    }
}
