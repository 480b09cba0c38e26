//! Answers that users confirm or correct, and the samples that they make.

use super::*;

on_both!(a_correction_is_verified_exported_and_deleted_with_its_document);

fn a_correction_is_verified_exported_and_deleted_with_its_document(database: Database) {
    let (ours, theirs) = (database.keys(&["create", "ours"]), database.keys(&["create", "theirs"]));
    let server = database.serve(&[]);
    let (annex, lease) = (server.with_key(&ours).upload("An annex."), server.upload(MIXED_TEXT));
    let answer = server
        .answer(&with(quick(), json!({"documents": [{"id": annex["id"]}, {"id": lease["id"]}], "max_tokens": 1})));
    let path = format!("{}/feedback", path_of(&answer));

    let invented = json!({"correct": false, "answer": "Yes", "quotes": ["Pets are not", "Pets are allowed."]});
    server.post(&path, &invented).assert_problem(422, "invalid_request", &["`quotes[1]`"]);
    server.post(&path, &json!({"correct": false})).json();
    assert!(server.lines("/v1/feedback").is_empty());
    server.post(&path, &json!({"correct": false, "answer": ""})).json();
    assert_eq!(server.lines("/v1/feedback")[0]["answers"], json!([]));

    let corrected =
        server.post(&path, &json!({"correct": false, "answer": "No", "quotes": ["are not  allowed"]})).json();
    assert_eq!(
        (&corrected["feedback"]["evidence"][0]["text"], &corrected),
        (&json!("are not allowed"), &server.get(&path_of(&answer)).json())
    );
    let (quote, end) = ("Pets are not allowed.", MIXED_TEXT.len());
    let sample = json!({
        "ear_sample": 1, "id": answer["id"], "question": "Pets?", "answers": ["No"],
        "evidence": [{"document": 0, "start": end - quote.len(), "end": end, "text": quote}],
        "documents": [{"title": null, "text": MIXED_TEXT}],
    });
    assert_eq!(server.lines("/v1/feedback"), [sample]);
    assert!(server.with_key(&theirs).lines("/v1/feedback").is_empty());
    assert_eq!(server.post(&path, &json!({"correct": true})).status, 404);

    assert_eq!(server.with_key(&ours).delete(&path_of(&lease)).status, 204);
    assert!(server.lines("/v1/feedback").is_empty() && !database.dump().contains("not allowed"));
}
