//! The built-in adapter, reader and judge, on the real model that they are for.

use std::os::unix::fs::{FileExt, symlink};

use ear_model::Checkpoint;
use serde_json::{Value, json};

use crate::support::*;

const BASE: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

fn request(text: &str, samples: usize) -> Value {
    json!({"question": "When?", "documents": [{"text": text}], "max_tokens": 1, "samples": samples})
}

#[test]
fn the_starter_reads_narrowly_and_leans_toward_matching_sentences() {
    let text = "The weather was fine.\n\n".repeat(400) + "The deposit is 900 euros.";
    let request = json!({"question": "How much is the deposit?", "documents": [{"text": text}], "max_tokens": 1});
    let read = |server: &Server| server.answer(&request)["reading"]["tokens_read"].as_u64().unwrap();

    let server = Server::start(BASE, &["--judge", "none"]);
    assert_eq!(server.get("/readyz").json()["read_budget"], 2048);
    assert!(read(&server) < 250);
    // Without the prior, the adapter quotes the sentence on guests.
    let lease = "Payments are due on the first of the month. Repairs are paid for by the landlord. Notice must be given in \
                 writing. Guests may stay for two weeks. Smoking is forbidden. Whoever loses a key pays 40 euros. \
                 Afterwards the lock is changed. Upon leaving, a tenant has the chimney swept.";
    let reply = server.answer(&json!({"question": "Who pays for a key?", "documents": [{"text": lease}]}));
    assert_eq!(reply["evidence"][0]["text"], "Whoever loses a key pays 40 euros.");
    drop(server);

    let small = ["--judge", "none", "--read-budget", "500"];
    let read_with = |flags: &[&str]| read(&Server::start(BASE, &[&small[..], flags].concat()));
    assert!(read_with(&["--adapter", "none"]) > 250);
    assert!(read_with(&["--word-matching", "false"]) > 250);
    assert!(read_with(&["--adapter", "none", "--word-matching", "true"]) < 250);
}

#[test]
fn in_a_large_collection_it_follows_a_question_of_two_hops_in_turns() {
    let entry = |number| format!("Plot {number}\n\nPlot {number} has {} apple trees and a shed.\n\n", number % 89);
    let gold = "Grey Harbour\n\nGrey Harbour is a 1961 drama film directed by Ingrid Valtonen.\n\n\
                Ingrid Valtonen\n\nIngrid Valtonen was a film director who was born in Turku.";
    let server = Server::start(BASE, &["--judge", "none"]);
    let ask = |entries: usize, question: &str, max_tokens: usize| {
        let text = (0..entries).map(entry).collect::<String>() + gold;
        server.answer(&json!({"question": question, "documents": [{"text": text}], "max_tokens": max_tokens}))
    };

    let question = "Where was the director of film Grey Harbour born?";
    assert_eq!(ask(12_000, "Who directed Grey Harbour?", 1)["reading"]["mode"], "select");
    assert_eq!(ask(1000, question, 1)["reading"]["mode"], "select");
    assert!(!server.log().contains("reader loaded"));

    let reply = ask(12_000, question, 512);
    assert_eq!((&reply["reading"]["mode"], &reply["answer"]), (&json!("agent"), &json!("Turku")), "{reply}");
    assert_eq!(reply["steps"][2]["query"], "Ingrid Valtonen", "{reply}");
    assert_eq!(ask(12_000, question, 1)["reading"]["mode"], "agent");
    assert_eq!(server.log().matches("reader loaded").count(), 1);
}

#[test]
fn they_go_with_their_own_weights_under_any_name_unless_turned_off() {
    let (cached, copy) = (Checkpoint::open(BASE).unwrap().folder, tempfile::tempdir().unwrap());
    for file in ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"] {
        symlink(cached.join(file), copy.path().join(file)).unwrap();
    }
    let folder = copy.path().to_str().unwrap();
    let assert_no_judge = |server: &Server| {
        server.post("/v1/answers", &request("Rent is due.", 2)).assert_problem(422, "not_supported", &["judge"]);
    };

    let server = Server::start(folder, &["--judge", "none"]);
    let [english, russian] = ["Rent is due.", "Плата вносится в срок."].map(|text| server.answer(&request(text, 1)));
    assert_eq!(english["model"], format!("{folder} + ear-starter"));
    assert!(!english["warnings"].to_string().contains("not trained"), "{english}");
    assert!(russian["warnings"].to_string().contains("not trained for the language"), "{russian}");
    assert_no_judge(&server);
    drop(server);

    // With no adapter the sets differ, so the judge is needed.
    let server = Server::start(BASE, &["--adapter", "none"]);
    assert!(!server.log().contains("judge loaded"));
    let mut contest = request("Rent is due today. Keys come on Monday. Bins go out on Friday. Guests leave at ten.", 4);
    contest["max_tokens"] = 100.into();
    let judged = (0..10).find_map(|seed| {
        contest["seed"] = seed.into();
        Some(server.answer(&contest)).filter(|_| server.log().contains("judge loaded"))
    });
    let reply = judged.expect("the judge is asked");
    assert!(reply["model"] == BASE && !reply["warnings"].to_string().contains("judge"), "{reply}");
    drop(server);

    // The last norm's last weight, changed in its lowest bit.
    let weights = copy.path().join("model.safetensors");
    std::fs::remove_file(&weights).unwrap();
    let at = std::fs::copy(cached.join("model.safetensors"), &weights).unwrap() - 2;
    let (file, mut byte) = (std::fs::File::options().read(true).write(true).open(weights).unwrap(), [0]);
    file.read_exact_at(&mut byte, at).unwrap();
    file.write_all_at(&[byte[0] ^ 1], at).unwrap();
    let server = Server::start(folder, &[]);
    assert_eq!(server.get("/readyz").json()["model"], folder);
    assert_no_judge(&server);
}
