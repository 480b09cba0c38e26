//! The flags of the commands that work on the database alone.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, value_parser};

const NAME_CHARACTERS: usize = 100;

#[derive(Args)]
pub struct StoreOptions {
    /// Where the database and documents' KV are kept [default: ear-data]
    #[arg(long, env = "EAR_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// PostgreSQL, as postgres://USER:PASSWORD@HOST/NAME, or a SQLite file elsewhere, as sqlite://PATH
    #[arg(long, env = "EAR_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database_url: Option<String>,
}

impl StoreOptions {
    pub fn data_dir(&self) -> &Path {
        self.data_dir.as_deref().unwrap_or(Path::new("ear-data"))
    }

    /// Whether the user has said where the database is.
    pub fn is_named(&self) -> bool {
        self.data_dir.is_some() || self.database_url.is_some()
    }
}

#[derive(Args)]
#[command(mut_arg("data_dir", |flag| flag.global(true)), mut_arg("database_url", |flag| flag.global(true)))]
pub struct KeyOptions {
    #[command(subcommand)]
    pub command: KeyCommand,
    #[command(flatten)]
    pub store: StoreOptions,
}

#[derive(Subcommand)]
pub enum KeyCommand {
    /// Make a key, and print it. From the first key on, the API needs one
    Create {
        #[arg(value_parser = key_name)]
        name: String,
        /// Share this key's documents and answers, as when replacing it
        #[arg(long, env = "EAR_OWNER_OF", value_name = "NAME")]
        owner_of: Option<String>,
        #[command(flatten)]
        limits: LimitOptions,
    },
    /// Show the keys' names, limits and use of storage
    List,
    /// Refuse a key from now on. What it stored stays
    Revoke { name: String },
    /// Accept a key again that was suspended when its database was restored from a backup
    Resume {
        #[arg(required_unless_present = "all")]
        name: Option<String>,
        /// Every key that is not revoked
        #[arg(long, conflicts_with = "name")]
        all: bool,
    },
    /// Change a key's limits
    Limit {
        name: String,
        #[command(flatten)]
        limits: LimitOptions,
    },
}

#[derive(Args)]
pub struct LimitOptions {
    /// Requests a minute, on each replica [a new key's default: 6000]
    #[arg(long, env = "EAR_RATE", value_parser = value_parser!(u32).range(1..))]
    pub rate: Option<u32>,
    /// How much of the queue, and of the background jobs, it may fill [a new key's default: 50]
    #[arg(long, env = "EAR_QUEUE_SHARE", value_parser = value_parser!(u32).range(1..=100), value_name = "PERCENT")]
    pub queue_share: Option<u32>,
    /// For documents and answers [a new key's default: 10240]
    #[arg(long, env = "EAR_STORAGE", value_name = "MIB")]
    pub storage: Option<u32>,
}

#[derive(Args)]
pub struct BackupOptions {
    /// The copy, which must not exist yet
    pub file: PathBuf,
    #[command(flatten)]
    pub store: StoreOptions,
}

fn key_name(name: &str) -> Result<String, String> {
    if name.trim().is_empty() || name.chars().count() > NAME_CHARACTERS || name.chars().any(char::is_control) {
        return Err(format!("a name has 1 to {NAME_CHARACTERS} characters, and no control characters"));
    }
    Ok(name.to_owned())
}
