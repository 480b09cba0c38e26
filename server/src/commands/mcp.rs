//! `ear-server mcp`: the data folder's documents, for an assistant that starts this program itself.

use super::instance::{Instance, block_on};
use super::logging;
use crate::cli::{LogFormat, ServiceOptions};
use crate::http::mcp::over_stdio;

pub fn run(options: ServiceOptions) -> anyhow::Result<()> {
    logging::init(LogFormat::Text);
    block_on(async {
        let instance = Instance::open(&options).await?;
        tracing::info!(database = &*instance.store.name, "serving over stdio");
        // The client is greeted while the models load.
        let outcome = tokio::select! {
            Err(error) = instance.start(None) => Err(error),
            outcome = over_stdio(instance.services.clone()) => outcome,
        };
        instance.close().await;
        outcome
    })
}
