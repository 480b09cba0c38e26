//! Checks anyone's quotes. It uses no model and stores nothing.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::compute::Compute;
use super::loaded_document::{file_warnings, texts_of};
use super::loader::Loader;
use super::metrics::Metrics;
use super::quote_checker::QuoteChecker;
use super::selection::RequestedDocument;
use crate::error::ApiError;
use crate::limits;
use crate::owner::Owner;
use crate::store::records::QuoteRecord;

pub struct Verifications {
    pub(super) loader: Loader,
    pub(super) compute: Compute,
    pub(super) metrics: Arc<Metrics>,
    pub(super) stopping: CancellationToken,
}

impl Verifications {
    /// With the warnings of the documents' files.
    pub async fn verify(
        &self,
        owner: &Owner,
        documents: Vec<RequestedDocument>,
        quotes: Vec<String>,
    ) -> Result<(Vec<QuoteRecord>, Vec<String>), ApiError> {
        limits::check_count(quotes.len(), limits::QUOTES, "`quotes`")?;
        let quoted_bytes = quotes.iter().map(String::len).sum();
        limits::check_text_bytes(quoted_bytes, self.loader.max_text_bytes).map_err(|error| error.within("quotes"))?;
        let (documents, _) = self.loader.load(owner, documents, Vec::new()).await?;
        let warnings = file_warnings(&documents);

        let abandoned = self.stopping.child_token();
        let _on_hang_up = abandoned.clone().drop_guard();
        let work = move || {
            let texts = texts_of(&documents);
            let checker = QuoteChecker::new(&documents, &texts);
            let check = |quote: &String| (!abandoned.is_cancelled()).then(|| checker.check(quote, None));
            quotes.iter().map(check).collect::<Option<Vec<_>>>().ok_or_else(ApiError::shutting_down)
        };
        let evidence = self.compute.run(work).await?;
        self.metrics.record_quotes("verify", &evidence);
        Ok((evidence, warnings))
    }
}
