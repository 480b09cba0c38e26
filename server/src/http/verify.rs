use std::sync::Arc;

use axum::Json;
use axum::extract::State;

use super::extract::JsonBody;
use super::{App, sources};
use crate::api::{Verification, VerifyRequest};
use crate::limits;
use crate::owner::Owner;
use crate::problem::{Code, Problem};
use crate::source::{QuoteChecker, documents_of};

/// Check quotes
///
/// Finds anyone's quotes in the documents. It uses no model and stores nothing.
#[utoipa::path(post, path = "/v1/verify", tag = "verify", operation_id = "verify_quotes", request_body = VerifyRequest,
    responses((status = OK, description = "A verdict for each quote", body = Verification)))]
pub async fn verify(
    State(app): State<Arc<App>>,
    owner: Owner,
    JsonBody(request): JsonBody<VerifyRequest>,
) -> Result<Json<Verification>, Problem> {
    limits::check_count(request.quotes.len(), limits::QUOTES, "`quotes`")?;
    let quoted_bytes = request.quotes.iter().map(String::len).sum();
    limits::check_text_bytes(quoted_bytes, app.max_text_bytes).map_err(|problem| problem.within("quotes"))?;
    let sources = sources::resolve(&app, &owner, request.documents).await?;

    let abandoned = app.stopping.child_token();
    let _on_hang_up = abandoned.clone().drop_guard();
    let work = move || {
        let documents = documents_of(&sources);
        let checker = QuoteChecker::new(&sources, &documents);
        let check = |quote: &String| (!abandoned.is_cancelled()).then(|| checker.check(quote, None));
        let evidence: Option<Vec<_>> = request.quotes.iter().map(check).collect();
        evidence.ok_or_else(|| Problem::new(Code::ShuttingDown, "the server is shutting down"))
    };
    let evidence = app.compute(work).await?;
    app.metrics.record_quotes("verify", &evidence);
    Ok(Json(Verification { evidence }))
}
