//! Logs go to standard error, and never hold a document's or a question's text.

use std::io::{IsTerminal, stderr};

use tracing_subscriber::EnvFilter;

use crate::cli::LogFormat;

pub fn init(format: LogFormat) {
    init_from("info", format);
}

/// For a command that shows its own progress, which a line for each answer would bury.
pub fn init_quietly() {
    init_from("info,ear_server=warn", LogFormat::Text);
}

fn init_from(levels: &str, format: LogFormat) {
    // Other crates' lines may quote what they were given; their errors reach us as values.
    let filter = EnvFilter::try_from_env("EAR_LOG").unwrap_or_else(|_| EnvFilter::new(format!("off,ear={levels}")));
    let on_terminal = stderr().is_terminal();
    let builder = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr).with_target(false);
    match format {
        LogFormat::Auto if on_terminal => builder.init(),
        LogFormat::Text => builder.with_ansi(on_terminal).init(),
        LogFormat::Auto | LogFormat::Json => builder.json().flatten_event(true).with_span_list(false).init(),
    }
    // A panic's message may quote the text that it was slicing.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(at = panic.location().map(ToString::to_string), "a thread panicked");
        tracing::debug!(message = panic.payload_as_str());
    }));
}
