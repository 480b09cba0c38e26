use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use serde::Serialize;
use utoipa::ToSchema;

use super::App;
use crate::problem::{Code, Problem};

#[derive(Serialize, ToSchema)]
pub struct Alive {
    status: &'static str,
}

#[derive(Serialize, ToSchema)]
pub struct Ready {
    status: &'static str,
    model: String,
    engine: &'static str,
    gpu: bool,
    /// The most tokens of prompt and reply together.
    max_context: usize,
    /// The most document tokens that `auto` and `select` read.
    read_budget: usize,
    /// Whether there is a judge, which `samples` above 1 needs.
    judge: bool,
}

/// Whether the server is alive
#[utoipa::path(get, path = "/healthz", tag = "operations", responses((status = OK, description = "Alive", body = Alive)))]
pub async fn alive() -> Json<Alive> {
    Json(Alive { status: "ok" })
}

/// Whether it can answer
///
/// 503 until the model is loaded, and while the database fails.
#[utoipa::path(get, path = "/readyz", tag = "operations", responses((status = OK, description = "Ready", body = Ready)))]
pub async fn ready(State(app): State<Arc<App>>) -> Result<Json<Ready>, Problem> {
    let model = app.model()?;
    app.store.ping().await?;
    let info = model.engine.info();
    Ok(Json(Ready {
        status: "ready",
        model: model.name.clone(),
        engine: info.name,
        gpu: info.on_gpu,
        max_context: info.longest_job(),
        read_budget: model.read_budget,
        judge: model.has_judge(),
    }))
}

/// Prometheus metrics
#[utoipa::path(get, path = "/metrics", tag = "operations",
    responses((status = OK, description = "The text format", body = String, content_type = "text/plain")))]
pub async fn metrics(State(app): State<Arc<App>>) -> Result<impl IntoResponse, Problem> {
    // The other metrics matter most when the database is away.
    if let Ok(Ok(jobs)) = tokio::time::timeout(Duration::from_secs(1), app.store.count_jobs()).await {
        app.metrics.record_jobs(jobs);
    }
    let text = app.metrics.render().map_err(|error| Problem::new(Code::Internal, error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
}
