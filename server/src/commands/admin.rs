//! `ear-server keys` and `ear-server backup`. They work on the database, whether or not servers run on it.

use std::io::{self, Write};

use anyhow::ensure;

use crate::cli::{BackupOptions, KeyCommand, KeyOptions, LimitOptions};
use crate::owner::KeyLimits;
use crate::store::records::timestamp;
use crate::store::{Key, Missing, Store};

const DEFAULT_LIMITS: KeyLimits = KeyLimits { rate: 6000, queue_share: 50, storage: 10_240 };

#[tokio::main(flavor = "current_thread")]
pub async fn keys(options: KeyOptions) -> anyhow::Result<()> {
    // A key in a new database, made from the wrong folder, would leave the real one open to all.
    let may_create = matches!(options.command, KeyCommand::Create { .. }) && options.store.is_named();
    let missing = if may_create { Missing::Create } else { Missing::Refuse };
    let store = Store::open(options.store.database_url.as_deref(), options.store.data_dir(), missing).await?;
    let outcome = run(&store, options.command).await;
    store.close().await;
    outcome
}

#[tokio::main(flavor = "current_thread")]
pub async fn backup(BackupOptions { file, store: options }: BackupOptions) -> anyhow::Result<()> {
    let store = Store::open(options.database_url.as_deref(), options.data_dir(), Missing::Refuse).await?;
    let outcome = store.back_up(&file).await;
    store.close().await;
    outcome
}

async fn run(store: &Store, command: KeyCommand) -> anyhow::Result<()> {
    let database = &store.name;
    let not_in_use = |name: &str| format!("no key named {name:?} is in use in the database {database}");
    match command {
        KeyCommand::Create { name, owner_of, limits: LimitOptions { rate, queue_share, storage } } => {
            let limits = KeyLimits {
                rate: rate.unwrap_or(DEFAULT_LIMITS.rate),
                queue_share: queue_share.unwrap_or(DEFAULT_LIMITS.queue_share),
                storage: storage.unwrap_or(DEFAULT_LIMITS.storage),
            };
            let (secret, owner) = store.create_key(&name, owner_of.as_deref(), limits).await?;
            writeln!(io::stdout(), "{secret}")?;
            let stored = store.stored_bytes(&owner).await?;
            eprintln!("The key was added to the database {database}, and protects only the servers that use it.");
            eprintln!("This key is shown only once. Its owner is {}, who has {stored} bytes stored.", owner.as_str());
        }
        KeyCommand::List => {
            eprintln!("The keys of the database {database}:");
            list(store).await?;
        }
        KeyCommand::Revoke { name } => {
            ensure!(store.revoke_key(&name).await?, not_in_use(&name));
            eprintln!("The key was revoked in the database {database}.");
        }
        KeyCommand::Resume { name, .. } => {
            let count = store.resume_keys(name.as_deref()).await?;
            ensure!(count > 0, "no such key is suspended in the database {database}");
            eprintln!("Keys resumed in the database {database}: {count}.");
        }
        KeyCommand::Limit { name, limits: LimitOptions { rate, queue_share, storage } } => {
            let limits = [rate, queue_share, storage];
            ensure!(limits.iter().any(Option::is_some), "give --rate, --queue-share or --storage");
            ensure!(store.limit_key(&name, limits).await?, not_in_use(&name));
            eprintln!("The limits were changed in the database {database}.");
        }
    }
    Ok(())
}

async fn list(store: &Store) -> anyhow::Result<()> {
    let mut rows = vec![["NAME", "OWNER", "CREATED", "REVOKED", "RATE", "QUEUE", "STORED MiB"].map(String::from)];
    for Key { name, owner, created_at, revoked_at, is_suspended, limits } in store.keys().await? {
        let stored = store.stored_bytes(&owner).await? as f64 / f64::from(1 << 20);
        rows.push([
            name,
            owner.as_str().into(),
            timestamp(created_at),
            revoked_at.map_or(if is_suspended { "suspended" } else { "-" }.into(), timestamp),
            format!("{}/min", limits.rate),
            format!("{}%", limits.queue_share),
            format!("{stored:.1}/{}", limits.storage),
        ]);
    }
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &[String; 7]| {
        let cells = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column)));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    match io::stdout().write_all(rows.iter().map(line).collect::<String>().as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
