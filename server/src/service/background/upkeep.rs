//! What a server does by itself, now and then: it deletes what has expired, and all traces of what is deleted.

use std::sync::Arc;
use std::time::Duration;

use crate::cli::UpkeepOptions;
use crate::http::App;
use crate::problem::Problem;

const SECONDS_A_DAY: f64 = 86_400.0;

pub async fn run(app: Arc<App>, options: UpkeepOptions) {
    loop {
        if let Err(problem) = once(&app, &options).await {
            tracing::warn!(detail = problem.detail, "the upkeep failed, and is tried again");
        }
        tokio::time::sleep(Duration::from_secs(options.upkeep_interval.into())).await;
    }
}

async fn once(app: &App, options: &UpkeepOptions) -> Result<(), Problem> {
    if let Some(days) = options.retention_days {
        let (answers, documents) = app.store.expire(Duration::from_secs_f64(days * SECONDS_A_DAY)).await?;
        if answers + documents > 0 {
            tracing::info!(answers, documents, "expired");
        }
    }
    app.forget_unstored().await?;
    Ok(app.store.erase_traces().await?)
}
