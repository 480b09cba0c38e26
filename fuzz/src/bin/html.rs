//! An input is what follows `<html>`.

#![no_main]

use ear_fuzz::files::{assert_no_letter_is_lost, read};
use ear_ingest::Format;
use html5gum::{DefaultEmitter, Token, Tokenizer};

/// Pages with these hold text that is not shown, or is shown as other characters.
const SPECIAL: &str = "script style template noembed noframes frameset iframe ix:header title textarea datalist defs desc <r \
                       select math svg face";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let bytes = [b"<html>", input].concat();
    let source = std::str::from_utf8(&bytes).ok();
    // Guessing an encoding would take most of the time, in another project's code.
    let Some(page) = read(&bytes, source.is_none().then_some("windows-1252")) else { return };
    if page.format != Format::Html {
        return;
    }
    assert_eq!(page.text.trim(), page.text);
    assert!(!page.text.contains('\u{FFFD}') || !page.warnings.is_empty(), "a character was replaced in silence");

    let is_plain = |source: &&str| !SPECIAL.split(' ').any(|name| source.to_ascii_lowercase().contains(name));
    if let Some(source) =
        source.filter(is_plain).filter(|_| page.encoding.as_deref() == Some("UTF-8") && page.warnings.is_empty())
    {
        let mut emitter = DefaultEmitter::default();
        emitter.naively_switch_states(true);
        let mut shown = String::new();
        for Ok(token) in Tokenizer::new_with_emitter(source, emitter) {
            if let Token::String(text) = token {
                shown += &String::from_utf8_lossy(&text);
            }
        }
        assert_no_letter_is_lost(&shown, &page.text);
    }
});
