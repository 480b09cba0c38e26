//! What a route may ask for, each by its type.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRef;

use super::origins::Origins;
use crate::service::access::Access;
use crate::service::answers::Answers;
use crate::service::batches::Batches;
use crate::service::collections::Collections;
use crate::service::compute::Compute;
use crate::service::deletions::Deletions;
use crate::service::documents::Documents;
use crate::service::feedback::Feedbacks;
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
/// How many an owner's requests under way may hold together.
const LARGEST_BODIES: usize = 8;

pub struct HttpSettings {
    pub origins: Origins,
    pub max_text_bytes: usize,
    pub request_timeout: Duration,
}

impl HttpSettings {
    pub(super) fn max_body_bytes(&self) -> usize {
        (self.max_text_bytes * BODY_PER_TEXT).max(SMALLEST_BODY_LIMIT)
    }

    pub(super) fn max_held_bytes(&self) -> usize {
        LARGEST_BODIES * self.max_body_bytes()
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
    Arc<Batches> = services.batches,
    Arc<Collections> = services.collections,
    Arc<Deletions> = services.deletions,
    Arc<Documents> = services.documents,
    Arc<Feedbacks> = services.feedbacks,
    Arc<Files> = services.files,
    Arc<Health> = services.health,
    Arc<HttpSettings> = settings,
    Arc<Jobs> = services.jobs,
    Arc<Metrics> = services.metrics,
    Arc<Searches> = services.searches,
    Arc<Verifications> = services.verifications,
    Compute = services.compute,
);
