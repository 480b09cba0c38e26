//! The hub's HTTP interface, for one repository.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use ear_retry::{asked_pause, is_passing, retrying, root_cause};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::StatusCode;
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, RANGE, RETRY_AFTER};
use reqwest::redirect::Policy;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::failure::Failure;

type Result<T> = std::result::Result<T, Failure>;

const CONNECTING: Duration = Duration::from_secs(10);
/// A mirror may fetch a whole file before it sends the first byte.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// For the list of a repository's files.
const LISTING: Duration = Duration::from_secs(20);
const CHUNK_BYTES: usize = 1 << 16;
const PROGRESS: &str = "{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}";

#[derive(Clone, Copy)]
pub enum Kind {
    Model,
    DataSet,
}

impl Kind {
    /// As the hub's API and the cache's folders spell it.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Model => "models",
            Self::DataSet => "datasets",
        }
    }
}

pub struct Revision {
    pub commit: String,
    pub files: Vec<String>,
}

pub struct Client<'a> {
    http: reqwest::blocking::Client,
    /// A large file's checksum is on the redirect to its store.
    unredirected: reqwest::blocking::Client,
    endpoint: String,
    kind: Kind,
    name: &'a str,
}

impl<'a> Client<'a> {
    pub fn new(endpoint: &str, kind: Kind, name: &'a str, token: Option<&str>) -> Result<Self> {
        let mut headers = HeaderMap::new();
        if let Some(token) = token {
            let bearer = HeaderValue::try_from(format!("Bearer {token}"));
            headers.insert(AUTHORIZATION, bearer.map_err(|_| Failure::other("HF_TOKEN is not a token"))?);
        }
        let build = |redirects| {
            let builder = reqwest::blocking::Client::builder().default_headers(headers.clone()).redirect(redirects);
            let client = builder.connect_timeout(CONNECTING).timeout(LONGEST_PAUSE).build();
            client.map_err(|error| Failure::other(root_cause(&error)))
        };
        let endpoint = endpoint.to_owned();
        Ok(Self { http: build(Policy::default())?, unredirected: build(Policy::none())?, endpoint, kind, name })
    }

    pub fn newest_revision(&self) -> Result<Revision> {
        let url = format!("{}/api/{}/{}/revision/main", self.endpoint, self.kind.plural(), self.name);
        let body = retrying(&|| false, || {
            self.send(self.http.get(&url).timeout(LISTING))?.bytes().map_err(|error| broken(&error))
        })?;
        let info: Value = serde_json::from_slice(&body).unwrap_or_default();
        // The commit becomes a folder's name.
        let commit = info["sha"].as_str().filter(|sha| is_hex(sha, 40));
        let commit = commit.ok_or_else(|| Failure::other(format!("{url} names no commit")))?;
        let files = info["siblings"].as_array().into_iter().flatten().filter_map(|file| file["rfilename"].as_str());
        Ok(Revision { commit: commit.into(), files: files.map(String::from).collect() })
    }

    /// Goes on from where an earlier attempt broke off. The file gets its name only once it is whole.
    pub fn download(&self, commit: &str, name: &str, folder: &Path) -> Result<()> {
        let (whole, partial) = (folder.join(name), folder.join(format!("{name}.incomplete")));
        if whole.exists() {
            return Ok(());
        }
        let section = if matches!(self.kind, Kind::DataSet) { "datasets/" } else { "" };
        let url = format!("{}/{section}{}/resolve/{commit}/{name}", self.endpoint, self.name);
        let checksum = self.checksum(&url)?;
        let mut file = File::options().create(true).read(true).append(true).open(&partial)?;
        retrying(&|| false, || self.append_rest(&url, name, &mut file))?;

        let mut hasher = Sha256::new();
        file.rewind()?;
        io::copy(&mut file, &mut hasher)?;
        if checksum.is_some_and(|expected| expected != format!("{:x}", hasher.finalize())) {
            fs::remove_file(partial)?;
            return Err(Failure::other(format!("{name} arrived damaged, by its checksum; start again")));
        }
        file.sync_all()?;
        Ok(fs::rename(partial, whole)?)
    }

    /// Only large files have their SHA-256 as their tag.
    fn checksum(&self, url: &str) -> Result<Option<String>> {
        let response = retrying(&|| false, || self.send(self.unredirected.head(url)))?;
        let tag = ["x-linked-etag", "etag"].into_iter().find_map(|name| response.headers().get(name)?.to_str().ok());
        Ok(tag.map(|tag| tag.trim_matches('"')).filter(|tag| is_hex(tag, 64)).map(String::from))
    }

    fn append_rest(&self, url: &str, name: &str, file: &mut File) -> Result<()> {
        // The last byte is asked for again, so that the range is never empty.
        let from = file.metadata()?.len().saturating_sub(1);
        let request = self.http.get(url);
        let response = self.send(if from > 0 { request.header(RANGE, format!("bytes={from}-")) } else { request })?;
        let from = if response.status() == StatusCode::PARTIAL_CONTENT { from } else { 0 };
        file.set_len(from)?;

        let bar = ProgressBar::new(from + response.content_length().unwrap_or(0)).with_position(from);
        let style = ProgressStyle::with_template(PROGRESS).expect("a valid template");
        let bar = bar.with_style(style).with_message(name.to_owned());
        // Not `io::copy`, whose errors do not tell a broken connection from a full disk.
        let (mut body, mut chunk) = (bar.wrap_read(response), vec![0; CHUNK_BYTES]);
        while let count @ 1.. = body.read(&mut chunk).map_err(|error| broken(&error))? {
            file.write_all(&chunk[..count])?;
        }
        bar.finish();
        Ok(())
    }

    fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = request.send().map_err(|error| match error.is_connect() {
            true => Failure::NoNetwork(format!("{} cannot be reached: {}", self.endpoint, root_cause(&error))),
            false => broken(&error),
        })?;
        let status = response.status().as_u16();
        let cause = format!("the hub answered {status} for {}", response.url().path());
        Err(match status {
            ..=399 => return Ok(response),
            401 | 403 | 404 | 410 | 451 => {
                Failure::Refused(format!("{cause}; check the name, and set HF_TOKEN for a private or gated repository"))
            }
            _ if is_passing(status) => Failure::Passing(cause, asked_pause(response.headers().get(RETRY_AFTER))),
            _ => Failure::other(cause),
        })
    }
}

fn broken(error: &dyn std::error::Error) -> Failure {
    Failure::Passing(format!("the hub's reply broke off: {}", root_cause(error)), Duration::ZERO)
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
