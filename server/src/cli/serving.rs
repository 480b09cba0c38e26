//! The flags for who may use a server, for its background jobs, and for what it deletes by itself.

use axum::http::Uri;
use clap::{Args, value_parser};

#[derive(Args)]
#[command(next_help_heading = "Access")]
pub struct AccessOptions {
    /// Listen beyond loopback although no API key exists, so that whoever reaches the port may read everything
    #[arg(long, env = "EAR_ALLOW_NO_KEYS", value_parser = clap::builder::BoolishValueParser::new())]
    pub allow_no_keys: bool,
    /// A name by which the server is reached while no key exists, besides localhost and addresses; may be repeated
    #[arg(long, env = "EAR_ALLOWED_HOST", value_delimiter = ',', value_parser = host_name, value_name = "NAME")]
    pub allowed_host: Vec<String>,
    /// A web origin, such as https://app.example.com, whose pages may call the API; may be repeated
    #[arg(long, env = "EAR_CORS_ORIGIN", value_delimiter = ',', value_parser = origin, value_name = "ORIGIN")]
    pub cors_origin: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Background jobs")]
pub struct JobOptions {
    /// How many may be unfinished, on all replicas together; the next gets 429
    #[arg(long, env = "EAR_MAX_JOBS", default_value_t = 10_000)]
    pub max_jobs: u32,
    /// How long after its server's last sign of life a job, or the indexing of a document, is taken over
    #[arg(long, env = "EAR_JOB_LEASE", default_value_t = 15, value_parser = value_parser!(u32).range(1..),
          value_name = "SECONDS")]
    pub job_lease: u32,
    /// After so many crashes in a row with no progress, a job ends as failed
    #[arg(long, env = "EAR_JOB_ATTEMPTS", default_value_t = 8, value_parser = value_parser!(u32).range(1..))]
    pub job_attempts: u32,
}

#[derive(Args)]
#[command(next_help_heading = "Retention")]
pub struct UpkeepOptions {
    /// Delete answers and documents of this age [default: keep them]
    #[arg(long, env = "EAR_RETENTION_DAYS", value_parser = days, value_name = "DAYS")]
    pub retention_days: Option<f64>,
    /// How often to look for those, for the KV of documents that another replica deleted, and for documents with no index
    #[arg(long, env = "EAR_UPKEEP_INTERVAL", default_value_t = 60, value_parser = value_parser!(u32).range(1..),
          value_name = "SECONDS")]
    pub upkeep_interval: u32,
}

fn host_name(text: &str) -> Result<String, &'static str> {
    let is_name =
        |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    Some(text.trim()).filter(is_name).map(str::to_owned).ok_or("give a host's name, with no scheme, port or wildcard")
}

/// As a browser sends it.
fn origin(text: &str) -> Result<String, &'static str> {
    let origin = text.trim().trim_end_matches('/').to_ascii_lowercase();
    let uri = origin.parse::<Uri>().ok().filter(|_| !origin.contains(['*', '@']));
    match uri.as_ref().and_then(|uri| uri.scheme_str().zip(uri.authority())) {
        Some((scheme, authority)) if origin == format!("{scheme}://{authority}") => Ok(origin),
        _ => Err("give each origin as SCHEME://HOST[:PORT], with no path or wildcard"),
    }
}

fn days(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&days| days > 0.0 && days <= 36_500.0).ok_or("give a number above 0, and at most 36500")
}
