//! Tells a full disk from a lost database, and both from damaged data.

use std::io::ErrorKind;
use std::sync::LazyLock;

use prometheus::{IntCounterVec, Opts};
use sqlx::Error;

use crate::error::{ApiError, Code};

/// SQLITE_FULL, SQLITE_IOERR_SHMSIZE, and PostgreSQL's disk_full.
const FULL: [&str; 3] = ["13", "4874", "53100"];
/// SQLITE_IOERR_WRITE is all that is said of a quota.
const UNWRITABLE: &str = "778";

/// Counted where a database's error becomes an `ApiError`, which knows no registry.
pub static STORE_ERRORS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    IntCounterVec::new(Opts::new("store_errors_total", "Failures of the database"), &["kind"]).expect("a valid name")
});

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let state = error.as_database_error().and_then(|error| error.code()).unwrap_or_default();
        let is_full = FULL.contains(&&*state)
            || matches!(&error, Error::Io(io) if matches!(io.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded));
        let (kind, code, detail) = match &error {
            _ if is_full => ("full", Code::DiskFull, format!("the database's disk is full: {error}")),
            _ if state == UNWRITABLE => {
                ("full", Code::DiskFull, format!("the database's disk is full, over its quota or failing: {error}"))
            }
            Error::Decode(cause) => ("other", Code::Internal, format!("the database is damaged: {cause}")),
            Error::PoolTimedOut => {
                ("unavailable", Code::DatabaseUnavailable, "the database is down, or does not answer in time".into())
            }
            _ => ("unavailable", Code::DatabaseUnavailable, format!("the database failed: {error}")),
        };
        STORE_ERRORS.with_label_values(&[kind]).inc();
        Self::new(code, detail)
    }
}
