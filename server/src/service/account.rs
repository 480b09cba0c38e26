//! Whose request the current task serves. Cores and memory are shared out by it, far from the routes.

use super::owner_counts::CountGuard;
use crate::error::{ApiError, Code};
use crate::owner::Owner;

pub struct Account {
    pub owner: Owner,
    /// Bytes of bodies and documents in memory.
    pub bytes: CountGuard,
    /// For all of the owner's requests together.
    pub byte_limit: usize,
}

tokio::task_local! {
    static ACCOUNT: Account;
}

impl Account {
    pub async fn charge_for<T>(self, work: impl Future<Output = T>) -> T {
        ACCOUNT.scope(self, work).await
    }
}

/// The server's own work, on background jobs for one, takes turns as if it were one more owner's.
pub fn owner() -> Owner {
    ACCOUNT.try_with(|account| account.owner.clone()).unwrap_or_else(|_| Owner::named(String::new()))
}

/// Counts `bytes` until the request's response begins.
pub fn hold(bytes: usize) -> Result<(), ApiError> {
    let over = ACCOUNT
        .try_with(|Account { bytes: held, byte_limit, .. }| (!held.add(bytes, *byte_limit)).then_some(*byte_limit));
    over.ok().flatten().map_or(Ok(()), |limit| {
        let detail = format!("one owner's requests under way may hold {limit} bytes of bodies and documents together");
        Err(ApiError::new(Code::RateLimited, detail))
    })
}
