//! Requests to the remote server that block, and can be given up at any moment.
//!
//! No fault holds anything that the server sent, which may repeat the key or the documents.

use std::pin::pin;
use std::time::{Duration, Instant};

use ear_retry::{asked_pause, retrying, root_cause};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::redirect::Policy;
use reqwest::{Client, Response, Url};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use super::fault::{Fault, KEY, PATIENCE};
use crate::endpoint;

const CONNECTING: Duration = Duration::from_secs(10);
/// vLLM repeats the prompt's ids, which for a million tokens take half of this.
const LONGEST_REPLY: usize = 16 << 20;

pub type IsCancelled<'a> = &'a dyn Fn() -> bool;

pub struct Http {
    client: Client,
    base: Url,
    /// It has a thread of its own, so that a dropped request's connection is closed at once.
    runtime: Option<Runtime>,
}

/// Dropping it hangs up, which all three servers take as a cancellation.
pub struct HttpReply<'a> {
    clock: Clock<'a>,
    response: Response,
    unread: Vec<u8>,
    /// How much of that is known to hold no line's end.
    searched: usize,
    received: usize,
}

struct Clock<'a> {
    runtime: &'a Runtime,
    timeout: Duration,
    since: Instant,
}

impl Http {
    pub fn new(url: &str) -> Result<Self, String> {
        let base = endpoint::base(url).ok_or("--remote-url must be a whole http:// or https:// address")?;
        let builder = Client::builder().default_headers(endpoint::key_headers(KEY)?).redirect(Policy::none());
        let builder = if endpoint::is_loopback(&base) { builder.no_proxy() } else { builder };
        // Most requests end in a hang-up, and llama.cpp closes a connection after a stream without saying so.
        let builder = builder.connect_timeout(CONNECTING).pool_max_idle_per_host(0);
        let client = builder.build().map_err(|error| root_cause(&error))?;
        let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("remote").enable_all().build();
        Ok(Self { client, base, runtime: Some(runtime.map_err(|error| error.to_string())?) })
    }

    /// A whole reply, with retries.
    pub fn fetch(
        &self,
        path: &str,
        body: Option<&Value>,
        timeout: Duration,
        is_cancelled: IsCancelled,
    ) -> Result<Value, Fault> {
        retrying(is_cancelled, || self.send(path, body, timeout, is_cancelled)?.json(is_cancelled))
            .map_err(|fault| fault.unless_cancelled(is_cancelled))
    }

    /// A POST if there is a body, and else a GET. `timeout` runs until the reply is renewed.
    pub fn send(
        &self,
        path: &str,
        body: Option<&Value>,
        timeout: Duration,
        is_cancelled: IsCancelled,
    ) -> Result<HttpReply<'_>, Fault> {
        let url = endpoint::route(&self.base, path);
        let request = match body {
            Some(body) => self.client.post(url).header(CONTENT_TYPE, "application/json").body(body.to_string()),
            None => self.client.get(url),
        };
        let runtime = self.runtime.as_ref().expect("the runtime is taken only on drop");
        let clock = Clock { runtime, timeout, since: Instant::now() };
        let response = clock.wait(async { request.send().await }, is_cancelled)?;
        if !response.status().is_success() {
            return Err(Fault::of_status(response.status(), path, asked_pause(response.headers().get(RETRY_AFTER))));
        }
        Ok(HttpReply { clock, response, unread: Vec::new(), searched: 0, received: 0 })
    }
}

impl Drop for Http {
    fn drop(&mut self) {
        // A plain drop would panic inside another runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl HttpReply<'_> {
    /// Starts the time-out anew. It is for progress: a server that only sends pings is as good as silent.
    pub fn renew(&mut self) {
        self.clock.since = Instant::now();
    }

    pub fn json(&mut self, is_cancelled: IsCancelled) -> Result<Value, Fault> {
        while self.receive(is_cancelled)? {}
        parse(&self.unread)
    }

    /// The next server-sent event's data; None at the end. These servers put each on one line.
    pub fn event(&mut self, is_cancelled: IsCancelled) -> Result<Option<Value>, Fault> {
        while !is_cancelled() {
            let Some(end) = self.unread[self.searched..].iter().position(|&byte| byte == b'\n') else {
                self.searched = self.unread.len();
                if self.receive(is_cancelled)? {
                    continue;
                }
                return Ok(None);
            };
            let line: Vec<u8> = self.unread.drain(..=std::mem::take(&mut self.searched) + end).collect();
            if let Some(data) = line.strip_prefix(b"data:").filter(|data| data.trim_ascii() != b"[DONE]") {
                return parse(data).map(Some);
            }
        }
        Err(Fault::Cancelled)
    }

    /// False at the end.
    fn receive(&mut self, is_cancelled: IsCancelled) -> Result<bool, Fault> {
        let Some(chunk) = self.clock.wait(self.response.chunk(), is_cancelled)? else { return Ok(false) };
        self.received += chunk.len();
        if self.received > LONGEST_REPLY {
            return Err(Fault::Wrong(format!("its reply is longer than {} MiB", LONGEST_REPLY >> 20)));
        }
        self.unread.extend(&chunk);
        Ok(true)
    }
}

impl Clock<'_> {
    fn wait<T>(&self, work: impl Future<Output = reqwest::Result<T>>, is_cancelled: IsCancelled) -> Result<T, Fault> {
        let mut work = pin!(work);
        loop {
            if is_cancelled() {
                return Err(Fault::Cancelled);
            }
            if self.since.elapsed() > self.timeout {
                return Err(Fault::Silent(self.timeout));
            }
            if let Ok(outcome) = self.runtime.block_on(async { tokio::time::timeout(PATIENCE, &mut work).await }) {
                return outcome.map_err(|error| Fault::passing(root_cause(&error.without_url())));
            }
        }
    }
}

fn parse(bytes: &[u8]) -> Result<Value, Fault> {
    serde_json::from_slice(bytes).map_err(|_| Fault::Wrong("its reply is not JSON".into()))
}
