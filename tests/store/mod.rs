//! All that depends on the database, on SQLite and on PostgreSQL alike.

mod background;
mod batches;
mod collections;
mod crashes;
mod deleting;
mod documents;
mod erasing;
mod feedback;
mod full_disk;
mod indexing;
mod keys;
mod limits;
mod migration;
mod outages;
mod privacy;
mod restores;
mod retries;
mod sources;

use serde_json::{Value, json};

use crate::support::*;

fn quick() -> Value {
    json!({"question": "Pets?", "documents": [{"text": MIXED_TEXT}], "max_tokens": 60, "seed": 1})
}

/// `request`, with the fields of `more`.
fn with(mut request: Value, more: Value) -> Value {
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    request
}

fn in_background(request: Value) -> Value {
    with(request, json!({"background": true}))
}

/// Of a document, an answer or a batch.
fn path_of(stored: &Value) -> String {
    let id = stored["id"].as_str().unwrap();
    let kind = match &id[..3] {
        "doc" => "documents",
        "ans" => "answers",
        _ => "batches",
    };
    format!("/v1/{kind}/{id}")
}

impl Server {
    #[track_caller]
    fn upload(&self, text: &str) -> Value {
        self.post("/v1/documents", &json!({"text": text})).json()
    }

    /// The items of `answers` or `documents`.
    #[track_caller]
    fn listed(&self, what: &str) -> Vec<Value> {
        self.get(&format!("/v1/{what}?limit=200")).json()["data"].as_array().unwrap().clone()
    }

    /// The lines of a reply in JSON Lines.
    #[track_caller]
    fn lines(&self, path: &str) -> Vec<Value> {
        let reply = self.get(path);
        assert_eq!(reply.status, 200, "{}", reply.text);
        reply.text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Waits until a background answer is as `wanted`.
    #[track_caller]
    fn poll(&self, job: &Value, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually("the job", || Some(self.get(&path_of(job)).json()).filter(&wanted))
    }

    #[track_caller]
    fn running(&self, job: &Value) {
        assert_eq!(self.poll(job, |answer| answer["status"] != "queued")["status"], "running");
    }

    #[track_caller]
    fn ended(&self, job: &Value) -> Value {
        self.poll(job, |answer| answer["status"] != "queued" && answer["status"] != "running")
    }
}
