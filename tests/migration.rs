//! A database from an earlier release.

use serde_json::json;
use sqlx::migrate::Migrator;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection};

use crate::support::*;

/// What release 0.1 calls `MIXED_TEXT` under the title "Lease".
const ID: &str = "doc_1f0c4ddf7a891698fcecc0fbe010ff7b";

const EARLIER: [(&str, &str); 2] = [
    ("0001_documents_and_answers.sql", include_str!("../migrations/0001_documents_and_answers.sql")),
    ("0002_document_origins.sql", include_str!("../migrations/0002_document_origins.sql")),
];

#[test]
fn a_database_of_each_earlier_schema_opens_whole() {
    (1..=EARLIER.len()).for_each(assert_opens_whole);
}

fn assert_opens_whole(schema: usize) {
    let documents = json!([{"text": MIXED_TEXT, "title": "Lease"}]);
    let reply = Server::tiny(&[]).answer(&json!({"question": "Pets?", "documents": documents, "max_tokens": 200}));
    let (folder, migrations) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    for (name, sql) in &EARLIER[..schema] {
        std::fs::write(migrations.path().join(name), sql).unwrap();
    }
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let options = SqliteConnectOptions::new().filename(folder.path().join("ear.sqlite")).create_if_missing(true);
        let mut database = options.connect().await.unwrap();
        Migrator::new(migrations.path()).await.unwrap().run(&mut database).await.unwrap();
        let rows = "INSERT INTO documents (owner, id, created_at, title, bytes, characters, tokens, tokenizer, warnings, content)
                    VALUES ('local', $1, 0, 'Lease', 3, 2, 1, 'old', '[\"Kept.\"]', $2);
                    INSERT INTO answers VALUES ('local', $3, 0, 'answered', 1, $4);
                    INSERT INTO answer_documents VALUES ('local', $3, $1)";
        let query = sqlx::query(rows).bind(ID).bind(MIXED_TEXT.as_bytes());
        query.bind(reply["id"].as_str()).bind(reply.to_string()).execute(&mut database).await.unwrap();
        database.close().await.unwrap();
    });

    let flags = ["--data-dir", folder.path().to_str().unwrap()];
    let created = ear_server().args(["keys", "create", "first"]).args(flags).output().unwrap();
    let stored = 3 + reply.to_string().chars().count();
    assert!(String::from_utf8(created.stderr).unwrap().contains(&format!(" {stored} bytes")));
    let server = Server::tiny(&flags);
    server.with_key(String::from_utf8(created.stdout).unwrap().trim());
    let described = json!({
        "id": ID, "created_at": "1970-01-01T00:00:00.000Z", "title": "Lease", "tokens": 1, "characters": 2, "bytes": 3,
        "pages": null, "format": "text", "encoding": null, "extractor_version": null, "warnings": ["Kept."],
    });
    assert_eq!(server.get("/v1/documents").json()["data"], json!([described]));
    assert_eq!(server.get(&format!("/v1/documents/{ID}/text")).text, MIXED_TEXT);
    assert_eq!(server.get("/v1/answers").json()["data"], json!([reply]));
    let again = server.request("POST", "/v1/documents").header("x-document-title", "Lease").body(MIXED_TEXT);
    assert_eq!(Reply::to(again).json()["id"], ID);
    server.delete(&format!("/v1/documents/{ID}"));
    assert_eq!(server.get("/v1/answers").json()["data"], json!([]));
}
