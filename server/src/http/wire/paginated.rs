use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::service::Listing;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PageQuery {
    /// Items on a page.
    #[param(minimum = 1, maximum = 200, default = 50)]
    pub limit: Option<u32>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DocumentQuery {
    /// Only this collection's.
    pub collection: Option<String>,
    /// Items on a page.
    #[param(minimum = 1, maximum = 200, default = 50)]
    pub limit: Option<u32>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

/// Part of a list, newest first.
#[derive(Serialize, ToSchema)]
#[schema(as = Page)]
pub struct Paginated<T> {
    pub data: Vec<T>,
    /// Null on the last page.
    #[schema(required)]
    pub next_cursor: Option<String>,
}

impl<R, T: From<R>> From<Listing<R>> for Paginated<T> {
    fn from(Listing { items, next_cursor }: Listing<R>) -> Self {
        Self { data: items.into_iter().map(Into::into).collect(), next_cursor }
    }
}
