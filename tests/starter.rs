//! The built-in adapter and reader, on the real model that they are for, and adapters' manifests.

use std::os::unix::fs::{FileExt, symlink};

use ear_model::ModelFiles;
use serde_json::{Value, json};

use crate::support::*;

fn request(text: &str, samples: usize) -> Value {
    json!({"question": "When?", "documents": [{"text": text}], "max_tokens": 1, "samples": samples})
}

#[test]
fn its_folder_is_served_exactly_as_the_built_in_adapter_is() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../adapters/smollm2-360m/policy");
    let text = "The weather was fine.\n\n".repeat(400) + "The deposit is 900 euros.";
    let question = json!({"question": "How much is the deposit?", "documents": [{"text": text}], "max_tokens": 200});
    let [built_in, named] = [&[][..], &["--adapter", folder]].map(|flags| {
        let (server, mut in_turns) = (Server::start(STARTER, flags), question.clone());
        in_turns["reading"] = "agent".into();
        let replies = [&question, &in_turns, &request("Плата вносится в срок.", 1)].map(|request| {
            let mut reply = server.answer(request);
            ["id", "created_at", "timings"].into_iter().for_each(|field| reply[field] = Value::Null);
            reply
        });
        (server.get("/readyz").json(), replies, server.log().matches("reader loaded").count())
    });
    assert_eq!(named, built_in);
    let (_, [selected, in_turns, _], _) = named;
    for reply in [selected, in_turns] {
        assert_eq!(reply["evidence"][0]["text"], "The deposit is 900 euros.", "{reply}");
    }
}

#[test]
fn any_adapter_is_served_by_its_manifest_or_without_one() {
    let (model, adapter) = (Tiny::dense(), Tiny::adapter());
    let served = || {
        let server = Server::start(model.name(), &["--adapter", adapter.name()]);
        let (ready, reply) = (server.get("/readyz").json(), server.answer(&request("Плата вносится в срок.", 1)));
        (ready["model"].clone(), ready["read_budget"].clone(), reply["warnings"].to_string().contains("seen English"))
    };
    let named = |name| json!(format!("{} + {name}", model.name()));
    assert_eq!(served(), (named(adapter.name()), json!(2048), false));
    let manifest = json!({"version": 1, "name": "mine", "roles": ["policy"], "read_budget": 700, "languages": ["en"]});
    adapter.write("ear_manifest.json", manifest.to_string());
    assert_eq!(served(), (named("mine"), json!(700), true));
}

#[test]
fn they_go_with_their_own_weights_under_any_name() {
    let (cached, copy) = (ModelFiles::open(STARTER).unwrap().folder, tempfile::tempdir().unwrap());
    for file in ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"] {
        symlink(cached.join(file), copy.path().join(file)).unwrap();
    }
    let folder = copy.path().to_str().unwrap();
    let server = Server::start(folder, &[]);
    let [english, russian] = ["Rent is due.", "Плата вносится в срок."].map(|text| server.answer(&request(text, 1)));
    assert_eq!(english["model"], format!("{folder} + ear-starter"));
    assert!(!english["warnings"].to_string().contains("not trained"), "{english}");
    assert!(russian["warnings"].to_string().contains("not trained for the language"), "{russian}");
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
}
