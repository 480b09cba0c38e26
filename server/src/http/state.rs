//! What a route may ask for, each by its type.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRef;

use super::origins::Origins;
use crate::service::access::Access;
use crate::service::answers::Answers;
use crate::service::compute::Compute;
use crate::service::deletions::Deletions;
use crate::service::documents::Documents;
use crate::service::files::Files;
use crate::service::health::Health;
use crate::service::jobs::Jobs;
use crate::service::metrics::Metrics;
use crate::service::search::Searches;
use crate::service::verification::Verifications;
use crate::service::wiring::Services;

/// JSON's escapes can make a text this many times longer.
const BODY_PER_TEXT: usize = 4;
const SMALLEST_BODY_LIMIT: usize = 1 << 20;

pub struct HttpSettings {
    pub origins: Origins,
    pub max_text_bytes: usize,
    pub request_timeout: Duration,
}

impl HttpSettings {
    pub(super) fn max_body_bytes(&self) -> usize {
        (self.max_text_bytes * BODY_PER_TEXT).max(SMALLEST_BODY_LIMIT)
    }
}

#[derive(Clone)]
pub struct RouterState {
    pub services: Arc<Services>,
    pub settings: Arc<HttpSettings>,
}

macro_rules! parts {
    ($($part:ty = $($field:ident).+),+ $(,)?) => {$(
        impl FromRef<RouterState> for $part {
            fn from_ref(state: &RouterState) -> Self {
                state.$($field).+.clone()
            }
        }
    )+};
}

parts!(
    Arc<Access> = services.access,
    Arc<Answers> = services.answers,
    Arc<Deletions> = services.deletions,
    Arc<Documents> = services.documents,
    Arc<Files> = services.files,
    Arc<Health> = services.health,
    Arc<HttpSettings> = settings,
    Arc<Jobs> = services.jobs,
    Arc<Metrics> = services.metrics,
    Arc<Searches> = services.searches,
    Arc<Verifications> = services.verifications,
    Compute = services.compute,
);
