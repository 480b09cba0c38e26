//! Databases from earlier releases, with replies and a job as release 0.1 wrote them.

use sqlx::migrate::Migrator;

use super::*;

on_both!(a_database_of_each_earlier_schema_opens_whole, a_job_of_schema_3_is_answered_and_its_document_indexed);

const TEXT: &str = "Rent 😀 is due monthly. Pets are not allowed.";
/// What the release calls that under the title "Lease".
const ID: &str = "doc_4d1d4e0f3a38ae5f337bc6f404c87535";
const REPLY: &str = include_str!("../fixtures/release_reply.json");
const QUEUED_REPLY: &str = include_str!("../fixtures/release_queued_reply.json");
const JOB: &str = include_str!("../fixtures/release_job.json");

const EARLIER: [(&str, &str); 3] = [
    ("0001_documents_and_answers.sql", include_str!("../../migrations/0001_documents_and_answers.sql")),
    ("0002_document_origins.sql", include_str!("../../migrations/0002_document_origins.sql")),
    ("0003_keys_and_jobs.sql", include_str!("../../migrations/0003_keys_and_jobs.sql")),
];

fn migrate(database: &Database, schema: usize) {
    let folder = tempfile::tempdir().unwrap();
    for (name, sql) in &EARLIER[..schema] {
        std::fs::write(folder.path().join(name), sql).unwrap();
    }
    database.connected(async |connection| Migrator::new(folder.path()).await.unwrap().run(connection).await.unwrap());
}

/// Stores the document and `reply` in the first schema, brings that up to `schema`, and returns the reply.
fn fill(database: &Database, reply: &str, schema: usize) -> Value {
    let parsed: Value = serde_json::from_str(reply).unwrap();
    let [id, status] = ["id", "status"].map(|field| parsed[field].as_str().unwrap());
    let text = database.bytes(&TEXT.bytes().map(|byte| format!("{byte:02x}")).collect::<String>());
    migrate(database, 1);
    database.execute(&format!(
        "INSERT INTO documents VALUES ('local', '{ID}', 0, 'Lease', 47, 44, 1, 'old', '[\"Kept.\"]', {text});
         INSERT INTO answers VALUES ('local', '{id}', 0, '{status}', 1, '{}');
         INSERT INTO answer_documents VALUES ('local', '{id}', '{ID}')",
        reply.replace('\'', "''")
    ));
    migrate(database, schema);
    parsed
}

/// `value`, with the fields that each location in it has gained since.
fn with_new_fields(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(with_new_fields).collect(),
        _ if value.get("byte_start").is_some() => with(value, json!({"boxes": [], "label": null, "ocr": null})),
        Value::Object(fields) => {
            let searched = fields.contains_key("tokens_total").then(|| ("documents_searched".to_owned(), json!(1)));
            fields.into_iter().map(|(name, own)| (name, with_new_fields(own))).chain(searched).collect()
        }
        _ => value,
    }
}

fn a_database_of_each_earlier_schema_opens_whole(database: Database) {
    for schema in 1..=EARLIER.len() {
        let database = database.another();
        let reply = fill(&database, REPLY, schema);
        let created = database.command(&["keys", "create", "first"]).output().unwrap();
        let stored = TEXT.len() + REPLY.chars().count();
        assert!(String::from_utf8(created.stderr).unwrap().contains(&format!(" {stored} bytes")));
        let server = database.serve(&[]);
        server.with_key(String::from_utf8(created.stdout).unwrap().trim());
        let described = json!({
            "id": ID, "created_at": "1970-01-01T00:00:00.000Z", "title": "Lease", "tokens": 1, "characters": 44,
            "bytes": 47, "pages": null, "format": "text", "encoding": null, "extractor_version": null,
            "warnings": ["Kept."], "metadata": {}, "index": "ready", "index_progress": {"done": 1, "total": 1},
        });
        assert_eq!(server.indexed(&described), described);
        assert_eq!(server.get(&format!("/v1/documents/{ID}/text")).text, TEXT);
        let unchecked = json!({"support": null, "claims": [], "value": null, "calculations": []});
        assert_eq!(server.listed("answers"), [with(with_new_fields(reply), unchecked)]);
        let again = server.request("POST", "/v1/documents").header("x-document-title", "Lease").body(TEXT);
        assert_eq!(Reply::to(again).json()["id"], ID);
        server.delete(&path_of(&described));
        assert_eq!(server.listed("answers").len(), 0);
    }
}

fn a_job_of_schema_3_is_answered_and_its_document_indexed(database: Database) {
    let queued = fill(&database, QUEUED_REPLY, 3);
    database.execute(&format!(
        "INSERT INTO jobs (owner, id, created_at, request_format, request, milestone)
         VALUES ('local', '{}', 0, 1, '{JOB}', 'of another model')",
        queued["id"].as_str().unwrap()
    ));
    let server = database.serve(&["--embedder", TINY_EMBEDDER]);
    let reply = server.ended(&queued);
    assert_eq!(written(&reply), written(&server.answer(&serde_json::from_str(JOB).unwrap())));
    // So the column kept its content under its new name.
    assert!(reply["warnings"].to_string().contains("begun again"), "{reply}");
    server.indexed(&json!({"id": ID}));
    assert_eq!(database.count("document_vectors"), 1);
}
