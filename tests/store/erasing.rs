//! Deletion and retention leave nothing behind.

use super::*;

on_both!(deleted_text_is_gone_from_the_database_and_every_replica, what_is_old_expires_unless_it_is_still_in_use);

const SECRET: &str = "Zanzibar";

fn holds_secret(database: &Database) -> bool {
    let (dump, hexadecimal) = (database.dump(), SECRET.bytes().map(|byte| format!("{byte:02x}")).collect::<String>());
    dump.contains(SECRET) || dump.contains(&hexadecimal)
}

fn deleted_text_is_gone_from_the_database_and_every_replica(database: Database) {
    let data = tempfile::tempdir().unwrap();
    let reader = database.serve(&["--data-dir", data.path().to_str().unwrap(), "--upkeep-interval", "1"]);
    let text = format!("The buyer is {SECRET} Holdings. ").repeat(200);
    let request = json!({"question": format!("Is it {SECRET}?"), "documents": [{"text": text, "title": SECRET}],
                         "reading": "whole", "max_tokens": 200});
    let kept = with(quick(), json!({"documents": [{"text": MIXED_TEXT.repeat(8)}]}));
    reader.answer(&kept);
    let reply = reader.answer(&request);
    reader.ended(&reader.answer(&in_background(request.clone())));
    let kv_files = || files_in(&data.path().join("kv")).len();
    assert!(holds_secret(&database) && kv_files() == 2);

    let other = database.serve(&[]);
    assert_eq!(other.delete(&format!("/v1/documents/{}", reply["document_ids"][0].as_str().unwrap())).status, 204);
    assert!(!holds_secret(&database));
    eventually("the KV to go", || (kv_files() == 1).then_some(()));
    assert_eq!(reader.listed("answers").len(), 1);
    assert_ne!(reader.answer(&kept)["usage"]["cached_tokens"], 0);
    assert!(reader.answer(&request)["usage"]["cached_tokens"].as_u64() < Some(1000));
}

fn what_is_old_expires_unless_it_is_still_in_use(database: Database) {
    let data = tempfile::tempdir().unwrap();
    let folder = ["--data-dir", data.path().to_str().unwrap()];
    let server = database.serve(&folder);
    server.answer(&with(quick(), json!({"documents": [{"text": format!("It is {SECRET}. ").repeat(50)}]})));
    let [_, renewed, asked] = ["Forgotten.", "Renewed.", "Asked about."].map(|text| server.upload(text));
    let job = server.answer(&in_background(endless()));
    assert_eq!(files_in(&data.path().join("kv")).len(), 1);
    for table in ["documents", "answers"] {
        database.execute(&format!("UPDATE {table} SET created_at = created_at - 2 * 86400000"));
    }
    server.upload("Renewed.");
    let reply = server.answer(&with(quick(), json!({"documents": [{"id": asked["id"]}], "reading": "select"})));
    drop(server);
    let old_kv =
        files_in(&data.path().join("kv")).into_iter().max_by_key(|file| file.metadata().unwrap().len()).unwrap();

    let server = database.serve(&[&folder[..], &["--retention-days", "1.5"]].concat());
    let expired = server.logged("expired");
    assert_eq!([&expired["answers"], &expired["documents"]], [1, 2]);
    let ids = |what| server.listed(what).iter().map(|item| item["id"].clone()).collect::<Vec<_>>();
    assert_eq!(ids("answers"), [reply["id"].clone(), job["id"].clone()]);
    assert!([&renewed["id"], &asked["id"], &job["document_ids"][0]].iter().all(|id| ids("documents").contains(id)));
    assert!(!holds_secret(&database));
    eventually("the KV to go", || (!old_kv.exists()).then_some(()));
}
