use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use serde::Serialize;
use utoipa::ToSchema;

use crate::error::ApiError;
use crate::service::health::Health;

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
/// 503 until the model is loaded, and while the database fails or its disk is full.
#[utoipa::path(get, path = "/readyz", tag = "operations", responses((status = OK, description = "Ready", body = Ready)))]
pub async fn ready(State(health): State<Arc<Health>>) -> Result<Json<Ready>, ApiError> {
    let answerer = health.ready().await?;
    let info = answerer.engine.info();
    Ok(Json(Ready {
        status: "ready",
        model: answerer.name.clone(),
        engine: info.name,
        gpu: info.on_gpu,
        max_context: info.longest_request(),
        read_budget: answerer.prompting.read_budget,
        judge: answerer.has_judge(),
    }))
}

/// Prometheus metrics
#[utoipa::path(get, path = "/metrics", tag = "operations",
    responses((status = OK, description = "The text format", body = String, content_type = "text/plain")))]
pub async fn metrics(State(health): State<Arc<Health>>) -> Result<impl IntoResponse, ApiError> {
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], health.metrics().await?))
}
