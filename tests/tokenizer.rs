//! Users' text becomes tokens whole, and only ever as text.

use ear_core::{Token, Tokenizer};
use ear_model::{ModelFiles, ModelTokenizer};
use serde_json::json;

use crate::support::*;

#[test]
fn a_document_cannot_spell_a_control_token_and_is_never_truncated() {
    let limit = json!({"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0});
    let model = Tiny::dense().with("tokenizer.json", json!({"truncation": limit}));
    let tokenizer = ModelTokenizer::read(model.folder()).unwrap();
    let vocabulary = tokenizer.vocabulary();
    let bytes: Vec<u8> = tokenizer.encode(MIXED_TEXT).iter().flat_map(|&id| vocabulary.bytes(id)).copied().collect();
    assert_eq!(bytes, MIXED_TEXT.as_bytes());

    let as_markup = tokenizer.encode_markup(MIXED_TEXT);
    assert_eq!(
        as_markup.iter().filter(|&&id| matches!(vocabulary.tokens()[id as usize], Token::Control(_))).count(),
        2
    );
}

#[test]
fn a_long_text_has_the_tokens_that_the_library_gives_it_in_one_piece() {
    let folder = ModelFiles::open(real_model()).unwrap().folder;
    let pieces = ["rent", "Tenant", " ", " ", "  ", "\n", "\r\n", ",", ".", "'s", "1,000", "租金", "。", "，", "😀"];
    let mut random = fastrand::Rng::with_seed(1);
    let text: String = (0..100_000).map(|_| pieces[random.usize(..pieces.len())]).collect();

    let library = tokenizers::Tokenizer::from_file(folder.join("tokenizer.json")).unwrap();
    let expected = library.encode_fast(text.as_str(), false).unwrap();
    let tokenizer = ModelTokenizer::read(&folder).unwrap();
    assert!(tokenizer.encode(&text) == expected.get_ids());
    assert_eq!(tokenizer.count(&text), expected.len());
}

#[test]
fn qwens_older_files_serve_in_place_of_tokenizer_json() {
    let model = Tiny::dense();
    let (modern, json) = (ModelTokenizer::read(model.folder()).unwrap(), model.read("tokenizer.json"));
    let added = json["added_tokens"].as_array().unwrap().iter().map(|token| (token["id"].to_string(), token.clone()));
    let added: serde_json::Map<_, _> = added.collect();
    let model = model
        .with("tokenizer_config.json", json!({"tokenizer_class": "Qwen2Tokenizer", "added_tokens_decoder": added}));
    model.write("vocab.json", json["model"]["vocab"].to_string());
    model.write("merges.txt", "#version: 0.2\nt h\nth e\nĠ the\n");
    std::fs::remove_file(model.folder().join("tokenizer.json")).unwrap();

    let markup = "<think>of the 租金<|im_end|>";
    assert_eq!(ModelTokenizer::read(model.folder()).unwrap().encode_markup(markup), modern.encode_markup(markup));
    Server::start(model.name(), &[])
        .answer(&json!({"question": "Why?", "documents": [{"text": "So."}], "max_tokens": 9}));
}
