//! An input is five bytes of settings, documents parted by `#`, a `~`, and what the model wants to write. Where that
//! is not legal, its next byte picks among the tokens that are.

#![no_main]

#[allow(dead_code, reason = "the protocol's tests use the rest")]
#[path = "../../../crates/core/tests/protocol/toy.rs"]
mod toy;

use std::collections::HashSet;
use std::sync::LazyLock;

use ear_core::*;
use ear_fuzz::quotes::cuts_a_word;
use toy::{Flavour, Toy};

static TOYS: LazyLock<[Toy; 3]> = LazyLock::new(|| [Flavour::Bytes, Flavour::Merged, Flavour::Tagged].map(Toy::new));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&header, rest)) = input.split_first_chunk() else { return };
    let [flavour, unit, thinking, max_evidence, budget] = header.map(usize::from);
    let mut halves = rest.splitn(2, |&byte| byte == b'~');
    let texts: String = halves.next().unwrap_or_default().utf8_chunks().map(|chunk| chunk.valid()).collect();
    let texts: Vec<_> = texts.split('#').collect();
    let (toy, documents) = (&TOYS[flavour % 3], toy::documents(&texts));
    let is_in_turns = unit / 3 % 2 == 1;
    let unit = [None, Some(QuoteUnit::Sentence), Some(QuoteUnit::Span)][unit % 3];
    let settings = Settings {
        max_tokens: 1 + budget + budget.saturating_sub(100) * 4,
        max_evidence: 1 + max_evidence % 8,
        thinking: [Thinking::Off, Thinking::On, Thinking::OpenedByTemplate][thinking % 3],
        ..toy::SETTINGS
    };

    let index = unit.map(|unit| QuoteIndex::new(&documents, &Place::all_of(&documents), unit, toy.vocabulary()));
    let (max_turns, is_narrow) = (1 + max_evidence / 8 % 6, budget % 2 == 1);
    let rules = TurnRules { max_turns, max_shown: budget * 4, constraint: unit, prior: None, is_narrow };
    let library = Library::new(&documents, texts[0], rules);
    let mut decoder = match is_in_turns {
        true => Decoder::in_turns(toy, &library, &documents, settings),
        false => Decoder::new(toy, index.as_ref(), settings),
    };
    let tokens = drive(&mut decoder, toy, halves.next().unwrap_or_default());
    let (events, draft) = (decoder.take_events(), decoder.into_draft());

    assert!(tokens.len() == draft.tokens + draft.tokens_shown && draft.tokens <= settings.max_tokens);
    assert!(draft.quotes.len() <= settings.max_evidence);
    assert!(!draft.quotes.is_empty() || draft.reasoning.is_empty() && draft.answer.is_empty());
    assert!(draft.ending != Ending::NoEvidence || draft.quotes.is_empty());
    // The server warns of an answer that was closed with nothing in it.
    let has_empty_answer = !draft.quotes.is_empty() && draft.answer.is_empty();
    assert!(draft.ending != Ending::Unfinished || !draft.cuts.is_empty() || has_empty_answer, "a silent cut");
    toy::assert_events_tell(events, &draft);
    match unit {
        Some(unit) => check_quotes(&draft, &documents, unit),
        None => assert!(draft.quotes.iter().all(|quote| matches!(quote, DraftQuote::Typed(_)))),
    }
    if draft.tokens < settings.max_tokens {
        check_transcript(&String::from_utf8_lossy(&toy.decode(&tokens)), &draft);
    }
});

fn drive(decoder: &mut Decoder, toy: &Toy, mut script: &[u8]) -> Vec<TokenId> {
    let all = toy.vocabulary().tokens();
    let spelling = |token: TokenId| match &all[token as usize] {
        Token::Text(bytes) => bytes.as_slice(),
        Token::Control(name) => name.as_bytes(),
        Token::Unused => panic!("an unused token is legal"),
    };
    let mut tokens = decoder.take_tokens();
    while !decoder.is_done() {
        let legal: Vec<_> = decoder.legal().iter().collect();
        assert!(!legal.is_empty(), "a dead end after {:?}", String::from_utf8_lossy(&toy.decode(&tokens)));
        let is_wanted =
            |token: &TokenId| spelling(*token).first() == script.first() && script.starts_with(spelling(*token));
        let wanted = legal.iter().copied().filter(is_wanted).max_by_key(|&token| spelling(token).len());
        // Counted from the last, which is an ending wherever one is legal.
        let picked = legal[legal.len() - 1 - script.first().map_or(0, |&byte| usize::from(byte) % legal.len())];
        script = script.get(wanted.map_or(1, |token| spelling(token).len())..).unwrap_or_default();

        // Another token at each step, so that all are tried in time.
        let other = (script.len() * 7 % all.len()) as TokenId;
        assert!(legal.contains(&other) || !decoder.accept(other), "the illegal token {other} was accepted");
        assert!(decoder.accept(wanted.unwrap_or(picked)));
        let written = decoder.take_tokens();
        assert!(!written.is_empty() || decoder.is_done(), "a step wrote nothing");
        tokens.extend(written);
    }
    tokens
}

fn check_quotes(draft: &Draft, documents: &[Document], unit: QuoteUnit) {
    let (verifier, mut seen) = (Verifier::new(documents), HashSet::new());
    for quote in &draft.quotes {
        let DraftQuote::Placed(place) = *quote else { panic!("a typed quote under the constraint") };
        let (text, quoted) = (documents[place.document].text, place.text(documents));
        let verdict = verifier.verify(quoted, Some(place));
        assert_eq!((verdict.kind, verdict.place), (Match::Exact, Some(place)), "{quoted:?} in {text:?}");
        assert!(!cuts_a_word(text, place.start) && !cuts_a_word(text, place.end), "{quoted:?} cuts a word of {text:?}");
        assert!(seen.insert(quoted), "{quoted:?} was given twice");
        assert!(unit == QuoteUnit::Span || sentences(text).contains(&(place.start..place.end)));
    }
}

/// The model must have seen each text that the reply holds, in order, and each before its closing tag.
fn check_transcript(written: &str, draft: &Draft) {
    let mut parts = vec![(&draft.thinking, "</think>"), (&draft.analysis, "</analysis>")];
    for quote in &draft.quotes {
        if let DraftQuote::Typed(text) = quote {
            parts.push((text, "</quote>"));
        }
    }
    parts.extend([(&draft.reasoning, "</reasoning>"), (&draft.answer, "</answer>")]);
    let mut rest = written;
    for piece in parts.into_iter().filter(|(text, _)| !text.is_empty()).flat_map(|(text, tag)| [text, tag]) {
        rest = rest.split_once(piece).unwrap_or_else(|| panic!("{piece:?} is not in its place in {written:?}")).1;
    }
}
