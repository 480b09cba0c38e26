//! `ear-server add`: a folder's files into a collection.

use std::sync::Arc;

use anyhow::{Context, ensure};

use super::folder::{Folder, Report};
use super::instance::{Instance, block_on};
use super::logging;
use super::remote::RemoteServer;
use crate::cli::AddOptions;
use crate::http::wire::{check_metadata, check_name};

pub fn run(options: AddOptions) -> anyhow::Result<()> {
    logging::init_quietly();
    let collection = check_name(&options.collection)?;
    let metadata = options.metadata.as_deref().map(serde_json::from_str).transpose();
    let metadata =
        metadata.context("--metadata is not a JSON object")?.map(|own| check_metadata("metadata", own)).transpose()?;
    let folder = Folder::list(&options.folder, &[options.service.store.data_dir()])?;
    let server = running_server(&options)?.map(Arc::new);
    block_on(async {
        let Report { unread, .. } = match &server {
            Some(server) => {
                let put = async |name: String, bytes: Vec<u8>| {
                    let (server, collection, metadata) = (server.clone(), collection.clone(), metadata.clone());
                    tokio::task::spawn_blocking(move || {
                        server.put_file(&collection, (&name, &bytes), metadata.as_ref())
                    })
                    .await?
                };
                folder.upload(put).await?
            }
            None => {
                let instance = Instance::open(&options.service).await?;
                eprintln!("Adding to the database {}.", instance.store.name);
                instance.start(None).await?;
                let report = folder.store(&instance.services.collections, &collection, metadata).await;
                instance.close().await;
                report?
            }
        };
        ensure!(unread.is_empty(), "{} of the files could not be read; the collection has the others", unread.len());
        Ok(())
    })
}

/// A server that runs in another folder would never see a database that is made in this one.
fn running_server(options: &AddOptions) -> anyhow::Result<Option<RemoteServer>> {
    if let Some(url) = &options.url {
        return RemoteServer::new(url).map(Some);
    }
    let url = format!("http://127.0.0.1:{}", options.port);
    let server = Some(RemoteServer::new(&url)?).filter(|server| !options.service.store.is_named() && server.is_ear());
    Ok(server.inspect(|_| eprintln!("Adding to the server at {url}.")))
}
