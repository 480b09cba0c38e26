//! Against a real llama.cpp, which `LLAMA_SERVER` names. The conformance suite runs on it too.

use serde_json::json;

use super::*;

#[test]
#[ignore = "needs LLAMA_SERVER"]
fn it_gives_the_native_engines_reply() {
    for model in [Tiny::dense(), with_tags()] {
        assert_writes_as_the_native_engine(&model, &Llama::start(&model, Llama::THREE_SLOTS).url);
    }
}

#[test]
#[ignore = "needs LLAMA_SERVER"]
fn owners_share_no_prefix_whatever_its_flags() {
    for flags in ["--port 0", "--port 0 --parallel 1", Llama::THREE_SLOTS] {
        let model = Tiny::dense();
        let llama = Llama::start(&model, flags);
        let engine = load_remote(&model, &llama.url).engine;
        for owner in ["a", "b", "c", "d", "e", "f"] {
            assert_eq!([owner; 2].map(|owner| read(&*engine, owner, Keep::OnDiskToo).unwrap()), [0, 200], "{flags}");
        }
    }
}

#[test]
#[ignore = "needs LLAMA_SERVER"]
fn what_is_forgotten_or_not_to_be_stored_leaves_its_slot() {
    let model = Tiny::dense();
    let llama = Llama::start(&model, "--port 0 --parallel 1 --cache-ram 0");
    let engine = load_remote(&model, &llama.url).engine;
    let is_held = || {
        let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
        let logit_bias = [(0, 100)];
        let body = json!({"prompt": prompt().tokens, "n_predict": 1, "logit_bias": logit_bias}).to_string();
        let reply = Reply::to(client.post(format!("{}/completion", llama.url)).body(body)).json();
        reply["timings"]["cache_n"].as_u64().unwrap() > 1
    };
    read(&*engine, "a", Keep::OnDiskToo).unwrap();
    assert!(is_held());
    engine.forget("a", "doc");
    assert!(!is_held());
    read(&*engine, "a", Keep::Nowhere).unwrap();
    assert!(!is_held());
}

#[test]
#[ignore = "needs LLAMA_SERVER"]
fn it_is_unavailable_while_it_is_down_and_another_model_is_refused() {
    let model = Tiny::dense();
    let llama = Llama::start(&model, Llama::THREE_SLOTS);
    let engine = load_remote(&model, &llama.url).engine;
    let same_port = format!("--port {}", llama.url.rsplit(':').next().unwrap());
    read(&*engine, "a", Keep::OnDiskToo).unwrap();
    drop(llama);
    assert!(matches!(read(&*engine, "a", Keep::OnDiskToo), Err(EngineError::Unavailable(_))));

    let other = Llama::start(&with_tags(), &same_port);
    assert!(read(&*engine, "a", Keep::OnDiskToo).unwrap_err().to_string().contains("its tokenizer is not"));
    drop(other);
    let _back = Llama::start(&model, &same_port);
    assert_eq!(read(&*engine, "a", Keep::OnDiskToo).unwrap(), 0);
}
